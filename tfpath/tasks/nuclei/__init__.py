"""Nuclei, from a Mask R-CNN run over a slide's tissue."""

from tfpath.tasks.nuclei.detector import Detector
from tfpath.tasks.nuclei.task import NucleiTask

__all__ = ["Detector", "NucleiTask"]
