"""Reusable Keras layers."""

from tfpath.layers.attention import AttentionPooling, GatedAttention, TopKMasking
from tfpath.layers.multi_branch import MultiBranchAttention
from tfpath.layers.novelty import BagNovelty
from tfpath.layers.nystrom import NystromAttention
from tfpath.layers.position import PPEG
from tfpath.layers.preprocessing import ImageNetNormalization
from tfpath.layers.roi_align import RoIAlign

__all__ = [
    "PPEG",
    "AttentionPooling",
    "BagNovelty",
    "GatedAttention",
    "ImageNetNormalization",
    "MultiBranchAttention",
    "NystromAttention",
    "RoIAlign",
    "TopKMasking",
]
