"""Matterport's Mask R-CNN checkpoints, such as `mask_rcnn_coco.h5`."""

from collections.abc import Iterable
from pathlib import Path

import h5py
import keras
import numpy as np
from numpy.typing import NDArray

from tfpath.errors import UsageError


def load_matterport(layers: Iterable[keras.Layer], path: Path) -> None:
    """Fill layers that have Matterport's names. A missing layer or a wrong shape is an error."""
    stored: dict[tuple[str, ...], NDArray] = {}

    def collect(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset):
            stored[tuple(name.removesuffix(":0").split("/")[-2:])] = item[()]

    try:
        with h5py.File(path) as file:
            file.visititems(collect)
        for layer in layers:
            weights = [stored[layer.name, weight.name] for weight in layer.weights]
            layer.set_weights(_in_our_layout(layer.name, weights))
    except (OSError, KeyError, ValueError) as error:
        raise UsageError(
            f"{path}: is not a Matterport checkpoint that fits this model ({error}). Its COCO "
            "weights need --arch maskrcnn-resnet101."
        ) from None


def _in_our_layout(name: str, weights: list[NDArray]) -> list[NDArray]:
    match name:
        case "rpn_class_raw":  # A softmax over two logits is the sigmoid of their difference.
            return [values[..., 1::2] - values[..., ::2] for values in weights]
        case "mrcnn_class_conv1" | "mrcnn_class_conv2":
            return [weights[0].reshape(-1, len(weights[1])), weights[1]]
        case "mrcnn_mask_deconv":
            kernel = weights[0].transpose(3, 0, 1, 2)
            return [kernel.reshape(1, 1, len(kernel), -1), np.tile(weights[1], 4)]
        case _:
            return weights
