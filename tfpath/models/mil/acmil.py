"""ACMIL (Zhang et al., 2024), and ABMIL (Ilse et al., 2018), which is ACMIL with one branch."""

from typing import Any

import keras
from keras import ops

from tfpath.layers import MultiBranchAttention
from tfpath.layers.dense import built_dense
from tfpath.models.mil.base import MilModel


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
        super().__init__(feature_dim, num_classes, inner_dim, **kwargs)
        self.options = {"branches": branches, "top_k": top_k, "mask_rate": mask_rate}
        width, policy = self.inner_dim, self.dtype_policy
        self.projection = built_dense(
            feature_dim, width, activation="relu", use_bias=False, dtype=policy, name="projection"
        )
        self.attention = MultiBranchAttention(
            branches, top_k=top_k, mask_rate=mask_rate, dtype=policy, name="attention"
        )
        self.classifier = built_dense(width, num_classes, dtype=policy, name="classifier")
        self.branch_classifiers = [
            built_dense(width, num_classes, dtype=policy, name=f"branch_{branch}")
            for branch in range(branches if branches > 1 else 0)
        ]
        self.attention.build((None, None, width))
        self.built = True

    def forward(self, bags: Any, training: bool = False) -> dict[str, Any]:
        pooled, weights = self.attention(self.projection(bags), training=training)
        return {
            "logits": self.classifier(ops.mean(pooled, axis=1)),
            "attention": ops.mean(weights, axis=1),
            "pooled": pooled,
        }

    def auxiliary_loss(self, outputs: dict[str, Any], one_hot: Any) -> Any:
        if not self.branch_classifiers:
            return super().auxiliary_loss(outputs, one_hot)
        pooled = ops.unstack(outputs["pooled"], axis=1)
        logits = ops.stack(
            [layer(x) for layer, x in zip(self.branch_classifiers, pooled, strict=True)]
        )
        log_probabilities = ops.log_softmax(ops.cast(logits, "float32"))
        return -ops.mean(ops.sum(one_hot * log_probabilities, axis=-1), axis=0)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | dict(self.options)


def abmil(feature_dim: int, num_classes: int, **options: Any) -> ACMIL:
    options.setdefault("name", "abmil")
    return ACMIL(feature_dim, num_classes, **options, branches=1, mask_rate=0.0)
