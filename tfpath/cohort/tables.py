"""Reading tables as people save them, and writing ones that spreadsheets keep as text."""

import contextlib
import csv
import functools
import io
import math
import operator
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.table_files import FORMULA, Rows, read_sheets
from tfpath.errors import TableError
from tfpath.files import PathLike, write_text

MAX_TITLE_ROWS = 50
MISSING = re.compile(
    r"|#?n/?a|nan|null|unknown|missing|[-–—?.]|\[.*\]|not (available|reported)|(g|grade\s*)x",
    re.IGNORECASE,
)
GROUPED = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)

type Cell = str | float | bool | None


@dataclass(frozen=True)
class Table:
    """Every cell as text, so that `007` and `NA` stay what they are."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    # Spreadsheets write these where the decimal mark is a comma.
    has_semicolons: bool = False

    @functools.cached_property
    def _by_key(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for index, name in enumerate(self.header):
            places[header_key(name)].append(index)
        return places

    @property
    def is_results(self) -> bool:
        return _is_results(self.header)

    def _index(self, column: str) -> int:
        return next(at for at in self._by_key[header_key(column)] if self.header[at] == column)

    def find(self, names: Collection[str], purpose: str) -> str | None:
        """Return the one column that goes by any of `names`."""
        keys = set(map(header_key, names))
        found = [
            self.header[at] for at in sorted(i for key in keys for i in self._by_key.get(key, ()))
        ]
        if len(found) > 1:
            raise TableError(
                f"{self.path}: the columns {' and '.join(map(repr, found))} could each give "
                f"{purpose}. Rename or remove all but one."
            )
        return found[0] if found else None

    def require(self, name: str, option: str) -> str:
        if column := self.find([name], f"'{name}'"):
            return column
        raise TableError(
            f"{self.path}: has no column '{name}'. Its columns are "
            f"{', '.join(filter(None, self.header))}; choose one with {option}."
        )

    def values(self, column: str) -> list[str]:
        index = self._index(column)
        return [row[index] if index < len(row) else "" for row in self.rows]

    def matrix(self, columns: Sequence[str]) -> NDArray[np.float64]:
        """Read many columns of numbers. Row by row is several times as fast, where it works."""
        pick = operator.itemgetter(*map(self._index, columns))
        with contextlib.suppress(ValueError, IndexError):
            plain = np.array([np.array(pick(row), float) for row in self.rows])
            if not (self.has_semicolons or np.isinf(plain).any()):
                return plain.reshape(-1, len(columns))
        return np.column_stack(list(map(self.numbers, columns)))

    def numbers(self, column: str, words: Mapping[str, float] = {}) -> NDArray[np.float64]:
        """Read a column of numbers, with NaN where one is missing. `words` stand for some."""
        texts = self.values(column)
        with contextlib.suppress(ValueError):
            if not self.has_semicolons and not np.isinf(plain := np.array(texts, float)).any():
                return plain
        meanings = {text: number_in(text, words) for text in dict.fromkeys(texts)}
        if odd := [text for text, value in meanings.items() if value is None]:
            raise TableError(f"{self.path}: its column '{column}' holds '{odd[0]}', not a number.")
        unusual, usual = ".," if self.has_semicolons else ",."
        marked = [text for text in meanings if unusual in text]
        if marked and (all(map(GROUPED.fullmatch, marked)) or any(usual in of for of in meanings)):
            raise TableError(
                f"{self.path}: in its column '{column}', the mark in '{marked[0]}' may be for "
                "thousands or decimals. Save it as CSV with commas between cells, decimal points, "
                "and no other marks."
            )
        return np.array([meanings[text] for text in texts], float)


def number_in(text: str, words: Mapping[str, float] = {}) -> float | None:
    """Return NaN for a missing value, and None for text that is no number."""
    if MISSING.fullmatch(text):
        return math.nan
    try:
        value = float(text.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        return words.get(text.casefold())
    return None if math.isinf(value) else value


def header_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def read_table(file: PathLike, id_names: Sequence[str] | None, wanted: Iterable[str] = ()) -> Table:
    """Read CSV, TSV or XLSX. The header is the first row that has one of `id_names` in it.

    With none, it is the first that is as wide as the table. Of a workbook's sheets, the one with
    the most of the `wanted` columns is read.
    """
    path, (sheets, delimiter) = Path(file), read_sheets(file)
    keys = set(map(header_key, id_names or ()))
    starts = {name: at for name, rows in sheets.items() if (at := _header(rows, keys)) is not None}
    if not starts:
        raise TableError(
            f"{path}: needs a column called one of: {', '.join(id_names)}."
            if id_names
            else f"{path}: is empty."
        )
    needed = set(map(header_key, filter(None, wanted)))
    has = {name: len(needed & {*map(header_key, sheets[name][at])}) for name, at in starts.items()}
    best, *tied = (name for name in starts if has[name] == max(has.values()))
    if tied:
        raise TableError(
            f"{path}: the sheets {' and '.join(map(repr, [best, *tied]))} could each be the "
            "table. Choose one with --sheet."
        )
    return Table(path, *_body(path, sheets[best][starts[best] :], not keys), delimiter == ";")


def write_table(path: Path, rows: Iterable[Mapping[str, Cell]], columns: Sequence[str]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_cell, columns))
    writer.writerows([as_cell(row.get(column)) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def as_cell(value: Cell) -> Cell:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _header(rows: Rows, id_keys: set[str]) -> int | None:
    top = rows[:MAX_TITLE_ROWS]
    widths = [sum(map(bool, row)) for row in top]
    headers = [
        index
        for index, row in enumerate(top)
        if (
            id_keys & set(map(header_key, row))
            if id_keys
            else widths[index] >= max(max(widths) - 1, 2)
        )
    ]
    # A title or a `#` line may use the same words, as cBioPortal's do.
    return min(headers, key=lambda i: (rows[i][0].startswith("#"), widths[i] == 1), default=None)


def _is_results(header: list[str]) -> bool:
    return header[:3] == ["slide", "status", "message"]


def _body(path: Path, rows: Rows, has_row_names: bool) -> tuple[list[str], Rows]:
    header, *body = rows
    # In tfpath's own table, such a word is a slide's name.
    while body and SUMMARY.fullmatch(body[-1][0]) and not _is_results(header):
        body.pop()
    if body and all(len(row) == len(header) + 1 and row[-1] for row in body) and has_row_names:
        header = ["", *header]  # R gives the column of row names no name.
    for row in body:
        if any(row[len(header) :]):
            raise TableError(
                f"{path}: the row that starts with '{row[0]}' has more cells than the header. "
                "Put quotes around values that contain the separator."
            )
    return header, [row for row in body if row != header]
