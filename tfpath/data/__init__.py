"""tf.data pipelines."""

from tfpath.data.bag_dataset import bags
from tfpath.data.nucleus_dataset import nuclei
from tfpath.data.section_dataset import sections
from tfpath.data.tile_dataset import tiles

__all__ = ["bags", "nuclei", "sections", "tiles"]
