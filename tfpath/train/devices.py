"""Training on every GPU, in mixed precision."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from tfpath.layers.precision import dtype_policy

# From Ampere on, bfloat16 is as fast as float16 and cannot overflow.
BFLOAT16_CAPABILITY, FLOAT16_CAPABILITY = (8, 0), (7, 0)


@functools.cache
def strategy() -> tf.distribute.Strategy:
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def precision() -> str:
    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    oldest = min((of.get("compute_capability", (0, 0)) for of in details), default=(0, 0))
    if oldest < FLOAT16_CAPABILITY:
        return "float32"
    return "mixed_bfloat16" if oldest >= BFLOAT16_CAPABILITY else "mixed_float16"


@contextmanager
def on_devices() -> Iterator[None]:
    """Build the model to be fitted in this. What is exported is a float32 copy, built outside."""
    with strategy().scope(), dtype_policy(precision()):
        yield


def shareable(batch_size: int) -> int:
    replicas = strategy().num_replicas_in_sync
    return -(-batch_size // replicas) * replicas


def evenly(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Keras fails on a batch that the replicas cannot share, so the last gives up its remainder."""
    if (replicas := strategy().num_replicas_in_sync) == 1:
        return batches

    def trimmed(*batch: Any) -> Any:
        count = tf.shape(batch[0])[0] // replicas * replicas
        return tf.nest.map_structure(lambda values: values[:count], batch)

    return batches.map(trimmed).filter(lambda inputs, _: tf.shape(inputs)[0] > 0)
