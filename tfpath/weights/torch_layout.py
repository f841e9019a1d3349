"""Loading a PyTorch state dict into a Keras model whose layers are named after its keys."""

from collections.abc import Mapping

import keras
from numpy.typing import NDArray

# Keras 3 names may not hold "/", and TensorFlow's graph names are safest without ".".
SEPARATOR = "__"
STOCK_KEYS = ("weight", "bias", "running_mean", "running_var")
KERNEL_AXES = {
    keras.layers.DepthwiseConv2D: (2, 3, 0, 1),
    keras.layers.Conv2D: (2, 3, 1, 0),
    keras.layers.Dense: (1, 0),
}
STOCK_LAYERS = (*KERNEL_AXES, keras.layers.BatchNormalization, keras.layers.LayerNormalization)


def layer_name(torch_prefix: str) -> str:
    return torch_prefix.replace(".", SEPARATOR)


def load_state_dict(model: keras.Model, state: Mapping[str, NDArray]) -> set[str]:
    """Fill every layer, and return the keys used. A missing key or a wrong shape is an error.

    The weights of tfpath's own layers have PyTorch's names.
    """
    used = set()
    for layer in model.layers:
        names = STOCK_KEYS if isinstance(layer, STOCK_LAYERS) else [w.name for w in layer.weights]
        prefix = layer.name.replace(SEPARATOR, ".")
        keys = [f"{prefix}.{name}" for name in names[: len(layer.weights)]]
        arrays = [state[key] for key in keys]
        if axes := KERNEL_AXES.get(type(layer)):
            arrays[0] = arrays[0].transpose(axes)
        layer.set_weights(arrays)
        used.update(keys)
    return used
