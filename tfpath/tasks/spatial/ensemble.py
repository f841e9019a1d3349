"""Running a spatial bundle: a classifier of sections, and perhaps one of clinical values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.extras import require

FAMILIES = ("spatial", "clinical")


def patient_means(values: NDArray, weights: NDArray, owners: NDArray) -> NDArray:
    """Average rows within each of `owners`, which count from 0. Weights that are all 0 tie."""
    weights = np.where(np.bincount(owners, weights)[owners] > 0, weights, 1)
    return np.bincount(owners, values * weights) / np.bincount(owners, weights)


class HighGradeModel:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest = manifest = bundle.require("spatial").manifest
        require("tabular", str(bundle.path), "onnxruntime")
        self.features, self.clinical = (manifest.inputs.get(name, []) for name in FAMILIES)
        self.spatial_weight = (manifest.calibration or {}).get("spatial_weight", 1.0)
        self._networks = {name: bundle.model(f"{name}.onnx") for name in manifest.inputs}

    def family(self, name: str, rows: Sequence | NDArray) -> NDArray:
        """Return each row's probability. NaN stands for the training median."""
        shares = self._networks[name](np.asarray(rows, np.float32))["probabilities"]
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
