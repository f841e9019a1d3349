"""The tissue map: glass, fat, fibroglandular tissue and ink, split into sections."""

from tfpath.slides.tissue.regions import Region
from tfpath.slides.tissue.tissue_map import TissueMap, map_tissue

# Part of every cache key: raise it with any change that could move a map, a tile or a feature.
METHOD_VERSION = 2

__all__ = ["METHOD_VERSION", "Region", "TissueMap", "map_tissue"]
