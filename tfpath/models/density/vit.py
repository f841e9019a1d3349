"""Four small vision transformers, trained from scratch, with vit-pytorch's structure."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import layers, ops

from tfpath.layers.dense import fan_in_uniform
from tfpath.layers.transformer import PackedAttention, Patches, Tokens
from tfpath.models.encoders.blocks import TORCH_EPSILON
from tfpath.settings import SECTION_PX

HEAD_WIDTH = 64


class Sizes(NamedTuple):
    patch_px: int
    width: int
    depth: int
    heads: int
    mlp_width: int
    dropout: float


VITS = {
    "vit-1": Sizes(16, 64, 12, 8, 64, 0.1),
    "vit-2": Sizes(32, 32, 12, 8, 64, 0.1),
    "vit-3": Sizes(16, 64, 6, 4, 32, 0.05),
    "vit-4": Sizes(16, 64, 3, 2, 16, 0.02),
}


def build_density_vit(arch: str, num_classes: int) -> keras.Model:
    sizes = VITS[arch]

    def drop(x: Any) -> Any:
        return layers.Dropout(sizes.dropout)(x)

    images = keras.Input((SECTION_PX, SECTION_PX, 3), dtype="uint8", name="images")
    x = Patches(sizes.patch_px)(layers.Rescaling(1 / 255)(images))
    x = drop(Tokens(start_sd=1.0)(_norm(_dense(_norm(x), sizes.width))))
    for _ in range(sizes.depth):
        packed = _dense(_norm(x), 3 * HEAD_WIDTH * sizes.heads, use_bias=False)
        attended, _ = PackedAttention(sizes.heads, sizes.dropout, with_weights=True)(packed)
        x = x + drop(_dense(attended, sizes.width))
        hidden = drop(_dense(_norm(x), sizes.mlp_width, activation="gelu"))
        x = x + drop(_dense(hidden, sizes.width))
    shares = _dense(_norm(x[:, 0]), num_classes, activation="softmax", dtype="float32")
    return keras.Model(images, shares, name=arch)


def attention_rollout(model: keras.Model) -> Callable[[Any], dict[str, Any]]:
    """Follow the class token's attention back to the patches (Abnar and Zuidema, 2020)."""
    weights = [layer.output[1] for layer in model.layers if isinstance(layer, PackedAttention)]
    opened = keras.Model(model.inputs[0], [model.outputs[0], *weights])

    def explain(images: Any) -> dict[str, Any]:
        shares, *earlier, last = opened(images)
        row = ops.mean(last[:, :, :1], axis=1)
        row += ops.one_hot(0, row.shape[-1])
        for of_heads in reversed(earlier):
            row += row @ ops.mean(of_heads, axis=1)  # The sum is the residual connection.
        side = round((row.shape[-1] - 1) ** 0.5)
        grid = ops.reshape(row[:, 0, 1:], (-1, side, side))
        return {"probabilities": shares, "attention": grid / ops.sum(grid, (1, 2), keepdims=True)}

    return explain


def _norm(x: Any) -> Any:
    return layers.LayerNormalization(epsilon=TORCH_EPSILON)(x)


def _dense(x: Any, units: int, **options: Any) -> Any:
    starts = {f"{of}_initializer": fan_in_uniform(x.shape[-1]) for of in ("kernel", "bias")}
    return layers.Dense(units, **starts, **options)(x)
