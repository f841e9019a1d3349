"""From a CSV, TSV or XLSX file to rows of text, within limits on its size."""

import csv
import gzip
import io
import itertools
import os
import re
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpath.errors import TableError
from tfpath.files import PathLike

MAX_BYTES, MAX_ROWS, MAX_CELLS = 1 << 30, 20_000_000, 200_000_000
# A workbook's cell takes a hundred times as long to read as a text file's.
MAX_WORKBOOK_CELLS = 20_000_000
DELIMITERS = (",", ";", "\t", "|")
DIALECT_SAMPLE_LINES, DIALECT_SAMPLE_CHARACTERS, DIALECT_LINE_CHARACTERS = 200, 50_000, 20_000
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe precedes it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")

type Rows = list[list[str]]


@dataclass(frozen=True)
class TableFile(os.PathLike):
    """A path, with the names that a user gave for the sheets to read in any workbook."""

    path: Path
    sheets: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


def in_sheet(path: PathLike, sheet: str | Iterable[str] | None) -> TableFile:
    return TableFile(Path(path), (sheet,) if isinstance(sheet, str) else tuple(sheet or ()))


def read_sheets(file: PathLike) -> tuple[dict[str, Rows], str]:
    """Return the filled rows of each sheet, and a text file's delimiter."""
    path = Path(file)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_workbook(path, file.sheets if isinstance(file, TableFile) else ()), ""
    import clevercsv

    text = read_text(path)
    top = [
        line[:DIALECT_LINE_CHARACTERS]
        for line in itertools.islice(_lines(text), DIALECT_SAMPLE_LINES)
    ]
    count = max(DIALECT_SAMPLE_CHARACTERS // max(map(len, top), default=1), 12)
    sample = "".join(f"{line.rstrip('\r\n')}\n" for line in top[:count])
    # Cleaning every cell of a million rows takes seconds, and few tables need it.
    clean = _from_cell if "'" in text else str.strip
    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=list(DELIMITERS))
        delimiter = (dialect and dialect.delimiter) or ","
        rows = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True)
        # Counts repeat, so sharing equal cells saves most of a large table's memory.
        return {"": list(filter(any, ([*map(sys.intern, map(clean, r))] for r in rows)))}, delimiter
    except (csv.Error, clevercsv.Error) as error:
        raise TableError(f"{path}: cannot be read as a table ({error}).") from None


def read_text(path: Path) -> str:
    import charset_normalizer

    try:
        _check_text_size(path)
        with _open(path) as file:
            data = file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise TableError(f"{path}: cannot be read ({error}).") from None
    # Unlimited, the detector takes short Western tables for other code pages.
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or "\0" in str(decoded):
        raise TableError(f"{path}: is not text. Save it as CSV in UTF-8, or as XLSX.")
    return str(decoded)


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _lines(text: str) -> Iterator[str]:
    """`io.StringIO` would copy the text at four bytes a character."""
    return (match[0] for match in re.finditer(r"[^\r\n]+\r?\n?|\r\n?|\n", text))


def _check(path: Path, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise TableError(
            f"{path}: holds over {limit:,} {unit}, which is the limit for a table. Keep only the "
            "rows and columns that are needed."
        )


def _check_text_size(path: Path) -> None:
    """Count before anything is held, as a small gzip file can unpack to any size."""
    _check(path, size := path.stat().st_size, MAX_BYTES, "bytes")
    if size < MAX_ROWS and path.suffix.lower() != ".gz":
        return
    size, counts = 0, dict.fromkeys((*DELIMITERS, "\r", "\n"), 0)
    with _open(path) as file:
        while block := file.read(1 << 22):
            _check(path, size := size + len(block), MAX_BYTES, "bytes")
            for mark in (mark for mark in counts if mark.encode() in block):
                counts[mark] += block.count(mark.encode())
            _check(path, max(counts["\r"], counts["\n"]), MAX_ROWS, "rows")
            _check(path, max(counts.values()), MAX_CELLS, "cells")


def _from_cell(value: object) -> str:
    text = "" if value is None else str(value).strip()
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def _shown(cell: Any) -> str:
    """A spreadsheet stores the id 007 as the number 7, with the format 000."""
    if type(cell.value) is int and not cell.number_format.strip("0"):
        return str(cell.value).zfill(len(cell.number_format))
    return _from_cell(cell.value)


def _read_workbook(path: Path, chosen: tuple[str, ...]) -> dict[str, Rows]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check(path, sum(of.file_size for of in archive.infolist()), MAX_BYTES, "bytes")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            wanted = {name.strip().casefold() for name in chosen}
            named = [sheet for sheet in sheets if sheet.title.strip().casefold() in wanted]
            if chosen and not named and len(sheets) > 1:
                titles = ", ".join(repr(sheet.title) for sheet in sheets)
                raise TableError(f"{path}: has no sheet '{chosen[0]}'. Choose from {titles}.")
            return {sheet.title: list(_sheet_rows(path, sheet)) for sheet in named or sheets}
    except TableError:
        raise
    except Exception as error:  # Damaged XML makes the reader raise almost anything.
        raise TableError(
            f"{path}: cannot be read as a workbook ({error}). Save it again."
        ) from None


def _sheet_rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Programs misstate them, and one stray cell would pad every row.
    cells = 0
    for row in sheet.iter_rows():
        _check(path, cells := cells + len(row) + 1, MAX_WORKBOOK_CELLS, "cells")
        if any(texts := list(map(_shown, row))):
            yield texts
