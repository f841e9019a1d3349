"""CLAM (Lu et al., 2021), with one attention branch or with one per class."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfpath.layers import AttentionPooling, GatedAttention
from tfpath.layers.dense import built_dense
from tfpath.models.mil.base import MilModel, Outputs, cross_entropy, pick


@keras.saving.register_keras_serializable("tfpath")
class CLAM(MilModel):
    """Attention pooling, and a loss that sets each class's most attended tiles apart.

    `smooth_svm` and `attention_units=256` are what CLAM's own repository uses.
    """

    def __init__(
        self,
        feature_dim: int,
        num_classes: int,
        inner_dim: int | None = None,
        multi_branch: bool = False,
        attention_units: int = 128,
        dropout: float = 0.25,
        top_k: int = 8,
        bag_weight: float = 0.7,
        smooth_svm: bool = False,
        **kwargs: Any,
    ) -> None:
        options = {
            "multi_branch": multi_branch,
            "attention_units": attention_units,
            "dropout": dropout,
            "top_k": top_k,
            "bag_weight": bag_weight,
            "smooth_svm": smooth_svm,
        }
        super().__init__(feature_dim, num_classes, inner_dim, options, **kwargs)
        self.multi_branch, self.top_k, self.smooth_svm = multi_branch, top_k, smooth_svm
        self.main_loss_weight = bag_weight
        width, policy = self.inner_dim, self.dtype_policy
        shared = {"glorot": True, "dtype": policy}
        branches = num_classes if multi_branch else 1
        self.projection = built_dense(
            feature_dim, width, activation="relu", name="projection", **shared
        )
        self.dropout = keras.layers.Dropout(dropout, dtype=policy, name="dropout")
        self.attention = GatedAttention(
            branches, attention_units, dropout, name="attention", **shared
        )
        self.pooling = AttentionPooling(dtype=policy, name="pooling")
        self.classifiers = [
            built_dense(width, num_classes // branches, name=f"classifier_{branch}", **shared)
            for branch in range(branches)
        ]
        self.tile_classifiers = [
            built_dense(width, 2, name=f"tile_classifier_{index}", **shared)
            for index in range(num_classes)
        ]
        self.attention.build((None, None, width))
        self.built = True

    def forward(self, bags: Any, training: bool = False) -> Outputs:
        tiles = self.dropout(self.projection(bags), training=training)
        scores = self.attention(tiles, training=training)
        pooled, weights = self.pooling(tiles, scores)
        logits = ops.concatenate(
            [layer(pooled[:, branch]) for branch, layer in enumerate(self.classifiers)], axis=1
        )
        return {
            "logits": logits,
            "embedding": ops.mean(pooled, axis=1),
            "attention": (pick(weights, logits[:, None]) if self.multi_branch else weights)[:, 0],
            "tiles": tiles,
            "scores": scores,
        }

    def auxiliary_loss(self, outputs: Outputs, labels: Any) -> Any:
        tiles, is_class = outputs["tiles"], self.one_hot(labels)
        k = ops.minimum(self.top_k, ops.shape(tiles)[1] // 2)
        highest, lowest = (
            tf.gather(tiles, tf.math.top_k(sign * outputs["scores"], k).indices, batch_dims=1)
            for sign in (1, -1)
        )
        total = 0.0
        for index, layer in enumerate(self.tile_classifiers):
            branch = index if self.multi_branch else 0
            high, low = layer(highest[:, branch]), layer(lowest[:, branch])
            total += is_class[:, index] * (self._tile_loss(1, high) + self._tile_loss(0, low)) / 2
            if self.num_classes > 2:
                total += (1 - is_class[:, index]) * self._tile_loss(0, high)
        count = ops.cast(ops.maximum(k, 1), "float32")
        count *= self.num_classes if self.num_classes > 2 else 1
        return (1 - self.main_loss_weight) * total / count

    def _tile_loss(self, target: int, logits: Any) -> Any:
        one_hot = tf.one_hot(target, 2)
        margins = (1 - one_hot) * float(self.smooth_svm)
        return ops.sum(cross_entropy(one_hot, ops.cast(logits, "float32") + margins), axis=1)
