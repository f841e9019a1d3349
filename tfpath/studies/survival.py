"""How groups of patients fared, as data and as a part of a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfpath.cohort.covariates import Covariate
from tfpath.cohort.follow_up import UNITS_PER_YEAR
from tfpath.report.content import Figure, Grid, Section, decimal, p_value
from tfpath.report.study_plots import forest_plot, survival_plot
from tfpath.stats.survival import Followed, kaplan_meier, log_rank
from tfpath.studies.hazards import cox_model

RATE_YEARS = 5
RISK_TIMES = 6
PH_ALPHA = 0.05


@dataclass(frozen=True)
class SurvivalStudy:
    """`whole` is the follow-up of `patients`, in `unit`, before it is cut at the horizon."""

    patients: list[str]
    whole: Followed
    unit: str | None
    horizon_years: float | None
    adjust: Sequence[Covariate]
    penalty_per_patient: float

    @property
    def per_year(self) -> float:
        return UNITS_PER_YEAR.get(self.unit or "", 1)

    @property
    def followed(self) -> Followed:
        return self.whole.until((self.horizon_years or math.inf) * self.per_year)

    def compare(self, by: Covariate) -> dict[str, Any]:
        followed, groups = self.followed, self._groups(by)
        test = log_rank(followed, groups)
        rows = [
            {
                "group": name,
                "n": int((groups == index).sum()),
                "events": int(followed.events[groups == index].sum()),
                "expected": expected,
            }
            | self._rate(groups == index)
            for index, (name, expected) in enumerate(
                zip(by.groups, test.pop("expected"), strict=True)
            )
        ]
        outcomes = dict(zip(self.patients, zip(*followed, strict=True), strict=True))
        cox = {"univariate": cox_model(outcomes, [by], 0)}
        if self.adjust:
            cox["multivariate"] = cox_model(outcomes, [by, *self.adjust], self.penalty_per_patient)
        return {"by": by.title, "logrank": test, "groups": rows, "cox": cox}

    def sections(self, by: Covariate, compared: dict[str, Any]) -> list[Section]:
        followed, groups, test = self.followed, self._groups(by), compared["logrank"]
        own = {name: followed.only(groups == index) for index, name in enumerate(by.groups)}
        times = np.unique(np.append(followed.times, 0))
        curves = {name: kaplan_meier(of, times) for name, of in own.items()}
        time_title = "Years" if self.unit else "Time"
        ticks = np.linspace(0, times[-1] / self.per_year, RISK_TIMES)
        at_risk = Grid(
            caption=f"Patients at risk, by {time_title.lower()}",
            header=["Group", *(f"{tick:.4g}" for tick in ticks)],
            rows=[
                [name, *map(str, of.at_risk(ticks * self.per_year * (1 - 1e-12)))]
                for name, of in own.items()
            ],
        )
        summary = Grid(
            caption="Groups",
            header=["Group", "Patients", "Events", "Expected", "Five-year rate"],
            rows=[
                [
                    of["group"],
                    f"{of['n']:,}",
                    f"{of['events']:,}",
                    f"{of['expected']:.1f}",
                    _shown(of, "five_year", 100, 1, "unknown"),
                ]
                for of in compared["groups"]
            ],
        )
        plot = survival_plot(times / self.per_year, curves, time_title, by.title)
        section = Section(
            title=by.title,
            answer=f"log-rank p {p_value(test['p'])}",
            text=[
                "There is no log-rank test: it needs two groups that were at risk at an event."
                if test["p"] is None
                else f"Log-rank χ² {test['chi2']:.2f} on {test['df']} degrees of freedom."
            ],
            tables=[summary, at_risk],
            figures=[Figure(file=plot, caption="Kaplan–Meier curves, with 95 % bands.")],
        )
        return [
            section,
            *(
                _cox_section(f"{by.title}: {kind} Cox model", of)
                for kind, of in compared["cox"].items()
            ),
        ]

    def _groups(self, by: Covariate) -> np.ndarray:
        return np.array([by.values[name] for name in self.patients], int)

    def _rate(self, chosen: np.ndarray) -> dict[str, float | None]:
        at = np.array([RATE_YEARS * self.per_year])
        curve = kaplan_meier(self.whole.only(chosen), at)
        keys = {"five_year": "survival", "five_year_lower": "lower", "five_year_upper": "upper"}
        return {
            name: float(curve[key][0]) if self.unit and np.isfinite(curve[key][0]) else None
            for name, key in keys.items()
        }


def _shown(row: dict[str, Any], key: str, scale: int, decimals: int, otherwise: str) -> str:
    value, low, high = (row[f"{key}{end}"] for end in ("", "_lower", "_upper"))
    if value is None:
        return otherwise
    text = f"{scale * value:.{decimals}f}" + " %" * (scale == 100)
    return (
        text
        if low is None
        else f"{text} ({scale * low:.{decimals}f} to {scale * high:.{decimals}f})"
    )


def _cox_section(title: str, model: dict[str, Any]) -> Section:
    text = f"{model['n']:,} patients and {model['events']:,} events."
    text += f" C-index {decimal(model['concordance'])}."
    if model["penalty"]:
        text += f" A ridge penalty of {model['penalty']:.3g} draws each ratio towards 1."
    if (drift := model["ph_p"]) is not None:
        verdict = (
            "so the ratios change over time, and are averages"
            if drift < PH_ALPHA
            else "so no change over time is seen"
        )
        text += f" The test of proportional hazards has p {p_value(drift)}, {verdict}."
    section = Section(title=title, text=[text, *model["notes"]])
    if terms := model["terms"]:
        rows = [
            [of["term"], _shown(of, "hr", 1, 2, "none"), p_value(of["p"]), p_value(of["ph_p"])]
            for of in terms
        ]
        header = ["Term", "Hazard ratio", "p", "Proportional hazards p"]
        section.tables.append(Grid(caption="With 95 % intervals", header=header, rows=rows))
        section.figures.append(Figure(file=forest_plot(terms), caption="Forest plot."))
    return section
