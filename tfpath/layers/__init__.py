"""Reusable Keras layers."""

from tfpath.layers.attention import AttentionPooling, GatedAttention, TopKMasking
from tfpath.layers.multi_branch import MultiBranchAttention
from tfpath.layers.preprocessing import ImageNetNormalization

__all__ = [
    "AttentionPooling",
    "GatedAttention",
    "ImageNetNormalization",
    "MultiBranchAttention",
    "TopKMasking",
]
