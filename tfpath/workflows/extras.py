"""The gate to the Keras half."""

from importlib.util import find_spec

from tfpath.errors import UsageError

TRAIN_MODULES = (
    "tensorflow",
    "keras",
    "keras_cv",
    "huggingface_hub",
    "safetensors",
    "cachetools",
    "imblearn",
    "skl2onnx",
)


def can_train() -> bool:
    return all(map(find_spec, TRAIN_MODULES))


def require_train(purpose: str, alternative: str = "") -> None:
    if not can_train():
        raise UsageError(
            f"{purpose} needs TensorFlow, which is in the train extra. In a clone of tfpath, run: "
            f"pip install '.[train]'{alternative and '\n' + alternative}"
        )
