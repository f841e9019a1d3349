"""Breast H&E slide analysis with Keras, exported to SavedModel and TFLite. For research only."""

from importlib import import_module
from typing import Any

import lazy_loader

# The names in __init__.pyi are imported on first use, so that `tfpath --help` is instant.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("tfpath")
    if name in ("data", "layers", "models"):
        import_module("tfpath.extras").require_train(f"tfpath.{name}")
        return import_module(f"tfpath.{name}")
    return _public(name)
