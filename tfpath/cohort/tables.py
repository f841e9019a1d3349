"""Reading tables as people save them, and writing ones that spreadsheets keep as text."""

import contextlib
import csv
import gzip
import io
import math
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfpath.errors import TableError
from tfpath.files import write_text

MAX_TITLE_ROWS = 50
DIALECT_SAMPLE_LINES = 200
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe precedes it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
MISSING = re.compile(
    r"|#?n/?a|nan|null|unknown|missing|[-–—?.]|\[.*\]|not (available|reported)|(g|grade\s*)x",
    re.IGNORECASE,
)
GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")

type Cell = str | float | bool | None


@dataclass(frozen=True)
class Table:
    """Every cell as text, so that `007` and `NA` stay what they are."""

    path: Path
    header: list[str]
    rows: list[list[str]]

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

    def numbers(self, column: str, words: Mapping[str, float] = {}) -> NDArray[np.float64]:
        """Read a column of numbers, with NaN where one is missing. `words` stand for some."""
        texts = self.values(column)
        with contextlib.suppress(ValueError):
            if not np.isinf(plain := np.array(texts, float)).any():
                return plain
        meanings = {text: number_in(text, words) for text in dict.fromkeys(texts)}
        if odd := [text for text, value in meanings.items() if value is None]:
            raise TableError(f"{self.path}: its column '{column}' holds '{odd[0]}', not a number.")
        commas = [text for text in meanings if "," in text]
        if commas and (all(map(GROUPED.fullmatch, commas)) or any("." in of for of in meanings)):
            raise TableError(
                f"{self.path}: in its column '{column}', the comma in '{commas[0]}' may mark "
                "thousands or decimals. Save it with decimal points, and no other marks."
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


def read_table(path: Path, id_names: Sequence[str]) -> Table:
    """Read CSV, TSV or XLSX. The header is the first row that has one of `id_names` in it."""
    try:
        sheets = _read_workbook(path) if path.suffix.lower() == ".xlsx" else {"": _read_text(path)}
    except (OSError, EOFError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise TableError(f"{path}: cannot be read as a table ({error}).") from None
    keys = set(map(header_key, id_names))
    tables = {name: table for name, rows in sheets.items() if (table := _locate(path, rows, keys))}
    if len(tables) > 1:
        raise TableError(
            f"{path}: the sheets {' and '.join(map(repr, tables))} each have a '{id_names[0]}' "
            "column. Save the one that you mean as a file of its own."
        )
    if not tables:
        raise TableError(f"{path}: needs a column called one of: {', '.join(id_names)}.")
    return next(iter(tables.values()))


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


def _read_text(path: Path) -> Iterable[Sequence[object]]:
    import charset_normalizer
    import clevercsv

    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    # Unlimited, the detector takes short Western tables for other code pages.
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or "\0" in str(decoded):
        raise TableError(f"{path}: is not text. Save it as CSV in UTF-8, or as XLSX.")
    lines = list(io.StringIO(str(decoded), newline=None))
    sample = "".join(lines[:DIALECT_SAMPLE_LINES])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _read_workbook(path: Path) -> dict[str, Iterable[Sequence[object]]]:
    import openpyxl

    workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=True)
    return {sheet.title: sheet.values for sheet in workbook}


def _locate(path: Path, cells: Iterable[Sequence[object]], id_keys: set[str]) -> Table | None:
    rows = [row for values in cells if any(row := list(map(_from_cell, values)))]
    headers = [
        i for i, row in enumerate(rows[:MAX_TITLE_ROWS]) if id_keys & set(map(header_key, row))
    ]
    if not headers:
        return None
    # A title or a `#` line may use the same words, as cBioPortal's do.
    start = min(headers, key=lambda i: (rows[i][0].startswith("#"), sum(map(bool, rows[i])) == 1))
    header, body = rows[start], rows[start + 1 :]
    for row in body:
        if any(row[len(header) :]):
            raise TableError(
                f"{path}: the row that starts with '{row[0]}' has more cells than the header. "
                "Put quotes around values that contain the separator."
            )
    return Table(path, header, [row for row in body if row != header])
