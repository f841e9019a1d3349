"""The tissue map: glass, fat, fibroglandular tissue and ink, split into sections."""

from tfpath.slides.tissue.regions import Region
from tfpath.slides.tissue.tissue_map import TissueMap, map_tissue

__all__ = ["Region", "TissueMap", "map_tissue"]
