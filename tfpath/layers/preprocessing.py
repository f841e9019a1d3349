"""Pixel scaling, kept inside models so that they take plain uint8 RGB."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops


@keras.saving.register_keras_serializable("tfpath")
class ImageNetNormalization(keras.layers.Layer):
    """Turns RGB from 0 to 255 into what ImageNet weights expect, given their `mean` and `sd`.

    With `bgr`, the channels are reversed first.
    """

    def __init__(
        self,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        sd: Sequence[float] = (0.229, 0.224, 0.225),
        bgr: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.mean, self.sd, self.bgr = np.array(mean), np.array(sd), bgr

    def call(self, images: Any) -> Any:
        # LiteRT broadcasts over 3 channels a pixel at a time, which is 10 % of MobileNetV2's
        # whole cost. The same arithmetic as a 1 × 1 convolution is vectorised.
        kernel = np.diag(1 / (255 * self.sd))[:: -1 if self.bgr else 1]
        scale = ops.convert_to_tensor(kernel[None, None], self.compute_dtype)
        offset = ops.convert_to_tensor(-self.mean / self.sd, self.compute_dtype)
        return ops.conv(ops.cast(images, self.compute_dtype), scale) + offset

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "mean": self.mean.tolist(),
            "sd": self.sd.tolist(),
            "bgr": self.bgr,
        }
