"""Labelled bags, checked and split, ready to train on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.features import BagFile, Origin
from tfpath.cohort.labels import SlideLabel, class_order
from tfpath.cohort.splits import split_by_patient
from tfpath.errors import SlideError, UsageError
from tfpath.progress import progress_bar, say

# Bags beyond this are read from disk again in every epoch.
IN_MEMORY_BYTES = 2 << 30
PARTS = ("train", "val", "test")
METRIC_NAMES = {"val": "validation", "test": "test"}


@dataclass(frozen=True, eq=False)
class Example:
    slide: str
    patient: str
    label: str
    file: BagFile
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


@dataclass
class Cohort:
    parts: dict[str, list[Example]]
    classes: list[str]
    feature_dim: int
    origin: Origin | None
    unreadable: list[str] = field(default_factory=list)

    def labels(self, part: str) -> NDArray[np.int64]:
        return np.array([self.classes.index(example.label) for example in self.parts[part]], int)

    def summary(self) -> dict[str, Any]:
        """Count each part. No id is in this, so it may travel with the model."""
        return {
            part: {
                "slides": len(examples),
                "patients": len({example.patient for example in examples}),
                "slides_per_class": dict.fromkeys(self.classes, 0)
                | Counter(e.label for e in examples),
            }
            for part, examples in self.parts.items()
        }


def load_cohort(
    files: Mapping[str, BagFile], labels: Mapping[str, SlideLabel], seed: int
) -> Cohort:
    """Read every bag once, leave out the unreadable, and split the rest by patient."""
    examples, unreadable, held_bytes = [], [], 0
    kinds: dict[tuple[int, Origin | None], BagFile] = {}
    with progress_bar("Reading features", len(files), "slides") as advance:
        for slide, file in sorted(files.items()):
            advance(1)
            try:
                bag = file.read()
            except SlideError as error:
                say(f"Left out: {error}")
                unreadable.append(slide)
                continue
            kinds.setdefault((bag.features.shape[1], bag.origin), file)
            held_bytes += bag.features.nbytes
            held = bag.features if held_bytes <= IN_MEMORY_BYTES else None
            examples.append(
                Example(slide, labels[slide].patient, str(labels[slide].label), file, held)
            )
    if len(kinds) != 1:
        found = "; ".join(
            f"{file} is {width} wide, from {origin or 'an unknown encoder'}"
            for (width, origin), file in list(kinds.items())[:3]
        )
        raise UsageError(
            f"Training needs features of one width and origin, but {found or 'no slide gave any'}."
        )
    classes = sorted({example.label for example in examples}, key=class_order)
    if len(classes) < 2:
        raise UsageError(
            f"Every usable slide is of class {classes[0]}; training needs two classes."
        )
    split = split_by_patient({example.slide: labels[example.slide] for example in examples}, seed)
    parts = {part: [e for e in examples if split[e.slide] == part] for part in PARTS}
    return Cohort(parts, classes, *next(iter(kinds)), unreadable)
