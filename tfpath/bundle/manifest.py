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
    task: Literal["encoder", "grade"]
    arch: str
    target: str | None = None
    classes: list[str] = []
    parameters: Parameters
    feature_dim: int = Field(gt=0)
    tile_size: int | None = None
    mpp: float | None = None
    stain: None = None
    encoder: EncoderId | None = None
    cpu_batch_size: int = Field(default=1, gt=0)
    calibration: None = None
    metrics: dict[str, dict[str, Any]] = {}
    training: dict[str, Any] = {}
    data: dict[str, Any] = {}
    licence: str
    libraries: dict[str, str] = {}
    sha256: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_what_its_task_needs(self) -> Self:
        if self.task == "grade" and not (self.target and len(self.classes) > 1):
            raise ValueError("a grade model needs a target and at least two classes")
        if self.task == "encoder" and self.encoder is None:
            raise ValueError("an encoder needs a name and a hash")
        return self
