"""What a page shows, as plain data that can be stored and drawn again."""

from pydantic import BaseModel


class Figure(BaseModel):
    """A picture, by a path relative to the page. `legend` maps names to CSS backgrounds.

    A `zoomable` one may have an `overlay`, a picture of its size that can be faded over it.
    """

    file: str
    caption: str
    legend: dict[str, str] = {}
    zoomable: bool = False
    overlay: str | None = None


class Grid(BaseModel):
    caption: str
    header: list[str]
    rows: list[list[str]]


class Section(BaseModel):
    """One task's part of a page. `answer` is repeated at the top; `bars` run from 0 to 1."""

    title: str
    answer: str = ""
    text: list[str] = []
    bars: dict[str, float] = {}
    tables: list[Grid] = []
    figures: list[Figure] = []
    gallery: list[Figure] = []


def decimal(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def p_value(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
