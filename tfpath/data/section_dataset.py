"""Whole sections, turned and flipped but never cropped."""

import functools
import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike, NDArray

from tfpath.data.prefetching import prefetched
from tfpath.errors import UsageError
from tfpath.files import Paths
from tfpath.parallel import map_in_order
from tfpath.settings import SECTION_PX
from tfpath.slides.discovery import find_slides
from tfpath.slides.section import read_section_file
from tfpath.slides.source import Rgb

VIEWS = 8
COLOUR_FACTORS = (0.9, 1.1)
ERASED_IMAGES, ERASED_AREAS, ERASED_RATIOS = 0.5, (0.01, 0.07), (0.3, 3.3)

# From sections' indices and the view of each, to a batch.
type Fetch = Callable[[NDArray, NDArray, np.random.Generator], NDArray]


def view_of(image: Rgb, view: int) -> Rgb:
    """Return one of a square's eight symmetries. The first is the image itself."""
    return np.ascontiguousarray(np.rot90(image[::-1] if view >= 4 else image, view % 4))


def disturbed(image: Rgb, rng: np.random.Generator) -> Rgb:
    """Change brightness, contrast and saturation a little, and at times black out a rectangle."""
    brightness, contrast, saturation = rng.uniform(*COLOUR_FACTORS, 3)
    grey = np.tile([0.299, 0.587, 0.114], (3, 1))
    mixing = brightness * contrast * (saturation * np.eye(3) + (1 - saturation) * grey)
    offset = brightness * (1 - contrast) * grey @ cv2.mean(image)[:3]
    changed = np.asarray(cv2.transform(image, np.column_stack([mixing, offset])), np.uint8)
    if rng.random() < ERASED_IMAGES:
        area_px = rng.uniform(*ERASED_AREAS) * len(image) ** 2
        ratio = math.exp(rng.uniform(*np.log(ERASED_RATIOS)))
        sides_px = np.sqrt([area_px * ratio, area_px / ratio]).round().astype(int)
        top, left = rng.integers(len(image) - sides_px + 1)
        changed[top : top + sides_px[0], left : left + sides_px[1]] = 0
    return changed


def draw_pass(labels: NDArray, balance: bool, rng: np.random.Generator) -> NDArray:
    """Return sections' indices in a random order; with `balance`, as many of each class."""
    groups = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    count = min(map(len, groups)) if balance else None
    return rng.permutation(np.concatenate([group[:count] for group in groups]))


def drawn_batches(
    fetch: Fetch, labels: NDArray, *, batch_size: int, passes: int, balance: bool, seed: int
) -> tf.data.Dataset:
    """Return whole batches of random views. Each iteration draws others."""
    rng, first = np.random.default_rng(seed), np.zeros(batch_size, int)
    sample = fetch(first, first, rng)
    steps = -(-passes * len(draw_pass(labels, balance, rng)) // batch_size)

    def epoch() -> NDArray:
        order = np.concatenate([draw_pass(labels, balance, rng) for _ in range(passes)])
        return np.resize(order, (steps, batch_size)).astype(np.int64)

    def load(indices: NDArray) -> NDArray:
        return fetch(indices, rng.integers(VIEWS, size=batch_size), rng)

    def order(_: Any) -> Any:
        return tf.ensure_shape(tf.numpy_function(epoch, [], tf.int64), (steps, batch_size))

    def batch(indices: Any) -> tuple[Any, Any]:
        inputs = tf.numpy_function(load, [indices], tf.as_dtype(sample.dtype))
        return tf.ensure_shape(inputs, sample.shape), tf.gather(labels, indices)

    # `from_generator` would change how the whole process allocates memory, and slow every step.
    return prefetched(tf.data.Dataset.range(1).map(order).unbatch().map(batch))


def views_of(images: Rgb, disturb: bool) -> Fetch:
    def fetch(indices: NDArray, views: NDArray, rng: np.random.Generator) -> Rgb:
        turned = map(view_of, images[indices], views, strict=True)
        return np.stack([disturbed(image, rng) if disturb else image for image in turned])

    return fetch


def sections(
    slides: Paths | Rgb,
    labels: ArrayLike,
    *,
    batch_size: int = 32,
    augment: bool = False,
    disturb: bool = False,
    balance: bool = False,
    seed: int = 0,
) -> tf.data.Dataset:
    """Return `(images, labels)` batches of slides as the density models see them.

    `augment` shuffles, flips and turns them. With it, `disturb` adds the ViTs' colour changes and
    erasing, and `balance` draws as many of each class as the rarest has.
    """
    read = functools.partial(read_section_file, side_px=SECTION_PX)
    images = (
        slides
        if isinstance(slides, np.ndarray)
        else np.stack(list(map_in_order(read, find_slides(slides), None)))
    )
    if len(images) != len(classes := np.asarray(labels)):
        raise UsageError(f"There are {len(images):,} sections, but {len(classes):,} labels.")
    if not augment:
        return prefetched(tf.data.Dataset.from_tensor_slices((images, classes)).batch(batch_size))
    fetch = views_of(images, disturb)
    return drawn_batches(
        fetch, classes, batch_size=batch_size, passes=1, balance=balance, seed=seed
    )
