"""ACMIL (Zhang et al., 2024), and ABMIL (Ilse et al., 2018), which is ACMIL with one branch."""

from typing import Any

import keras
from keras import ops

from tfpath.layers import MultiBranchAttention
from tfpath.layers.dense import built_dense
from tfpath.models.mil.base import MilModel, Outputs, cross_entropy


@keras.saving.register_keras_serializable("tfpath")
class ACMIL(MilModel):
    """Several attention branches, each with its own classifier, and one on their average."""

    def __init__(
        self,
        feature_dim: int,
        num_classes: int,
        inner_dim: int | None = None,
        branches: int = 5,
        top_k: int = 10,
        mask_rate: float = 0.6,
        **kwargs: Any,
    ) -> None:
        options = {"branches": branches, "top_k": top_k, "mask_rate": mask_rate}
        super().__init__(feature_dim, num_classes, inner_dim, options, **kwargs)
        width, policy = self.inner_dim, self.dtype_policy
        self.projection = built_dense(
            feature_dim, width, activation="relu", use_bias=False, dtype=policy, name="projection"
        )
        self.attention = MultiBranchAttention(
            branches, top_k=top_k, mask_rate=mask_rate, dtype=policy, name="attention"
        )
        self.classifier = built_dense(width, num_classes, dtype=policy, name="classifier")
        self.branch_classifiers = [
            built_dense(width, num_classes, dtype=policy, name=f"classifier_{branch}")
            for branch in range(branches if branches > 1 else 0)
        ]
        self.attention.build((None, None, width))
        self.built = True

    def forward(self, bags: Any, training: bool = False) -> Outputs:
        pooled, weights = self.attention(self.projection(bags), training=training)
        embedding = ops.mean(pooled, axis=1)
        return {
            "logits": self.classifier(embedding),
            "embedding": embedding,
            "attention": ops.mean(weights, axis=1),
            "pooled": pooled,
        }

    def auxiliary_loss(self, outputs: Outputs, labels: Any) -> Any:
        if not self.branch_classifiers:
            return super().auxiliary_loss(outputs, labels)
        pooled = ops.unstack(outputs["pooled"], axis=1)
        logits = ops.stack(
            [layer(x) for layer, x in zip(self.branch_classifiers, pooled, strict=True)]
        )
        return ops.mean(cross_entropy(self.one_hot(labels), logits), axis=0)
