"""Running a grade bundle on one bag."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.cohort.features import Bag
from tfpath.errors import SlideError
from tfpath.report.content import counted
from tfpath.stats.calibration import plausible


class Prediction(NamedTuple):
    """`components` has a row of probabilities for each. `doubts` are reasons for a review."""

    probabilities: NDArray
    plausible: NDArray[np.bool_]
    components: NDArray
    attention: NDArray | None
    doubts: list[str]


class Grader:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.require("grade").manifest
        self._model = bundle.model()

    def predict(self, bag: Bag, source: object) -> Prediction:
        """Refuses features that are not the kind that the model was trained on."""
        if cause := self.manifest.mismatch(bag.features.shape[1], bag.origin, bag.stated):
            raise SlideError(f"{source}: its {cause}")
        outputs = {name: of[0] for name, of in self._model(features=bag.features[None]).items()}
        if not np.isfinite(probabilities := outputs["probabilities"]).all():
            raise SlideError(f"{source}: its features are too large for the model to compute with.")
        limits, tiles, doubts = self.manifest.calibration or {}, len(bag.features), []
        if tiles < (least := limits.get("min_tiles", 0)):
            doubts.append(
                f"it has very little tissue ({counted(tiles, 'tile')}, where the "
                f"model needs {least:,.0f})"
            )
        if not (novelty := outputs.get("novelty", 0)) <= 1:
            doubts.append(
                f"its features are unlike the training set's (at {novelty:.2f} times the limit)"
            )
        return Prediction(
            probabilities,
            plausible(probabilities, limits.get("plausible_floor", 0)),
            outputs.get("components", np.empty((0, 1))),
            outputs.get("attention"),
            doubts,
        )
