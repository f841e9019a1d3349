"""ACMIL's attention block."""

from typing import Any

import keras
from keras import ops

from tfpath.layers.attention import AttentionPooling, GatedAttention, TopKMasking


@keras.saving.register_keras_serializable("tfpath")
class MultiBranchAttention(keras.layers.Layer):
    """Pools a bag with several gated branches that are pushed to look at different tiles.

    Returns what `AttentionPooling` does. In training it masks top tiles, and adds the branches'
    mean pairwise cosine similarity to the model's loss.
    """

    def __init__(
        self,
        branches: int = 5,
        units: int = 128,
        top_k: int = 10,
        mask_rate: float = 0.6,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.attention = GatedAttention(branches, units, dtype=self.dtype_policy, name="attention")
        self.masking = TopKMasking(top_k, mask_rate, dtype=self.dtype_policy, name="masking")
        self.pooling = AttentionPooling(dtype=self.dtype_policy, name="pooling")

    def build(self, input_shape: tuple) -> None:
        self.attention.build(input_shape)

    def call(self, bag: Any, training: bool = False) -> tuple[Any, Any]:
        pooled, weights = self.pooling(bag, self.masking(self.attention(bag), training=training))
        branches = self.attention.branches
        if training and branches > 1:
            unit = ops.normalize(ops.cast(weights, "float32"), axis=-1)
            cosines = ops.matmul(unit, ops.transpose(unit, (0, 2, 1)))
            off_diagonal = ops.sum(cosines, axis=(1, 2)) - branches
            self.add_loss(ops.mean(off_diagonal) / (branches * (branches - 1)))
        return pooled, weights

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "branches": self.attention.branches,
            "units": self.attention.units,
            "top_k": self.masking.k,
            "mask_rate": self.masking.rate,
        }
