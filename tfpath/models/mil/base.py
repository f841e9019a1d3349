"""What every multiple-instance model shares."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops


class MilModel(keras.Model):
    """Maps bags, (batch, tiles, feature_dim), to class probabilities, (batch, num_classes).

    It works in an ordinary `compile` and `fit`: the compiled loss, cross-entropy by default, is
    applied to the probabilities, and the architecture's own terms are added to it.
    """

    def __init__(
        self, feature_dim: int, num_classes: int, inner_dim: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.feature_dim = feature_dim
        self.num_classes = num_classes
        self.inner_dim = inner_dim or (512 if feature_dim >= 1024 else 256)

    def forward(self, bags: Any, training: bool = False) -> dict[str, Any]:
        """Return `logits`, `attention` (batch, tiles), and whatever `auxiliary_loss` needs."""
        raise NotImplementedError

    def auxiliary_loss(self, outputs: dict[str, Any], one_hot: Any) -> Any:
        """Return each bag's loss terms that need its label, other than the main one."""
        return ops.zeros_like(one_hot[:, 0])

    def call(self, bags: Any, training: bool = False) -> Any:
        return _probabilities(self.forward(bags, training))

    def explain(self, features: Any) -> dict[str, Any]:
        """Return `probabilities`, and each tile's `attention`, which sums to 1 over a bag."""
        outputs = self.forward(features)
        return {"probabilities": _probabilities(outputs), "attention": outputs["attention"]}

    def compile(
        self,
        optimizer: Any = "adamw",
        loss: Any = "sparse_categorical_crossentropy",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        # XLA would compile again for every bag length.
        super().compile(optimizer, loss, *args, **{"jit_compile": False} | kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def train_step(self, data: Any) -> dict[str, Any]:
        bags, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        self._clear_losses()
        with tf.GradientTape() as tape:
            outputs = self.forward(bags, training=True)
            probabilities = _probabilities(outputs)
            auxiliary = self.auxiliary_loss(outputs, self._one_hot(labels))
            if weights is not None:
                auxiliary *= ops.cast(ops.reshape(weights, (-1,)), auxiliary.dtype)
            loss = self.compute_loss(bags, labels, probabilities, weights) + ops.mean(auxiliary)
            scaled_loss = self.optimizer.scale_loss(loss)
        self.optimizer.apply(
            tape.gradient(scaled_loss, self.trainable_weights), self.trainable_weights
        )
        self._loss_tracker.update_state(loss)
        return self.compute_metrics(bags, labels, probabilities, weights)

    def get_config(self) -> dict[str, Any]:
        sizes = {name: getattr(self, name) for name in ("feature_dim", "num_classes", "inner_dim")}
        return keras.layers.Layer.get_config(self) | sizes

    def _one_hot(self, labels: Any) -> Any:
        if len(labels.shape) == 2 and labels.shape[-1] == self.num_classes:
            return ops.cast(labels, "float32")
        return ops.one_hot(
            ops.cast(ops.reshape(labels, (-1,)), "int32"), self.num_classes, dtype="float32"
        )


def _probabilities(outputs: dict[str, Any]) -> Any:
    return keras.activations.softmax(ops.cast(outputs["logits"], "float32"))
