"""Running a grade bundle on one bag."""

from typing import NamedTuple

from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.cohort.features import Bag, Origin
from tfpath.errors import SlideError


class Prediction(NamedTuple):
    probabilities: NDArray
    attention: NDArray


class Grader:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest = manifest = bundle.require("grade").manifest
        self._model = bundle.model()
        self.origin = None
        if manifest.encoder and manifest.tile_size and manifest.mpp:
            encoder = manifest.encoder
            self.origin = Origin(encoder.name, encoder.hash, manifest.tile_size, manifest.mpp)

    def predict(self, bag: Bag, source: object) -> Prediction:
        """Refuses features that are not the kind that the model was trained on."""
        if bag.origin and self.origin and bag.origin != self.origin:
            raise SlideError(
                f"{source}: its features are from {bag.origin}, but the model was trained on "
                f"{self.origin}. Embed it with those settings, or give the slide itself."
            )
        if bag.features.shape[1] != self.manifest.feature_dim:
            raise SlideError(
                f"{source}: its features are {bag.features.shape[1]} wide, but the model was "
                f"trained on {self.manifest.feature_dim}. Extract them with the model's encoder."
            )
        outputs = self._model(features=bag.features[None])
        return Prediction(outputs["probabilities"][0], outputs["attention"][0])


def probability_columns(target: str, classes: list[str]) -> list[str]:
    prefix = "p" if target == "grade" else f"p_{target}"
    return [f"{prefix}_{name}" for name in classes]
