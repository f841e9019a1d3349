"""Loading a PyTorch state dict into a Keras model whose layers are named after its keys."""

from collections.abc import Mapping

import keras
from numpy.typing import NDArray

# Keras 3 names may not hold "/", and TensorFlow's graph names are safest without ".".
SEPARATOR = "__"
BATCH_NORM_KEYS = ("weight", "bias", "running_mean", "running_var")


def layer_name(torch_prefix: str) -> str:
    return torch_prefix.replace(".", SEPARATOR)


def load_state_dict(model: keras.Model, state: Mapping[str, NDArray]) -> None:
    """Fill every layer that has weights. A missing key or a wrong shape is an error."""
    for layer in model.layers:
        prefix = layer.name.replace(SEPARATOR, ".")
        match layer:
            case keras.layers.DepthwiseConv2D():
                layer.set_weights([state[f"{prefix}.weight"].transpose(2, 3, 0, 1)])
            case keras.layers.Conv2D():
                layer.set_weights([state[f"{prefix}.weight"].transpose(2, 3, 1, 0)])
            case keras.layers.BatchNormalization():
                layer.set_weights([state[f"{prefix}.{key}"] for key in BATCH_NORM_KEYS])
            case _ if layer.weights:
                raise TypeError(f"No PyTorch layout is known for {type(layer).__name__} layers.")
