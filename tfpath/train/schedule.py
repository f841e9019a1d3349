"""How a classifier of pictures is fitted."""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from tfpath.settings import DEFAULT_LICENCE


class Schedule(NamedTuple):
    """Adam's rate is multiplied by `decay` after each epoch, which is `passes` over the data."""

    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    decay: float
    passes: int
    epsilon: float = 1e-7
    balance: bool = True
    seed: int = 0


class PictureSettings(BaseModel):
    """None is the architecture's own value."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: int | None = Field(default=None, ge=1)
    patience: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=2)
    learning_rate: float | None = Field(default=None, gt=0)
    decay: float | None = Field(default=None, gt=0, le=1)
    passes: int | None = Field(default=None, ge=1)
    balance: bool = True
    seed: int = Field(default=0, ge=0, lt=2**31)
    licence: str = DEFAULT_LICENCE

    def over(self, usual: Schedule) -> Schedule:
        return usual._replace(**self.model_dump(include=set(usual._fields), exclude_none=True))
