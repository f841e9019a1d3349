"""One vision transformer for UNI, DINOv2 and timm's other ViTs."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from tfpath.errors import UsageError
from tfpath.layers import ImageNetNormalization
from tfpath.layers.transformer import LayerScale, PackedAttention, Tokens
from tfpath.weights.checkpoint import Checkpoint
from tfpath.weights.torch_layout import layer_name, load_state_dict
from tfpath.weights.vit_layout import VitSpec, describe, in_timm_layout, resized_positions

PUBLISHED = {
    "uni": VitSpec(),
    "dinov2-small": VitSpec(width=384, depth=12, heads=6, patch_px=14, mlp_width=1536),
}


def build_vit(spec: VitSpec, tile_size: int) -> keras.Model:
    """Return an encoder of uint8 RGB tiles, whose layers are named after timm's keys."""
    if tile_size % spec.patch_px:
        raise UsageError(
            f"This encoder cuts tiles into {spec.patch_px} px patches, so --tile-size must be a "
            f"multiple of that, and {tile_size} is not."
        )
    tiles = keras.Input((tile_size, tile_size, 3), dtype="uint8", name="tiles")
    x = ImageNetNormalization(spec.mean, spec.sd, name="normalization")(tiles)
    x = layers.Conv2D(
        spec.width,
        spec.patch_px,
        spec.patch_px,
        use_bias=spec.patch_bias,
        name=layer_name("patch_embed.proj"),
    )(x)
    x = Tokens(spec.registers, spec.placed, name="tokens")(x)
    if spec.first_norm:
        x = _norm(x, spec, "norm_pre")
    for block in range(spec.depth):
        x = _block(x, spec, f"blocks.{block}")
    if not spec.pooled_norm:
        x = _norm(x, spec, "norm")
    x = ops.mean(x[:, 1 + spec.registers :], axis=1) if spec.mean_pooling else x[:, 0]
    return keras.Model(tiles, _norm(x, spec, "fc_norm") if spec.pooled_norm else x, name="vit")


def load_vit(checkpoint: Checkpoint, tile_size: int) -> keras.Model:
    """Build the transformer that a checkpoint holds. Every weight in it must find a place."""
    stored = checkpoint.read()
    try:
        state = in_timm_layout(stored)
        spec = describe(state, checkpoint.config)
        model = build_vit(spec, tile_size)
        prefix = [state.pop("cls_token"), *([state.pop("reg_token")] if spec.registers else [])]
        is_timms = "pos_embed" in stored and "mask_token" not in stored
        positions = resized_positions(
            state.pop("pos_embed"),
            spec.placed,
            tile_size // spec.patch_px,
            antialias=is_timms or spec.registers > 0,
        )
        state["tokens.prefix"], state["tokens.positions"] = np.hstack(prefix), positions
        if unused := state.keys() - load_state_dict(model, state):
            raise ValueError(f"it also has {min(unused)}")
    except (KeyError, ValueError, IndexError) as error:
        cause = f"it has no {error.args[0]}" if isinstance(error, KeyError) else error
        raise UsageError(
            f"{checkpoint.name}: is not a plain vision transformer in timm's layout: {cause}. "
            "Extract its features with another tool, and give those files."
        ) from None
    return model


def _norm(x: Any, spec: VitSpec, key: str) -> Any:
    return layers.LayerNormalization(epsilon=spec.epsilon, name=layer_name(key))(x)


def _block(x: Any, spec: VitSpec, key: str) -> Any:
    def dense(y: Any, units: int, part: str, use_bias: bool = True) -> Any:
        return layers.Dense(units, use_bias=use_bias, name=layer_name(f"{key}.{part}"))(y)

    def scaled(y: Any, part: str) -> Any:
        return LayerScale(name=layer_name(f"{key}.{part}"))(y) if spec.layer_scale else y

    y = dense(_norm(x, spec, f"{key}.norm1"), 3 * spec.width, "attn.qkv", spec.qkv_bias)
    x = x + scaled(dense(PackedAttention(spec.heads)(y), spec.width, "attn.proj"), "ls1")
    y = dense(_norm(x, spec, f"{key}.norm2"), spec.mlp_width * (1 + spec.gated_mlp), "mlp.fc1")
    if spec.gated_mlp:
        y = ops.silu(y[:, :, : spec.mlp_width]) * y[:, :, spec.mlp_width :]
    elif spec.quick_gelu:
        y = y * ops.sigmoid(1.702 * y)
    else:
        y = layers.Activation("gelu")(y)
    return x + scaled(dense(y, spec.width, "mlp.fc2"), "ls2")
