"""Multiple-instance models: one answer for a bag of tile features."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from tfpath.models.mil.acmil import ACMIL
from tfpath.models.mil.base import MilModel
from tfpath.models.mil.clam import CLAM
from tfpath.models.mil.dsmil import DSMIL
from tfpath.models.mil.dtfd import DTFD
from tfpath.models.mil.ensemble import Ensemble, Member
from tfpath.models.mil.transmil import TransMIL
from tfpath.settings import MIL_ARCHS

MIL_MODELS: dict[str, Callable[..., MilModel]] = {
    arch: partial(getattr(import_module(f"{__name__}.{module}"), name), **options)
    for arch, (module, name, options) in MIL_ARCHS.items()
}

__all__ = [
    "ACMIL",
    "CLAM",
    "DSMIL",
    "DTFD",
    "MIL_MODELS",
    "Ensemble",
    "Member",
    "MilModel",
    "TransMIL",
]
