"""The published networks, as ordinary Keras models. Importing this lets Keras load saved ones."""

from pathlib import Path
from typing import Any

import keras

from tfpath.errors import UsageError
from tfpath.models.density import build_density, explainer
from tfpath.models.encoders import build_encoder
from tfpath.models.maskrcnn import PRESETS, MaskRCNN, build_maskrcnn
from tfpath.models.mil import ACMIL, CLAM, DSMIL, DTFD, MIL_MODELS, MilModel, TransMIL
from tfpath.models.tumor import build_tumor
from tfpath.settings import DENSITY_ARCHS, ENCODER_REPOSITORIES, TUMOR_ARCHS

__all__ = [
    "ACMIL",
    "CLAM",
    "DSMIL",
    "DTFD",
    "MaskRCNN",
    "MilModel",
    "TransMIL",
    "build",
    "explainer",
]


def build(arch: str, **options: Any) -> keras.Model:
    """Return a model by name, as in `build("acmil", feature_dim=1024, num_classes=3)`.

    A vision transformer's Hub id or weights file gives that encoder.
    """
    if arch in MIL_MODELS:
        return MIL_MODELS[arch](**options)
    if arch in ENCODER_REPOSITORIES or "/" in str(arch) or Path(arch).is_file():
        return build_encoder(arch, **options)
    if arch in DENSITY_ARCHS:
        return build_density(arch, **options)
    if arch in TUMOR_ARCHS:
        return build_tumor(arch, **options)
    if arch in PRESETS:
        return build_maskrcnn(arch, **options)
    names = ", ".join([*MIL_MODELS, *DENSITY_ARCHS, *TUMOR_ARCHS, *ENCODER_REPOSITORIES, *PRESETS])
    raise UsageError(f"No model is called '{arch}'. Choose from {names}.")
