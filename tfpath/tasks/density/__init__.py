"""Fibroglandular density: measured on the tissue map, and classed by a model."""

from tfpath.tasks.density.measurement import DensityTask, density_class
from tfpath.tasks.density.model import DensityModelTask

__all__ = ["DensityModelTask", "DensityTask", "density_class"]
