"""`survival`: how patients fared, by predicted grade or any other column."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfpath.cohort.covariates import Covariate, covariate_of, with_stages_merged
from tfpath.cohort.follow_up import events_of, numbers_of, unit_of
from tfpath.cohort.patients import Attrition, Column, Patients
from tfpath.cohort.tables import header_key
from tfpath.errors import TableError, UsageError
from tfpath.files import PathLike, Paths, as_paths, write_text
from tfpath.progress import say
from tfpath.report.pages import write_sections
from tfpath.settings import DEFAULT_HORIZON_YEARS, DEFAULT_RIDGE
from tfpath.stats.survival import Followed
from tfpath.studies.survival import SurvivalStudy
from tfpath.workflows.inputs import Names, as_list
from tfpath.workflows.studies import claimed, dropped_section, table_path

FILES = ("survival.json", "survival.html")


def survival(
    tables: Paths,
    *,
    by: Names,
    time: str,
    event: str,
    adjust: Names = (),
    horizon: float | None = DEFAULT_HORIZON_YEARS,
    time_unit: str | None = None,
    event_value: str | None = None,
    reference: Names = (),
    split_at: Names = (),
    where: Names = (),
    ridge: float = DEFAULT_RIDGE,
    include_training: bool = False,
    labels: PathLike | None = None,
    patient: str | None = None,
    sheet: Names | None = None,
    output: PathLike | None = None,
) -> dict[str, Any]:
    """Join tables by patient, and compare groups' survival. Returns what `survival.json` holds.

    A column is COLUMN or FILE:COLUMN. Several `by` columns are compared on the same patients.
    `horizon` is in years. `reference`, `split_at` and `where` take
    COLUMN=VALUE. `ridge` is the multivariate model's penalty for each patient.
    """
    if (horizon is not None and not 0 < horizon < math.inf) or not 0 <= ridge < math.inf:
        raise UsageError("--horizon must be a number of years above 0, and --ridge at least 0.")
    if not (compared := as_list(by)):
        raise UsageError("Name the column that groups the patients, with --by.")
    paths = list(map(table_path, as_paths(tables)))
    joined = Patients(paths, labels, patient, [time, event, *compared, *as_list(adjust)], sheet)
    groupings = [with_stages_merged(joined.column(name, "--by")) for name in compared]
    others = [with_stages_merged(joined.column(name, "--adjust")) for name in as_list(adjust)]
    timed, ended = (
        joined.column(name, option, average=False)
        for name, option in ((time, "--time"), (event, "--event"))
    )
    source, column = joined.locate(time, "--time")
    source.table.numbers(column)  # Refuses commas that may mark thousands.
    times, events, unit = (
        numbers_of(timed),
        events_of(ended, event_value),
        unit_of(column, time_unit),
    )
    if horizon and not unit:
        raise UsageError(
            f"The name '{column}' gives no unit. Pass --time-unit days, months or years; or "
            "--horizon none."
        )

    chosen = joined.passing(as_list(where))
    cohort = Attrition(joined.everyone())
    cohort.keep(chosen, "not chosen by --where")
    if not include_training:
        seen = set().union(*(of.trained_on() for of in joined.tables.values()))
        cohort.keep(cohort.left - seen, "seen in training")
    for needed in (*groupings, timed, ended):
        cohort.require(needed)
    cohort.keep((name for name, value in times.items() if value > 0), "a time of zero or less")
    if not (patients := sorted(cohort.left)):
        raise TableError(f"No patient is left to analyse. Dropped: {cohort or 'none'}.")

    covariates = _covariates([*groupings, *others], cohort.left, split_at, reference)
    if measured := [of.title for of in covariates[: len(groupings)] if not of.groups]:
        raise UsageError(
            f"'{measured[0]}' is a measurement. Cut it into groups, as in --split-at "
            f"'{measured[0]}=median'."
        )
    followed = Followed(*(np.array([of[name] for name in patients]) for of in (times, events)))
    study = SurvivalStudy(patients, followed, unit, horizon, covariates[len(groupings) :], ridge)
    comparisons = list(map(study.compare, covariates[: len(groupings)]))
    adjusted = Attrition(cohort.left)
    for needed in others:
        adjusted.require(needed)
    result = {
        "n": len(patients),
        "events": int(study.followed.events.sum()),
        "horizon_years": horizon,
        "time_unit": unit,
        "dropped": cohort.dropped,
        "dropped_from_multivariate": adjusted.dropped,
        "rows_without_patient": sum(of.patients.count("") for of in joined.tables.values()),
        **comparisons[0],
        "comparisons": comparisons,
    }
    if cohort.dropped:
        say(f"Patients left out: {cohort}.")
    if output is not None:
        _write(output, result, study, covariates[: len(groupings)])
    return result


def _covariates(
    columns: list[Column], patients: set[str], split_at: Names, reference: Names
) -> list[Covariate]:
    if len({column.title for column in columns}) < len(columns):
        raise UsageError("A column is named twice among --by and --adjust.")
    cuts, baselines = (
        _by_column(split_at, columns, "--split-at"),
        _by_column(reference, columns, "--reference"),
    )
    return [
        covariate_of(of, patients, cuts.get(of.title), baselines.get(of.title)) for of in columns
    ]


def _by_column(settings: Names, columns: list[Column], option: str) -> Mapping[str, str]:
    """A bare value is for the first column. COLUMN stands for every FILE:COLUMN of that name."""
    found: dict[str, str] = {}
    for setting in as_list(settings):
        name, equals, value = setting.partition("=")
        if not equals or name.endswith("<"):
            name, value = columns[0].title, setting
        titles = [
            of.title
            for of in columns
            if header_key(name) in map(header_key, (of.title, of.title.rpartition(":")[2]))
        ]
        if not titles:
            raise UsageError(f"{option} names '{name}', which is in neither --by nor --adjust.")
        found |= dict.fromkeys(titles, value)
    return found


def _write(
    output: PathLike, result: dict[str, Any], study: SurvivalStudy, groupings: list[Covariate]
) -> None:
    pairs = zip(groupings, result["comparisons"], strict=True)
    sections = [section for pair in pairs for section in study.sections(*pair)]
    span = f"within {study.horizon_years:g} years" if study.horizon_years else "in all follow-up"
    summary = f"{result['n']:,} patients, with {result['events']:,} events {span}."
    unnamed = result["rows_without_patient"]
    dropped = {
        "Patients left out": result["dropped"],
        "Also left out of the multivariate model": result["dropped_from_multivariate"],
        "Rows left out": {"no patient": unnamed} if unnamed else {},
    }
    with claimed(output, FILES) as (data, page):
        write_text(data, json.dumps(result, indent=2, allow_nan=False))
        write_sections(page, "Survival", summary, [*sections, dropped_section(summary, dropped)])
