"""Bags of tile features, one per step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike, NDArray

from tfpath.data.prefetching import prefetched


def some_tiles(bag: NDArray, min_share: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Keep a random share of a bag's tiles, from `min_share` to all, in their order."""
    bag = np.asarray(bag, np.float32)
    if min_share == 1:
        return bag
    count = max(round(rng.uniform(min_share, 1) * len(bag)), 1)
    return bag[rng.permutation(len(bag)) < count]


def bags(
    features: Sequence[NDArray],
    labels: ArrayLike,
    *,
    shuffle: bool = False,
    min_tile_share: float = 1.0,
    seed: int = 0,
) -> tf.data.Dataset:
    """Return `(bag, label)` batches of one, as bags differ in length.

    `features` is indexed as the bags are needed, so it may read them from disk. Each time, a
    random share of a bag's tiles, from `min_tile_share` to all, is kept in its order.
    """
    width = features[0].shape[-1]

    def load(index: int, draw: int) -> NDArray:
        return some_tiles(features[index], min_tile_share, np.random.default_rng(abs(draw)))[None]

    def element(row: tuple[Any, Any], draw: Any) -> tuple[Any, Any]:
        bag = tf.numpy_function(load, [row[0], draw], tf.float32)
        return tf.ensure_shape(bag, (1, None, width)), row[1][None]

    rows = tf.data.Dataset.from_tensor_slices((np.arange(len(features)), np.asarray(labels)))
    if shuffle:
        rows = rows.shuffle(len(features), seed=seed)
    draws = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    return prefetched(tf.data.Dataset.zip(rows, draws).map(element))
