"""Mask R-CNN (He et al., 2017), for nuclei."""

from tfpath.models.maskrcnn.model import MaskRCNN, build_maskrcnn
from tfpath.models.maskrcnn.presets import PRESETS, Preset

__all__ = ["PRESETS", "MaskRCNN", "Preset", "build_maskrcnn"]
