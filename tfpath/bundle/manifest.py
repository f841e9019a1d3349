"""`bundle.json`."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

FORMAT_VERSION = 1
MANIFEST_FILE = "bundle.json"
MODEL_FILE = "model.tflite"
ENCODER_FILE = "encoder.tflite"
KERAS_FILE = "model.keras"
SAVED_MODEL_FOLDER = "saved_model"
PREDICTIONS_FILE = "predictions.csv"


class Parameters(BaseModel):
    total: int
    trainable: int


class EncoderId(BaseModel):
    """`hash` is that of the published weights, so it is the same wherever they are converted."""

    name: str
    hash: str


class Manifest(BaseModel):
    """What a model is, what it must be fed, and how well it did.

    `encoder`, `tile_size` and `mpp` are None for a model trained on features of unknown origin.
    """

    format_version: int = FORMAT_VERSION
    task: Literal["encoder", "grade", "nuclei"]
    arch: str
    target: str | None = None
    classes: list[str] = []
    parameters: Parameters
    feature_dim: int = Field(default=0, ge=0)
    tile_size: int | None = None
    margin_px: int | None = Field(default=None, ge=0)
    mpp: float | None = None
    stain: None = None
    encoder: EncoderId | None = None
    cpu_batch_size: int = Field(default=1, gt=0)
    calibration: dict[str, float] | None = None
    metrics: dict[str, dict[str, Any]] = {}
    training: dict[str, Any] = {}
    data: dict[str, Any] = {}
    licence: str
    limits: list[str] = []
    libraries: dict[str, str] = {}
    sha256: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_what_its_task_needs(self) -> Self:
        if self.task == "grade" and not (self.target and len(self.classes) > 1):
            raise ValueError("a grade model needs a target and at least two classes")
        if self.task == "encoder" and self.encoder is None:
            raise ValueError("an encoder needs a name and a hash")
        if self.task == "nuclei" and not (
            self.classes and self.mpp and 0 < 2 * (self.margin_px or 0) < (self.tile_size or 0)
        ):
            raise ValueError("a nuclei model needs classes, a resolution, and a window with a core")
        return self
