"""`bundle.json`."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from tfpath.cohort.features import Origin
from tfpath.settings import DEFAULT_TISSUE_FINDER
from tfpath.slides.normalization import StainTarget

FORMAT_VERSION = 1
MANIFEST_FILE = "bundle.json"
MODEL_FILE = "model.tflite"
ENCODER_FILE = "encoder.tflite"
KERAS_FILE = "model.keras"
SAVED_MODEL_FOLDER = "saved_model"
SAVED_MODEL_FILE = f"{SAVED_MODEL_FOLDER}/saved_model.pb"
PREDICTIONS_FILE = "predictions.csv"
CHECKS_FILE = "check.npz"
CARD_FILE = "README.md"
# A SavedModel's signatures, beside the default one. A grade model's encoder is the last.
FROM_PIXELS, FROM_ENCODED, ENCODE = "from_pixels", "from_encoded", "encode"


class Parameters(BaseModel):
    total: int
    trainable: int


class EncoderId(BaseModel):
    """`hash` is made from the published weights, so it is the same wherever they are converted.

    In another precision an encoder has another hash, and `source_hash` is the original's.
    """

    name: str
    hash: str
    source_hash: str | None = None


class Manifest(BaseModel):
    """What a model is, what it must be fed, and how well it did.

    `encoder`, `tile_size` and `mpp` are None for a model trained on features of unknown origin.
    `icc` says whether colour profiles were applied to its training slides, if that is known.
    """

    format_version: int = FORMAT_VERSION
    task: Literal["encoder", "grade", "density", "nuclei", "tumor", "spatial"]
    arch: str
    # These name files and columns.
    target: str | None = Field(default=None, pattern=r"^\w{1,100}$")
    classes: list[str] = []
    components: list[Annotated[str, Field(pattern="^(tubule|pleomorphism|mitosis)$")]] = []
    inputs: dict[str, list[str]] = {}
    parameters: Parameters
    feature_dim: int = Field(default=0, ge=0)
    tile_size: int | None = Field(default=None, ge=1, le=4096)
    margin_px: int | None = Field(default=None, ge=0)
    mpp: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    stain: StainTarget | None = None
    tissue_finder: str = DEFAULT_TISSUE_FINDER
    icc: bool | None = None
    encoder: EncoderId | None = None
    stated_origins: dict[str, str] = {}
    precision: Literal["float32", "float16", "int8"] = "float32"
    export: dict[str, Any] = {}
    signatures: list[str] = []
    cpu_batch_size: int = Field(default=1, gt=0)
    calibration: dict[str, FiniteFloat] | None = None
    metrics: dict[str, dict[str, Any]] = {}
    training: dict[str, Any] = {}
    data: dict[str, Any] = {}
    licence: str
    may_be_shared: bool = True
    limits: list[str] = []
    libraries: dict[str, str] = {}
    sha256: dict[str, str] = {}

    @property
    def origin(self) -> Origin | None:
        """How the features that a grade model takes were made."""
        if not (self.encoder and self.tile_size and self.mpp):
            return None
        encoder = self.encoder
        return Origin(
            encoder.name, encoder.hash, self.tile_size, self.mpp, self.tissue_finder, bool(self.icc)
        )

    def mismatch(self, width: int, origin: Origin | None, stated: dict[str, str]) -> str | None:
        """Say how some features are not the kind that a grade model was trained on, if so."""
        if origin and self.encoder and origin.encoder_hash == self.encoder.source_hash:
            origin = replace(origin, encoder_hash=self.encoder.hash)
        origins: list[tuple[object, object]] = [(origin, self.origin)]
        origins += [(made, self.stated_origins.get(tool)) for tool, made in stated.items()]
        for theirs, ours in origins:
            if theirs and ours and theirs != ours:
                return (
                    f"features are from {theirs}, but the model was trained on {ours}. Extract "
                    "them with those settings."
                )
        if width == self.feature_dim:
            return None
        return (
            f"features are {width} wide, but the model was trained on {self.feature_dim}. Extract "
            "them with the model's encoder."
        )

    def set_origin(self, origin: Origin) -> None:
        self.encoder = EncoderId(name=origin.encoder, hash=origin.encoder_hash)
        self.tile_size, self.mpp = origin.tile_size, origin.tile_mpp
        self.tissue_finder, self.icc = origin.tissue_finder, origin.icc

    @model_validator(mode="after")
    def _has_what_its_task_needs(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("two classes have one name")
        if self.task == "grade" and not (self.target and len(self.classes) > 1):
            raise ValueError("a grade model needs a target and at least two classes")
        if self.task == "density" and not (self.tile_size and len(self.classes) > 1):
            raise ValueError("a density model needs a picture size and at least two classes")
        if self.task == "tumor" and not (self.tile_size and self.mpp):
            raise ValueError("a tumour model needs a tile size and a resolution")
        if self.task == "spatial" and not (
            self.target and {"spatial"} <= self.inputs.keys() <= {"spatial", "clinical"}
        ):
            raise ValueError("a spatial model needs a target, and the names of its inputs")
        if self.task == "encoder" and self.encoder is None:
            raise ValueError("an encoder needs a name and a hash")
        if self.task == "nuclei" and not (
            self.classes and self.mpp and 0 < 2 * (self.margin_px or 0) < (self.tile_size or 0)
        ):
            raise ValueError("a nuclei model needs classes, a resolution, and a window with a core")
        return self
