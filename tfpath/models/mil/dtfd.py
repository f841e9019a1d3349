"""DTFD-MIL (Zhang et al., 2022)."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfpath.layers import AttentionPooling, GatedAttention
from tfpath.layers.attention import masked
from tfpath.layers.dense import built_dense
from tfpath.models.mil.base import MilModel, Outputs, cross_entropy, pick

DISTILLATIONS = ("MaxMinS", "MaxS", "AFS")
MAX_EXPONENT = 80.0


@keras.saving.register_keras_serializable("tfpath")
class DTFD(MilModel):
    """A first tier learns from parts of the bag, and a second from what it distils from each.

    Training shuffles the tiles into the parts. Inference deals them in turn, so it repeats.
    """

    def __init__(
        self,
        feature_dim: int,
        num_classes: int,
        inner_dim: int | None = None,
        pseudo_bags: int = 4,
        distillation: str = "MaxMinS",
        **kwargs: Any,
    ) -> None:
        options = {"pseudo_bags": pseudo_bags, "distillation": distillation}
        super().__init__(feature_dim, num_classes, inner_dim, options, **kwargs)
        if distillation not in DISTILLATIONS:
            raise ValueError(f"distillation is '{distillation}'; choose from {DISTILLATIONS}.")
        self.pseudo_bags, self.distillation = pseudo_bags, distillation
        width, policy = self.inner_dim, self.dtype_policy
        self.projection = built_dense(
            feature_dim, width, activation="relu", use_bias=False, dtype=policy, name="projection"
        )
        self.attention = GatedAttention(dtype=policy, name="attention")
        self.classifier = built_dense(width, num_classes, dtype=policy, name="classifier")
        self.second_attention = GatedAttention(dtype=policy, name="second_attention")
        self.second_classifier = built_dense(
            width, num_classes, dtype=policy, name="second_classifier"
        )
        self.pooling = AttentionPooling(dtype=policy, name="pooling")
        self.seed_generator = keras.random.SeedGenerator()
        for attention in (self.attention, self.second_attention):
            attention.build((None, None, width))
        self.built = True

    def forward(self, bags: Any, training: bool = False) -> Outputs:
        tiles = self.projection(bags)
        count, parts = ops.shape(tiles)[1], tf.range(self.pseudo_bags)
        places = tf.range(count)
        if training:
            places = ops.argsort(keras.random.uniform((count,), seed=self.seed_generator))
        is_outside = (places % self.pseudo_bags != parts[:, None])[None]
        is_empty = parts >= count
        scores = self.attention(tiles)
        pooled, weights = self.pooling(tiles, masked(scores, is_outside))

        rows, is_void = pooled, is_empty
        if self.distillation != "AFS":
            ranks = self._ranks(tiles, weights)
            signs = (1, -1) if self.distillation == "MaxMinS" else (1,)
            lowest = tf.float32.min
            rows = ops.concatenate(
                [pick(tiles, tf.where(is_outside, lowest, sign * ranks)) for sign in signs], axis=1
            )
            is_void = ops.concatenate([is_empty] * len(signs))
        rows = ops.stop_gradient(rows)
        slide, _ = self.pooling(rows, masked(self.second_attention(rows), is_void))
        whole, attention = self.pooling(tiles, scores)
        return {
            "logits": self.second_classifier(slide[:, 0]),
            "embedding": whole[:, 0],
            "attention": attention[:, 0],
            "part_logits": self.classifier(pooled),
            "is_filled": ops.cast(~is_empty, "float32"),
        }

    def auxiliary_loss(self, outputs: Outputs, labels: Any) -> Any:
        losses = cross_entropy(self.one_hot(labels)[:, None], outputs["part_logits"])
        return ops.sum(losses * outputs["is_filled"], axis=1) / ops.sum(outputs["is_filled"])

    def clip_groups(self) -> list[list[keras.Variable]]:
        first = (self.projection, self.attention, self.classifier)
        second = self.second_attention.trainable_weights + self.second_classifier.trainable_weights
        return list(filter(None, [*(layer.trainable_weights for layer in first), second]))

    def _ranks(self, tiles: Any, weights: Any) -> Any:
        """Order each part's tiles as the last class's probability does.

        In a long bag every such probability rounds to 1 / classes. It falls as the sum of
        exp(gap) − 1 over the other classes rises, and that sum can be computed without rounding.
        """
        kernel = ops.cast(self.classifier.kernel, "float32")
        gaps = ops.cast(tiles, "float32") @ (kernel[:, :-1] - kernel[:, -1:])
        gaps = ops.minimum(gaps[:, None] * ops.cast(weights, "float32")[..., None], MAX_EXPONENT)
        return -ops.sum(ops.tanh(gaps / 2) * (ops.exp(gaps) + 1), axis=-1)
