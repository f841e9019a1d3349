"""How a nuclei model is trained."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from tfpath.settings import DEFAULT_LICENCE, DEFAULT_NUCLEI_EPOCHS


class NucleiSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    arch: str | None = None
    tile_mpp: float | None = Field(default=None, gt=0)
    # Changes to the preset's fields.
    model: dict[str, Any] = {}

    epochs: int = Field(default=DEFAULT_NUCLEI_EPOCHS, ge=1)
    head_epochs: int = Field(default=0, ge=0)
    steps_per_epoch: int = Field(default=100, ge=1)
    batch_size: int = Field(default=8, ge=1)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float | None = Field(default=None, gt=0)
    weight_decay: float = Field(default=0.02, ge=0)
    seed: int = Field(default=0, ge=0, lt=2**31)

    crop_px: int = Field(default=160, ge=64, multiple_of=32)
    scales: tuple[PositiveFloat, PositiveFloat] = (0.7, 1.35)
    stain_jitter: float = Field(default=0.4, ge=0, le=1)
    max_blur_px: float = Field(default=1.0, ge=0)
    data_weights: list[PositiveFloat] | None = None

    keep: Literal["best", "last"] = "best"
    min_score: float | None = Field(default=None, gt=0, lt=1)
    licence: str = DEFAULT_LICENCE
    limits: list[str] = []
