"""The published networks, as ordinary Keras models. Importing this lets Keras load saved ones."""

from typing import Any

import keras

from tfpath.errors import UsageError
from tfpath.models.encoders import BODIES, build_encoder
from tfpath.models.maskrcnn import PRESETS, MaskRCNN, build_maskrcnn
from tfpath.models.mil import ACMIL, MIL_MODELS, MilModel

__all__ = ["ACMIL", "MaskRCNN", "MilModel", "build"]


def build(arch: str, **options: Any) -> keras.Model:
    """Return a model by name, as in `build("acmil", feature_dim=1024, num_classes=3)`."""
    if arch in MIL_MODELS:
        return MIL_MODELS[arch](**options)
    if arch in BODIES:
        return build_encoder(arch, **options)
    if arch in PRESETS:
        return build_maskrcnn(arch, **options)
    raise UsageError(
        f"No model is called '{arch}'. Choose from {', '.join([*MIL_MODELS, *BODIES, *PRESETS])}."
    )
