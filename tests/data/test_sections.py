import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfpath import data
from tfpath.data.section_dataset import VIEWS, disturbed, view_of


def test_the_eight_views_differ_and_lose_no_pixel():
    image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    views = [view_of(image, view) for view in range(VIEWS)]
    assert len({view.tobytes() for view in views}) == 8
    assert all(sorted(view.ravel()) == list(range(48)) for view in views)


@given(st.integers(0, 9999))
def test_disturbing_is_slight(seed):
    changed = disturbed(np.full((224, 224, 3), 128, np.uint8), np.random.default_rng(seed))
    erased = (changed == 0).mean()
    assert erased == 0 or 0.009 < erased < 0.072
    assert 115 <= changed.max() <= 141


def test_balancing_draws_other_sections_each_epoch():
    labels = np.repeat([0, 1], [4, 40])
    images = np.broadcast_to(np.arange(44, dtype=np.uint8)[:, None, None, None], (44, 8, 8, 3))
    batches = data.sections(images, labels, batch_size=8, augment=True, balance=True)
    epochs = [[(x[:, 0, 0, 0].numpy(), y.numpy()) for x, y in batches] for _ in range(2)]
    for ((drawn, classes),) in epochs:
        assert (classes.sum(), classes.tolist()) == (4, labels[drawn].tolist())
    assert set(epochs[0][0][0]) != set(epochs[1][0][0])


def test_a_slide_is_squeezed_whole_onto_white_glass(shared_slide):
    ((images, _),) = data.sections(shared_slide, [0])
    assert images.shape == (1, 224, 224, 3)
    assert images.numpy()[0, [0, -1], [0, -1]].min() > 250 > 200 > images.numpy().min()
