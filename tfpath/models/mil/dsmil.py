"""DSMIL (Li et al., 2021)."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfpath.layers import AttentionPooling
from tfpath.layers.dense import built_dense
from tfpath.models.mil.base import MilModel, Outputs, cross_entropy, pick, softmax

DEEP_QUERY_UNITS = 128


@keras.saving.register_keras_serializable("tfpath")
class DSMIL(MilModel):
    """Each class has a critical tile, and attends to the tiles that are like it.

    `deep_query` is the two-layer query of DSMIL's own repository.
    """

    main_loss_weight = 0.5

    def __init__(
        self,
        feature_dim: int,
        num_classes: int,
        inner_dim: int | None = None,
        deep_query: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(feature_dim, num_classes, inner_dim, {"deep_query": deep_query}, **kwargs)
        policy, units = self.dtype_policy, DEEP_QUERY_UNITS
        self.embedding_dim = num_classes * feature_dim
        self.tile_classifier = built_dense(
            feature_dim, num_classes, dtype=policy, name="tile_classifier"
        )
        steps = [(feature_dim, self.inner_dim, "linear")]
        if deep_query:
            steps = [(feature_dim, units, "relu"), (units, units, "tanh")]
        self.query_layers = [
            built_dense(before, after, activation=kind, dtype=policy, name=f"query_{kind}")
            for before, after, kind in steps
        ]
        self.pooling = AttentionPooling(dtype=policy, name="pooling")
        self.classifier = built_dense(
            self.embedding_dim, num_classes, dtype=policy, name="classifier"
        )
        self.built = True

    def forward(self, bags: Any, training: bool = False) -> Outputs:
        tile_logits = ops.transpose(self.tile_classifier(bags), (0, 2, 1))
        queries = bags
        for layer in self.query_layers:
            queries = layer(queries)
        scores = tf.matmul(pick(queries, tile_logits), queries, transpose_b=True)
        pooled, weights = self.pooling(bags, scores * queries.shape[-1] ** -0.5)
        embedding = ops.reshape(pooled, (-1, self.embedding_dim))
        outputs = {
            "logits": self.classifier(embedding),
            "embedding": embedding,
            "critical_logits": ops.max(tile_logits, axis=2),
        }
        return outputs | {"attention": pick(weights, self.probabilities(outputs)[:, None])[:, 0]}

    def probabilities(self, outputs: Outputs) -> Any:
        return (softmax(outputs["logits"]) + softmax(outputs["critical_logits"])) / 2

    def auxiliary_loss(self, outputs: Outputs, labels: Any) -> Any:
        return cross_entropy(self.one_hot(labels), outputs["critical_logits"]) / 2
