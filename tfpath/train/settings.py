"""How a grade model is trained."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tfpath.settings import DEFAULT_LICENCE

# TCGA-BRCA's validation score has peaked by this many steps.
USUAL_STEPS = 10_000


class GradeSettings(BaseModel):
    """`training/grade_paper.toml` has the paper's values."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # Arguments of the architecture's class.
    model: dict[str, Any] = {}
    members: int = Field(default=5, ge=1)
    folds: int | None = Field(default=None, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**31)

    epochs: int | None = Field(default=None, ge=1)
    patience: int | None = Field(default=None, ge=1)
    choose_by: Literal["auc", "f1"] = "auc"
    learning_rate: float | None = Field(default=None, gt=0)
    weight_decay: float = Field(default=1e-5, ge=0)
    min_tile_share: float = Field(default=0.7, gt=0, le=1)
    standardize: bool = True
    component_weight: float = Field(default=1, ge=0)
    licence: str = DEFAULT_LICENCE

    def epochs_for(self, slides: int) -> int:
        return self.epochs or min(max(round(USUAL_STEPS / slides), 20), 100)

    def initial_learning_rate(self, feature_dim: int) -> float:
        return self.learning_rate or (1e-4 if feature_dim >= 1024 else 2e-4)
