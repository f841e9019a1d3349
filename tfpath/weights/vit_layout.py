"""Working out which vision transformer a checkpoint holds."""

import math
import re
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

type State = dict[str, NDArray]

# Weights do not say how many heads share them. At any other width, a head has 64 channels.
HEADS_BY_WIDTH = {1152: 16, 1280: 16, 1408: 16, 1664: 16}
TIMM_KEYS = {
    r"^(vit|dinov2|dinov2_with_registers|module|backbone)\.": "",
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^(embeddings\.)?register_tokens": "reg_token",
    r"^embeddings\.": "",
    r"^encoder\.layer": "blocks",
    r"^layernorm": "norm",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"attention\.attention": "attn",
    r"attention\.output\.dense": "attn.proj",
    r"intermediate\.dense|mlp\.weights_in|mlp\.w12": "mlp.fc1",
    r"output\.dense|mlp\.weights_out|mlp\.w3": "mlp.fc2",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
}
UNUSED_KEYS = re.compile(r"(head|classifier|pooler)\.|mask_token")


@dataclass(frozen=True)
class VitSpec:
    """The defaults are UNI's. `placed` is how many class and register tokens have a position."""

    width: int = 1024
    depth: int = 24
    heads: int = 16
    patch_px: int = 16
    mlp_width: int = 4096
    registers: int = 0
    placed: int = 1
    layer_scale: bool = True
    gated_mlp: bool = False
    qkv_bias: bool = True
    patch_bias: bool = True
    first_norm: bool = False
    pooled_norm: bool = False
    mean_pooling: bool = False
    quick_gelu: bool = False
    epsilon: float = 1e-6
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    sd: tuple[float, ...] = (0.229, 0.224, 0.225)


def in_timm_layout(state: State) -> State:
    """Rename the keys that Transformers and DINOv2's own code use, and drop any classifier."""
    renamed = {}
    for key, array in state.items():
        for pattern, replacement in TIMM_KEYS.items():
            key = re.sub(pattern, replacement, key)
        if not UNUSED_KEYS.match(key):
            renamed[key] = array
    for key in [key for key in renamed if ".attn.query." in key]:
        parts = [renamed.pop(key.replace("query", part)) for part in ("query", "key", "value")]
        renamed[key.replace("query", "qkv")] = np.concatenate(parts)
    return renamed


def describe(state: State, config: dict[str, Any]) -> VitSpec:
    """`config` is timm's or Transformers', and supplies what shapes cannot. It may be empty."""
    width, _, patch_px, _ = state["patch_embed.proj.weight"].shape
    mlp_width = state["blocks.0.mlp.fc2.weight"].shape[1]
    positions = state["pos_embed"].shape[1]
    arguments, trained = config.get("model_args", {}), config.get("pretrained_cfg", {})
    heads = config.get("num_attention_heads") or arguments.get("num_heads")
    pooling = arguments.get("global_pool") or config.get("global_pool")
    first_norm, pooled_norm = "norm_pre.weight" in state, "fc_norm.weight" in state
    return VitSpec(
        width=width,
        depth=sum(key.endswith("attn.qkv.weight") for key in state),
        heads=heads or HEADS_BY_WIDTH.get(width, max(width // 64, 1)),
        patch_px=patch_px,
        mlp_width=mlp_width,
        registers=state["reg_token"].shape[1] if "reg_token" in state else 0,
        placed=positions - math.isqrt(positions) ** 2,
        layer_scale="blocks.0.ls1.gamma" in state,
        gated_mlp=len(state["blocks.0.mlp.fc1.weight"]) == 2 * mlp_width,
        qkv_bias="blocks.0.attn.qkv.bias" in state,
        patch_bias="patch_embed.proj.bias" in state,
        first_norm=first_norm,
        pooled_norm=pooled_norm,
        mean_pooling=pooling == "avg" if pooling else pooled_norm,
        quick_gelu="quickgelu" in config.get("architecture", ""),
        epsilon=config.get("layer_norm_eps", 1e-5 if first_norm else 1e-6),
        mean=tuple(config.get("image_mean") or trained.get("mean") or VitSpec.mean),
        sd=tuple(config.get("image_std") or trained.get("std") or VitSpec.sd),
    )


def resized_positions(positions: NDArray, placed: int, side: int, *, antialias: bool) -> NDArray:
    """Fit a grid of positions to `side` patches. timm antialiases; Transformers' ViT does not."""
    prefix, grid = np.split(positions[0], [placed])
    if (before := math.isqrt(len(grid))) == side:
        return positions
    grid = grid.reshape(before, before, -1)
    if antialias:
        grid = tf.image.resize(grid, (side, side), "bicubic", antialias=True).numpy()
    else:  # OpenCV's cubic is PyTorch's.
        planes = np.ascontiguousarray(grid.transpose(2, 0, 1))
        grid = np.dstack(
            [cv2.resize(p, (side, side), interpolation=cv2.INTER_CUBIC) for p in planes]
        )
    return np.concatenate([prefix, grid.reshape(side * side, -1)])[None]
