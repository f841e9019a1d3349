"""Multiple-instance models: one answer for a bag of tile features."""

from collections.abc import Callable
from functools import partial

from tfpath.models.mil.acmil import ACMIL
from tfpath.models.mil.base import MilModel
from tfpath.models.mil.clam import CLAM
from tfpath.models.mil.dsmil import DSMIL
from tfpath.models.mil.dtfd import DTFD
from tfpath.models.mil.ensemble import Ensemble, Member
from tfpath.models.mil.transmil import TransMIL

MIL_MODELS: dict[str, Callable[..., MilModel]] = {
    "acmil": ACMIL,
    "abmil": partial(ACMIL, branches=1, mask_rate=0.0, name="abmil"),
    "clam-sb": CLAM,
    "clam-mb": partial(CLAM, multi_branch=True),
    "transmil": TransMIL,
    "dsmil": DSMIL,
    "dtfd": DTFD,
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
