"""How a grade model is trained."""

from pydantic import BaseModel, ConfigDict, Field

from tfpath.settings import DEFAULT_EPOCHS


class GradeSettings(BaseModel):
    """The paper's settings, but for `patience`: it always runs every epoch."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    arch: str
    epochs: int = Field(default=DEFAULT_EPOCHS, ge=1)
    patience: int = Field(default=20, ge=1)
    learning_rate: float | None = Field(default=None, gt=0)
    weight_decay: float = Field(default=1e-5, ge=0)
    min_tile_share: float = Field(default=0.7, gt=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**31)

    def initial_learning_rate(self, feature_dim: int) -> float:
        return self.learning_rate or (1e-4 if feature_dim >= 1024 else 2e-4)
