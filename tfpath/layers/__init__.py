"""Reusable Keras layers."""

from tfpath.layers.attention import AttentionPooling, GatedAttention, TopKMasking
from tfpath.layers.multi_branch import MultiBranchAttention
from tfpath.layers.preprocessing import ImageNetNormalization
from tfpath.layers.roi_align import RoIAlign

__all__ = [
    "AttentionPooling",
    "GatedAttention",
    "ImageNetNormalization",
    "MultiBranchAttention",
    "RoIAlign",
    "TopKMasking",
]
