"""Labelled bags, checked and ready to train on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.features import BagFile, Origin
from tfpath.cohort.labels import COMPONENT_COLUMNS, SlideLabel
from tfpath.cohort.names import class_order
from tfpath.errors import SlideError, UsageError
from tfpath.progress import progress_bar, say
from tfpath.settings import COMPONENT_SCORES

# Bags beyond this are read from disk again in every epoch.
IN_MEMORY_BYTES = 2 << 30
PARTS = ("train", "val", "test")
METRIC_NAMES = {"val": "validation", "test": "test"}


@dataclass(frozen=True, eq=False)
class Example:
    """`moments` are each feature's mean and mean square over the tiles."""

    row: SlideLabel
    file: BagFile
    tiles: int
    moments: NDArray[np.float32]
    held: NDArray | None

    def features(self) -> NDArray:
        return self.file.read().features if self.held is None else self.held


class LazyFeatures(Sequence):
    def __init__(self, examples: list[Example]) -> None:
        self._examples = examples

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: Any) -> Any:
        return self._examples[index].features()


class Cohort:
    """One encoder's bags, by slide name. `stated` is what foreign files say of their making."""

    def __init__(
        self, examples: dict[str, Example], origin: Origin | None, stated: dict[str, str]
    ) -> None:
        self.examples, self.origin, self.stated = examples, origin, stated
        rows = [example.row for example in examples.values()]
        self.classes = sorted({str(row.label) for row in rows}, key=class_order)
        if len(self.classes) < 2:
            raise UsageError(
                f"Every usable slide is of class {self.classes[0]}; training needs two classes."
            )
        self.feature_dim = next(iter(examples.values())).moments.shape[1]

    def only(self, slides: Iterable[str]) -> Cohort:
        return Cohort({name: self.examples[name] for name in slides}, self.origin, self.stated)

    def components(self, slides: Iterable[str]) -> list[str]:
        """List the component scores that take more than one value among these slides."""
        rows = [self.examples[name].row.components for name in slides]
        return [
            name for name in COMPONENT_COLUMNS if len({row.get(name) for row in rows} - {None}) > 1
        ]

    def features(self, slides: Iterable[str]) -> LazyFeatures:
        return LazyFeatures([self.examples[name] for name in slides])

    def moments(self, slides: Iterable[str]) -> NDArray[np.float32]:
        return np.stack([self.examples[name].moments for name in slides], axis=1)

    def patients(self, slides: Iterable[str]) -> NDArray[np.str_]:
        return np.array([self.examples[name].row.patient for name in slides])

    def labels(self, slides: Iterable[str], components: Sequence[str] = ()) -> NDArray[np.int32]:
        """Return a row per slide: its class's index, then each component's, or else -1."""
        rows = [self.examples[name].row for name in slides]
        index = {score: at for at, score in enumerate(COMPONENT_SCORES)}
        columns = [[self.classes.index(str(row.label)) for row in rows]]
        columns += [[index.get(row.components.get(c, ""), -1) for row in rows] for c in components]
        return np.array(columns, np.int32).T

    def summary(self, slides: Sequence[str]) -> dict[str, Any]:
        """Count some slides. No id is in this, so it may travel with the model."""
        counts = Counter(self.examples[name].row.label for name in slides)
        return {
            "slides": len(slides),
            "patients": len(set(self.patients(slides))),
            "slides_per_class": {name: counts[name] for name in self.classes},
        }


def load_cohort(
    files: Mapping[str, BagFile], labels: Mapping[str, SlideLabel], memory_share: float = 1
) -> Cohort:
    """Read every bag once, and leave out the unreadable."""
    examples, room_bytes = {}, IN_MEMORY_BYTES * memory_share
    kinds: dict[tuple[int, Origin | None], BagFile] = {}
    stated: dict[str, tuple[str, BagFile]] = {}
    with progress_bar("Reading features", len(files), "slides") as advance:
        for slide, file in sorted(files.items()):
            advance(1)
            try:
                bag = file.read()
            except SlideError as error:
                say(f"Left out: {error}")
                continue
            features = bag.features
            kinds.setdefault((features.shape[1], bag.origin), file)
            for tool, making in bag.stated.items():
                if (first := stated.setdefault(tool, (making, file)))[0] != making:
                    raise UsageError(
                        f"Training needs features of one origin, but {first[1]} is from "
                        f"{first[0]}, and {file} from {making}."
                    )
            room_bytes -= features.nbytes
            squares = np.einsum("ij,ij->j", features, features) / len(features)
            moments = np.stack([features.mean(axis=0), squares])
            held = features if room_bytes >= 0 else None
            examples[slide] = Example(labels[slide], file, len(features), moments, held)
    if len(kinds) != 1:
        found = "; ".join(
            f"{file} is {width} wide, from {origin or 'an unknown encoder'}"
            for (width, origin), file in list(kinds.items())[:3]
        )
        raise UsageError(
            f"Training needs features of one width and origin, but {found or 'no slide gave any'}."
        )
    makings = {tool: making for tool, (making, _) in stated.items()}
    return Cohort(examples, next(iter(kinds))[1], makings)
