"""Running a spatial bundle: a classifier of sections, and perhaps one of clinical values."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.errors import UsageError

FAMILIES = ("spatial", "clinical")


def patient_means(values: NDArray, weights: NDArray, owners: NDArray) -> NDArray:
    """Average rows within each of `owners`, which count from 0. Weights that are all 0 tie."""
    weights = np.where(np.bincount(owners, weights)[owners] > 0, weights, 1)
    return np.bincount(owners, values * weights) / np.bincount(owners, weights)


class HighGradeModel:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self.manifest = manifest = bundle.require("spatial").manifest
        if find_spec("onnxruntime") is None:
            raise UsageError(
                f"{bundle.path}: needs ONNX Runtime, which is in the tabular extra. In a clone of "
                "tfpath, run: pip install '.[tabular]'"
            )
        import onnxruntime

        self.features, self.clinical = (manifest.inputs.get(name, []) for name in FAMILIES)
        self.spatial_weight = (manifest.calibration or {}).get("spatial_weight", 1.0)
        self._sessions = {
            name: onnxruntime.InferenceSession((bundle.path / f"{name}.onnx").read_bytes())
            for name in manifest.inputs
        }

    def __reduce__(self) -> tuple[type, tuple[Bundle]]:
        return type(self), (self._bundle,)

    def family(self, name: str, rows: Sequence | NDArray) -> NDArray:
        """Return each row's probability. NaN stands for the training median."""
        inputs = {"features": np.asarray(rows, np.float32)}
        shares = self._sessions[name].run(["probabilities"], inputs)[0]
        return np.clip(shares[:, 1].astype(float), 0, 1)

    def patients(
        self, features: NDArray, weights: NDArray, owners: NDArray, clinical: NDArray
    ) -> NDArray:
        """`clinical` has a row per patient, and the others a row per section."""
        spatial = patient_means(self.family("spatial", features), weights, owners)
        if not self.clinical:
            return spatial
        share = self.spatial_weight
        return share * spatial + (1 - share) * self.family("clinical", clinical)
