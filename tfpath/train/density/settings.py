"""How a density model is trained."""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field


class Schedule(NamedTuple):
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    decay: float
    epsilon: float


MOBILENET_SCHEDULE = Schedule(200, 10, 32, 1e-3, 0.9, 1e-7)
VIT_SCHEDULE = Schedule(75, 15, 64, 1e-3, 0.7, 1e-8)


class DensitySettings(BaseModel):
    """None is the paper's value for the architecture."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: int | None = Field(default=None, ge=1)
    patience: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=2)
    learning_rate: float | None = Field(default=None, gt=0)
    decay: float | None = Field(default=None, gt=0, le=1)
    passes: int = Field(default=8, ge=1)
    balance: bool = True
    unfreeze: bool = False
    base_learning_rate: float = Field(default=2e-5, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**31)
    licence: str = "The terms of its training data apply."

    def schedule(self, arch: str) -> Schedule:
        usual = VIT_SCHEDULE if arch.startswith("vit") else MOBILENET_SCHEDULE
        return usual._replace(**self.model_dump(include=set(usual._fields), exclude_none=True))
