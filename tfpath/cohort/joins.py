"""Joining tables."""

from collections.abc import Iterable

from tfpath.cohort.labels import PATIENT_COLUMNS, SLIDE_COLUMNS, match_slides, row_patients
from tfpath.cohort.names import comparable
from tfpath.cohort.tables import Table, header_key, read_table
from tfpath.errors import TableError
from tfpath.files import PathLike


def with_labels(
    table: Table, path: PathLike, patient: str | None, wanted: Iterable[str] = ()
) -> Table:
    """Add another table's columns to each row: by slide if both name slides, or else by patient."""
    other = read_table(
        path,
        [*SLIDE_COLUMNS, *PATIENT_COLUMNS, *filter(None, [patient])],
        [*wanted, *PATIENT_COLUMNS],
    )
    own_slides, their_slides = (of.find(SLIDE_COLUMNS, "the slide") for of in (table, other))
    if own_slides and their_slides:
        ours = table.values(own_slides)
        theirs = [name or "" for name in match_slides(other, ours)]
    else:
        ours, theirs = (list(map(comparable, row_patients(of, patient))) for of in (table, other))
    has_patients = other.find(PATIENT_COLUMNS, "the patient") and own_slides and their_slides
    replaced = {*map(header_key, [*other.header, *(PATIENT_COLUMNS if has_patients else ())])}
    ids = {*map(header_key, [*SLIDE_COLUMNS, *(() if has_patients else PATIENT_COLUMNS)])}
    kept = [name for name in table.header if header_key(name) not in replaced - ids]
    added = [name for name in other.header if name and header_key(name) not in ids]
    by_key: dict[str, list[str]] = {}
    for key, *cells in zip(theirs, *map(other.values, added), strict=True):
        if key and by_key.setdefault(key, cells) != cells:
            raise TableError(f"{path}: the rows for '{key}' disagree. Keep one of them.")
    if by_key.keys().isdisjoint(ours):
        raise TableError(f"{path}: shares no slide or patient with {table.path}.")
    columns = zip(ours, *map(table.values, kept), strict=True)
    rows = [[*cells, *by_key.get(key, [""] * len(added))] for key, *cells in columns]
    return Table(other.path, [*kept, *added], rows, other.has_semicolons)
