"""What every multiple-instance model shares."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

type Outputs = dict[str, Any]

MAX_GROUP_NORM = 5.0


class MilModel(keras.Model):
    """Maps bags, (batch, tiles, feature_dim), to class probabilities, (batch, num_classes).

    It works in an ordinary `compile` and `fit`: the compiled loss, cross-entropy by default, is
    applied to the slide's classifier, and the architecture's own terms are added to it.
    `options` are a subclass's further arguments, for its config.
    """

    main_loss_weight = 1.0

    def __init__(
        self,
        feature_dim: int,
        num_classes: int,
        inner_dim: int | None = None,
        options: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.feature_dim = feature_dim
        self.num_classes = num_classes
        self.inner_dim = inner_dim or (512 if feature_dim >= 1024 else 256)
        self.embedding_dim = self.inner_dim
        self._options = tuple((options or {}).items())

    def forward(self, bags: Any, training: bool = False) -> Outputs:
        """Return `logits`, the bag's `embedding`, `attention`, and what `auxiliary_loss` needs."""
        raise NotImplementedError

    def probabilities(self, outputs: Outputs) -> Any:
        return softmax(outputs["logits"])

    def auxiliary_loss(self, outputs: Outputs, labels: Any) -> Any:
        """Return each bag's loss terms that need its label, other than the main one."""
        return ops.zeros_like(outputs["logits"][:, 0], "float32")

    def clip_groups(self) -> list[list[keras.Variable]]:
        """Return any groups of weights whose gradient is clipped, each by its own norm."""
        return []

    def call(self, bags: Any, training: bool = False) -> Any:
        return self.probabilities(self.forward(bags, training))

    def explain(self, features: Any) -> Outputs:
        """Return `probabilities`, and each tile's `attention`, which sums to 1 over a bag."""
        outputs = self.forward(features)
        return {"probabilities": self.probabilities(outputs), "attention": outputs["attention"]}

    def compile(
        self,
        optimizer: Any = "adamw",
        loss: Any = "sparse_categorical_crossentropy",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        # XLA would compile the whole step again for every bag length. The update's shapes are
        # fixed, and on a small bag its hundreds of operations are most of the step.
        super().compile(optimizer, loss, *args, **{"jit_compile": False} | kwargs)
        can_fuse = not (self.run_eagerly or tf.distribute.has_strategy())
        self._apply = tf.function(self._update, jit_compile=True) if can_fuse else self._update

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def train_step(self, data: Any) -> Outputs:
        bags, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        self._clear_losses()
        with tf.GradientTape() as tape:
            outputs = self.forward(bags, training=True)
            auxiliary = self.auxiliary_loss(outputs, labels)
            share = ops.ones_like(auxiliary)
            if weights is not None:
                share = ops.cast(ops.reshape(weights, (-1,)), auxiliary.dtype)
            classes = self.class_labels(labels)
            loss = ops.mean(auxiliary * share) + self.compute_loss(
                bags, classes, softmax(outputs["logits"]), self.main_loss_weight * share
            )
            scaled_loss = self.optimizer.scale_loss(loss)
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_weights)
        gradients = tape.gradient(scaled_loss, self.trainable_weights, unconnected_gradients="zero")
        self._apply(list(map(tf.convert_to_tensor, gradients)))
        self._loss_tracker.update_state(loss)
        return self.compute_metrics(bags, classes, self.probabilities(outputs), weights)

    def class_labels(self, labels: Any) -> Any:
        return labels

    def one_hot(self, labels: Any) -> Any:
        if len(labels.shape) == 2 and labels.shape[-1] == self.num_classes:
            return ops.cast(labels, "float32")
        return tf.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), self.num_classes)

    def get_config(self) -> dict[str, Any]:
        sizes = {name: getattr(self, name) for name in ("feature_dim", "num_classes", "inner_dim")}
        return keras.layers.Layer.get_config(self) | sizes | dict(self._options)

    def _update(self, gradients: list[Any]) -> None:
        by_weight = dict(zip(map(id, self.trainable_weights), gradients, strict=True))
        limit = self.optimizer.scale_loss(MAX_GROUP_NORM)
        for group in self.clip_groups():
            keys = list(map(id, group))
            clipped, _ = tf.clip_by_global_norm([by_weight[key] for key in keys], limit)
            by_weight.update(zip(keys, clipped, strict=True))
        self.optimizer.apply(list(by_weight.values()), self.trainable_weights)


def softmax(logits: Any) -> Any:
    return keras.activations.softmax(ops.cast(logits, "float32"))


def cross_entropy(one_hot: Any, logits: Any) -> Any:
    return -ops.sum(one_hot * tf.nn.log_softmax(ops.cast(logits, "float32")), axis=-1)


def pick(rows: Any, scores: Any) -> Any:
    """Return, for each of a bag's rows of `scores`, the tile's row that has the highest."""
    chosen = tf.argmax(scores, axis=-1, output_type="int32")
    # A product, as its gradient is dense and it is builtin in TFLite at any batch size.
    return ops.cast(chosen[..., None] == tf.range(ops.shape(rows)[1]), rows.dtype) @ rows
