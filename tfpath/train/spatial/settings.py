"""How the spatial and clinical classifiers are searched for."""

from pydantic import BaseModel, ConfigDict, Field

from tfpath.settings import DEFAULT_LICENCE


class SpatialSettings(BaseModel):
    """`training/spatial_paper.toml` has the paper's values."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    folds: int = Field(default=5, ge=2)
    max_correlation_r2: float = Field(default=0.7, gt=0, le=1)
    # Forward selection tries only this many, the most related to the class.
    candidates: int = Field(default=15, ge=1)
    max_features: int = Field(default=10, ge=1)
    # It stops after this many additions with no gain.
    patience: int = Field(default=2, ge=1)
    repeats: int = Field(default=1, ge=1)
    floating: bool = False
    selection_trees: int = Field(default=25, ge=1)
    draws: int = Field(default=12, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)
    licence: str = DEFAULT_LICENCE
