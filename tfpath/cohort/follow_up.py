"""Times and events, as registries and cBioPortal write them."""

import re

from tfpath.cohort.names import class_name, comparable
from tfpath.cohort.patients import Column
from tfpath.cohort.tables import number_in
from tfpath.errors import TableError, UsageError
from tfpath.progress import listing

UNITS_PER_YEAR = {"days": 365.25, "months": 12.0, "years": 1.0}
UNIT_WORDS = {"days": r"days?", "months": r"months?|mos", "years": r"years?|yrs?"}
EVENTS = re.compile(r"1(:.*)?|true|yes|dead|deceased|died|death|event|recurred(/progressed)?")
NON_EVENTS = re.compile(r"0(:.*)?|false|no|alive|living|censored|disease ?free")


def unit_of(column: str, stated: str | None) -> str | None:
    """Return the unit that was stated, or else the one that a column's name has."""
    if stated is None:
        words = re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", column).casefold())
        named = [unit for unit, of in UNIT_WORDS.items() if any(re.fullmatch(of, w) for w in words)]
        # "5_year_survival" names a horizon, and not a unit.
        return named[0] if len(named) == 1 and not re.search(r"\d[\W_]*y", column, re.I) else None
    if (unit := stated.casefold().removesuffix("s") + "s") not in UNITS_PER_YEAR:
        raise UsageError(f"--time-unit is '{stated}', but must be days, months or years.")
    return unit


def numbers_of(column: Column) -> dict[str, float]:
    numbers = {patient: number_in(text) for patient, text in column.values.items()}
    if odd := [column.values[patient] for patient, number in numbers.items() if number is None]:
        raise TableError(f"The column '{column.title}' holds '{odd[0]}', not a number.")
    return {patient: number for patient, number in numbers.items() if number is not None}


def events_of(column: Column, event_value: str | None) -> dict[str, bool]:
    texts = {patient: comparable(text) for patient, text in column.values.items()}
    found = sorted(set(texts.values()))
    if event_value is not None:
        wanted = {
            comparable(class_name(of.strip(), "") or "") for of in str(event_value).split(",")
        }
        if not wanted <= set(found):
            raise TableError(
                f"--event-value is '{event_value}', but '{column.title}' holds {listing(found)}."
            )
        return {patient: text in wanted for patient, text in texts.items()}
    if not all(EVENTS.fullmatch(text) or NON_EVENTS.fullmatch(text) for text in found):
        raise TableError(
            f"The column '{column.title}' holds {listing(found)}. Say which is the event, with "
            "--event-value."
        )
    return {patient: bool(EVENTS.fullmatch(text)) for patient, text in texts.items()}
