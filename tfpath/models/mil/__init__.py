"""Multiple-instance models: one answer for a bag of tile features."""

from collections.abc import Callable

from tfpath.models.mil.acmil import ACMIL, abmil
from tfpath.models.mil.base import MilModel

MIL_MODELS: dict[str, Callable[..., MilModel]] = {"acmil": ACMIL, "abmil": abmil}

__all__ = ["ACMIL", "MIL_MODELS", "MilModel"]
