"""Batch norm that trains quickly on a CPU."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("tfpath")
class FusedBatchNormalization(keras.layers.BatchNormalization):
    """For images. Keras' own layer is a dozen passes over its input, and this is one kernel."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not (training and self.trainable):
            return super().call(inputs, training=False)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma.value, self.beta.value, epsilon=self.epsilon
        )
        for moving, of_batch in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * moving.value + (1 - self.momentum) * of_batch)
        return outputs


def with_fused_norms(model: keras.Model, momentum: float) -> keras.Model:
    """Return a model that shares every layer but the batch norms, which start afresh."""

    def fused(layer: keras.Layer) -> keras.Layer:
        if not isinstance(layer, keras.layers.BatchNormalization):
            return layer
        return FusedBatchNormalization.from_config(layer.get_config() | {"momentum": momentum})

    return keras.models.clone_model(model, None, fused)
