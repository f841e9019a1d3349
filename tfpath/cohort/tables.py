"""Reading tables as people save them, and writing ones that spreadsheets keep as text."""

import contextlib
import csv
import gzip
import io
import math
import operator
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfpath.errors import TableError
from tfpath.files import write_text

MAX_TITLE_ROWS = 50
DIALECT_SAMPLE_LINES, DIALECT_SAMPLE_CHARACTERS = 200, 50_000
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe precedes it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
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

    def find(self, names: Collection[str], purpose: str) -> str | None:
        """Return the one column that goes by any of `names`."""
        keys = set(map(header_key, names))
        found = [name for name in self.header if header_key(name) in keys]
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
        index = self.header.index(column)
        return [row[index] if index < len(row) else "" for row in self.rows]

    def matrix(self, columns: Sequence[str]) -> NDArray[np.float64]:
        """Read many columns of numbers. Row by row is several times as fast, where it works."""
        pick = operator.itemgetter(*map(self.header.index, columns))
        with contextlib.suppress(ValueError, IndexError):
            plain = np.array(list(map(pick, self.rows)), float)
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


def read_table(path: Path, id_names: Sequence[str] | None) -> Table:
    """Read CSV, TSV or XLSX. The header is the first row that has one of `id_names` in it.

    With none, it is the first that is as wide as the table.
    """
    try:
        is_workbook = path.suffix.lower() == ".xlsx"
        cells, delimiter = ([], "") if is_workbook else _read_delimited(path)
        sheets = _read_workbook(path) if is_workbook else {"": cells}
    except (OSError, EOFError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise TableError(f"{path}: cannot be read as a table ({error}).") from None
    keys = set(map(header_key, id_names or ()))
    tables = {name: table for name, rows in sheets.items() if (table := _locate(path, rows, keys))}
    if len(tables) > 1:
        raise TableError(
            f"{path}: the sheets {' and '.join(map(repr, tables))} could each be the "
            "table. Save the one that you mean as a file of its own."
        )
    if not tables:
        raise TableError(
            f"{path}: needs a column called one of: {', '.join(id_names)}."
            if id_names
            else f"{path}: is empty."
        )
    return replace(next(iter(tables.values())), has_semicolons=delimiter == ";")


def write_table(path: Path, rows: Iterable[Mapping[str, Cell]], columns: Sequence[str]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_cell, columns))
    writer.writerows([as_cell(row.get(column)) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def as_cell(value: Cell) -> Cell:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _from_cell(value: object) -> str:
    text = "" if value is None else str(value).strip()
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def read_text(path: Path) -> str:
    import charset_normalizer

    try:
        data = (
            gzip.decompress(path.read_bytes())
            if path.suffix.lower() == ".gz"
            else path.read_bytes()
        )
    except (OSError, EOFError, zlib.error) as error:
        raise TableError(f"{path}: cannot be read ({error}).") from None
    # Unlimited, the detector takes short Western tables for other code pages.
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or "\0" in str(decoded):
        raise TableError(f"{path}: is not text. Save it as CSV in UTF-8, or as XLSX.")
    return str(decoded)


def _read_delimited(path: Path) -> tuple[list[list[str]], str]:
    import clevercsv

    lines = list(io.StringIO(read_text(path), newline=None))
    widest = max(map(len, lines[:DIALECT_SAMPLE_LINES]), default=1)
    sample = "".join(
        lines[: min(DIALECT_SAMPLE_LINES, max(DIALECT_SAMPLE_CHARACTERS // widest, 12))]
    )
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    # Cleaning every cell of a million rows takes seconds, and few tables need it.
    clean = _from_cell if any("'" in line for line in lines) else str.strip
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [list(map(clean, row)) for row in rows], delimiter


def _read_workbook(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl

    workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=True)
    return {sheet.title: [list(map(_from_cell, row)) for row in sheet.values] for sheet in workbook}


def _locate(path: Path, cells: list[list[str]], id_keys: set[str]) -> Table | None:
    rows = list(filter(any, cells))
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
    if not headers:
        return None
    # A title or a `#` line may use the same words, as cBioPortal's do.
    start = min(headers, key=lambda i: (rows[i][0].startswith("#"), sum(map(bool, rows[i])) == 1))
    header, body = rows[start], rows[start + 1 :]
    while body and SUMMARY.fullmatch(body[-1][0]):
        body.pop()
    if body and all(len(row) == len(header) + 1 and row[-1] for row in body) and not id_keys:
        header = ["", *header]  # R gives the column of row names no name.
    for row in body:
        if any(row[len(header) :]):
            raise TableError(
                f"{path}: the row that starts with '{row[0]}' has more cells than the header. "
                "Put quotes around values that contain the separator."
            )
    return Table(path, header, [row for row in body if row != header])
