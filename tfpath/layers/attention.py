"""Attention over tiles. Bags are (batch, tiles, width), and scores (batch, branches, tiles)."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfpath.layers.dense import built_dense

MASKED_SCORE = -1e9


def masked(scores: Any, is_hidden: Any) -> Any:
    """Lower some scores so far that a softmax gives them nothing."""
    floor = -6e4 if scores.dtype == "float16" else MASKED_SCORE  # float16 holds no less.
    return ops.where(is_hidden, ops.cast(floor, scores.dtype), scores)


@keras.saving.register_keras_serializable("tfpath")
class GatedAttention(keras.layers.Layer):
    """Scores each tile once per branch, before any softmax (Ilse et al., 2018)."""

    def __init__(
        self,
        branches: int = 1,
        units: int = 128,
        dropout: float = 0.0,
        glorot: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.branches = branches
        self.units = units
        self.glorot = glorot
        self.dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy, name="dropout")

    def build(self, input_shape: tuple) -> None:
        width, shared = input_shape[-1], {"dtype": self.dtype_policy, "glorot": self.glorot}
        self.content = built_dense(width, self.units, activation="tanh", name="content", **shared)
        self.gate = built_dense(width, self.units, activation="sigmoid", name="gate", **shared)
        self.score = built_dense(self.units, self.branches, name="score", **shared)

    def call(self, bag: Any, training: bool = False) -> Any:
        content = self.dropout(self.content(bag), training=training)
        gate = self.dropout(self.gate(bag), training=training)
        return ops.transpose(self.score(content * gate), (0, 2, 1))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.branches, input_shape[1]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "branches": self.branches,
            "units": self.units,
            "dropout": self.dropout.rate,
            "glorot": self.glorot,
        }


@keras.saving.register_keras_serializable("tfpath")
class TopKMasking(keras.layers.Layer):
    """In training, hides a random `rate` of each branch's `k` highest scores (Zhang et al., 2024).

    A model can then not rest its answer on a handful of tiles.
    """

    def __init__(
        self, k: int = 10, rate: float = 0.6, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if k < 1 or not 0 <= rate < 1:
            raise ValueError(
                f"k must be at least 1 and rate in [0, 1), but they are {k} and {rate}."
            )
        self.k = k
        self.rate = rate
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, scores: Any, training: bool = False) -> Any:
        if not training or self.rate == 0:
            return scores
        tiles = ops.shape(scores)[-1]
        k = ops.minimum(self.k, tiles)
        _, top = ops.top_k(scores, k)
        # The margin keeps a product such as 0.7 × 10 from rounding down to 6.
        count = ops.cast(self.rate * ops.cast(k, "float32") + 1e-4, "int32")
        _, order = ops.top_k(keras.random.uniform(ops.shape(top), seed=self.seed_generator), k)
        hidden = ops.take_along_axis(top, order, axis=-1)[..., :count]
        is_hidden = ops.any(ops.equal(hidden[..., None], ops.arange(tiles)), axis=-2)
        return masked(scores, is_hidden)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"k": self.k, "rate": self.rate, "seed": self.seed}


@keras.saving.register_keras_serializable("tfpath")
class AttentionPooling(keras.layers.Layer):
    """Averages a bag's tiles by the softmax of each branch's scores.

    Returns the averages, (batch, branches, width), and the weights, (batch, branches, tiles).
    """

    def call(self, bag: Any, scores: Any) -> tuple[Any, Any]:
        weights = tf.nn.softmax(scores)  # Keras' own warns about a bag of one tile.
        return ops.matmul(weights, bag), weights
