"""The last step of every pipeline."""

import tensorflow as tf

BATCHES_AHEAD = 2


def prefetched(dataset: tf.data.Dataset) -> tf.data.Dataset:
    # The autotuner sleeps for up to a minute, and closing an iterator can wait for it to wake.
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(BATCHES_AHEAD).with_options(options)
