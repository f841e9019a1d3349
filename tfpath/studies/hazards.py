"""A Cox model of some covariates, with whatever it cannot estimate explained in words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from tfpath.cohort.covariates import Covariate
from tfpath.stats.cox import fit_cox, proportional_hazards
from tfpath.stats.survival import Z_95, Followed, concordance

ESTIMATES = ("coef", "se", "hr", "hr_lower", "hr_upper", "p", "ph_chi2", "ph_p")
# Beyond this, a hazard ratio for one unit of a measurement is a matter of the unit.
MAX_LOG_RATIO = math.log(1e4)
MIN_EVENTS_PER_TERM = 5
BASELINE_WORDS = ("negative", "no", "low")


def cox_model(
    outcomes: Mapping[str, tuple[float, bool]],
    covariates: Sequence[Covariate],
    penalty_per_patient: float,
) -> dict[str, Any]:
    """Fit the patients who have every covariate."""
    patients = [name for name in outcomes if all(name in of.values for of in covariates)]
    times, events = np.array([outcomes[name] for name in patients], float).reshape(-1, 2).T
    followed, penalty = Followed(times, events > 0), penalty_per_patient * len(patients)
    model: dict[str, Any] = {"n": len(patients), "events": int(events.sum()), "penalty": penalty}
    model |= {"terms": [], "concordance": None, "ph_chi2": None, "ph_p": None, "notes": []}
    if not events.any():
        return model | {"notes": ["No patient had the event, so there are no hazard ratios."]}
    columns = dict(
        pair for of in covariates for pair in _terms(of, patients, followed, model["notes"])
    )
    terms = {name: {"term": name} | dict.fromkeys(ESTIMATES) for name in columns}
    model["terms"], names = list(terms.values()), _estimable(columns, followed, model["notes"])
    if not names:
        return model
    design = np.column_stack([columns[name] for name in names])
    plain = fit_cox(followed, design)
    fit = fit_cox(followed, design, penalty) if penalty else plain
    *drifts, overall = proportional_hazards(followed, design, plain).tolist()
    for index, name in enumerate(names):
        if plain.unbounded[index]:
            model["notes"].append(_why_unbounded(name, columns[name], followed))
        else:
            terms[name] |= _estimates(
                name, fit.coefficients[index], fit.errors[index], columns[name]
            )
            terms[name] |= _drift(drifts[index], 1)
    if model["events"] < MIN_EVENTS_PER_TERM * len(names):
        model["notes"].append(
            f"With {model['events']} events for {len(names)} terms, these ratios are unreliable."
        )
    model["concordance"] = concordance(followed, (design * fit.coefficients).sum(axis=1))
    return model | _drift(overall, int((~plain.unbounded).sum()))


def _terms(
    covariate: Covariate, patients: list[str], followed: Followed, notes: list[str]
) -> list[tuple[str, NDArray]]:
    title, groups = covariate.title, covariate.groups
    values = np.array([covariate.values[name] for name in patients])
    if not groups or not np.ptp(values):
        return [(title, values)]
    present, eventful = (
        np.unique(of).astype(int).tolist() for of in (values, values[followed.events])
    )
    usual = min(present, key=lambda index: groups[index].casefold() not in BASELINE_WORDS)
    wanted = usual if covariate.reference is None else covariate.reference
    if (baseline := wanted if wanted in eventful else eventful[0]) != wanted:
        notes.append(
            f"{title} {groups[wanted]} has no events, so {groups[baseline]} is the baseline."
        )
    return [
        (f"{title} {groups[index]} against {groups[baseline]}", (values == index).astype(float))
        for index in present
        if index != baseline
    ]


def _estimable(columns: Mapping[str, NDArray], followed: Followed, notes: list[str]) -> list[str]:
    """Only patients who were followed until the first event tell anything."""
    telling = followed.times >= followed.times[followed.events].min()
    kept: dict[str, NDArray] = {}
    for name, values in columns.items():
        if not np.ptp(own := values[telling]):
            notes.append(
                f"{name} is constant among the patients at risk, so it has no hazard ratio."
            )
            continue
        scaled = (own - own.mean()) / own.std()
        if np.linalg.matrix_rank(np.array([*kept.values(), scaled]), rtol=1e-7) <= len(kept):
            notes.append(f"{name} follows from the terms before it, so it has no hazard ratio.")
        else:
            kept[name] = scaled
    return list(kept)


def _why_unbounded(name: str, values: NDArray, followed: Followed) -> str:
    if set(values.tolist()) == {0, 1} and not values[followed.events].any():
        return f"{name}: that group has no events, so it has no hazard ratio."
    return (
        f"{name}: alone or with other terms, it separates the events perfectly from the patients "
        "still at risk, so it has no finite hazard ratio."
    )


def _estimates(name: str, coefficient: float, error: float, values: NDArray) -> dict[str, Any]:
    if abs(coefficient) + Z_95 * error > MAX_LOG_RATIO and len(set(values.tolist())) > 2:
        step = 10.0 ** math.floor(math.log10(values.std()))
        name, coefficient, error = f"{name}, per {step:g}", coefficient * step, error * step
    low, ratio, high = np.exp(coefficient + Z_95 * error * np.array([-1, 0, 1])).tolist()
    p = float(2 * stats.norm.sf(abs(coefficient / error)))
    return {
        "term": name,
        "coef": float(coefficient),
        "se": float(error),
        "hr": ratio,
        "hr_lower": low,
        "hr_upper": high,
        "p": p,
    }


def _drift(chi2: float, freedom: int) -> dict[str, float]:
    return (
        {} if math.isnan(chi2) else {"ph_chi2": chi2, "ph_p": float(stats.chi2.sf(chi2, freedom))}
    )
