import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfpath.convert.winograd import WinogradConv


@given(st.integers(1, 3), st.integers(1, 9), st.integers(1, 30))
def test_it_equals_a_plain_convolution_at_any_size(batch, height, width):
    rng = np.random.default_rng(width)
    images = rng.standard_normal((batch, height, width, 4), np.float32)
    kernel, bias = rng.standard_normal((3, 3, 4, 5), np.float32), rng.standard_normal(5, np.float32)
    expected = tf.nn.conv2d(images, kernel, 1, "SAME") + bias
    np.testing.assert_allclose(WinogradConv(kernel, bias)(images), expected, atol=2e-3)
