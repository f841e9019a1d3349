"""A class prediction as the cells of a table."""

from collections.abc import Sequence

from numpy.typing import NDArray

from tfpath.cohort.tables import Cell
from tfpath.settings import COMPONENT_SCORES

SEPARATOR = "|"


def suffix_of(target: str) -> str:
    """The columns and files of any target but grade carry its name."""
    return "" if target == "grade" else f"_{target}"


def probability_columns(target: str, classes: Sequence[str]) -> list[str]:
    return [f"p{suffix_of(target)}_{name}" for name in classes]


def answer_cells(
    target: str, classes: Sequence[str], probabilities: NDArray, plausible: NDArray
) -> dict[str, Cell]:
    shares = probabilities.astype(float).round(6).tolist()
    kept = (name for name, is_kept in zip(classes, plausible, strict=True) if is_kept)
    return {
        target: classes[int(probabilities.argmax())],
        **dict(zip(probability_columns(target, classes), shares, strict=True)),
        f"plausible{suffix_of(target)}": SEPARATOR.join(kept),
    }


def component_cells(names: Sequence[str], probabilities: NDArray) -> dict[str, Cell]:
    pairs = zip(names, probabilities, strict=True)
    return {name: COMPONENT_SCORES[int(shares.argmax())] for name, shares in pairs}
