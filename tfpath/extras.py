"""The gate to what the base install lacks."""

from importlib.util import find_spec

from tfpath.errors import TfpathError, UsageError

TRAIN_MODULES = (
    *("tensorflow", "keras", "keras_cv", "huggingface_hub", "safetensors", "cachetools"),
    *("imblearn", "skl2onnx"),
)


def require(
    extra: str, purpose: str, *modules: str, error: type[TfpathError] = UsageError, hint: str = ""
) -> None:
    if not all(map(find_spec, modules)):
        raise error(
            f"{purpose} needs the {extra} extra. In a clone of tfpath, run: "
            f"pip install '.[{extra}]'{hint and '\n' + hint}"
        )


def can_train() -> bool:
    return all(map(find_spec, TRAIN_MODULES))


def require_train(purpose: str, alternative: str = "") -> None:
    require("train", purpose, *TRAIN_MODULES, hint=alternative)
