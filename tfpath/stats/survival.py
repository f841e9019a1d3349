"""Kaplan–Meier curves, the log-rank test and the C-index, as R's survival package gives them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

Z_95 = stats.norm.isf(0.025)
PAIRS_AT_ONCE = 4_000_000


class Followed(NamedTuple):
    """Each patient's time, and whether it ended in the event."""

    times: NDArray
    events: NDArray[np.bool_]

    def only(self, chosen: NDArray) -> Followed:
        return Followed(self.times[chosen], self.events[chosen])

    def until(self, horizon: float) -> Followed:
        return Followed(np.minimum(self.times, horizon), self.events & (self.times <= horizon))

    def at_risk(self, times: NDArray) -> NDArray:
        return len(self.times) - np.searchsorted(np.sort(self.times), times)


def kaplan_meier(followed: Followed, times: NDArray) -> dict[str, NDArray]:
    """Return survival at some times, Greenwood's error, and 95 % limits on two scales.

    All are NaN beyond the longest follow-up, unless by then nobody is left.
    """
    steps, shares, errors = np.zeros(1), np.ones(1), np.zeros(1)
    with np.errstate(all="ignore"):
        if followed.events.any():
            curve = SurvfuncRight(*followed)
            steps = np.append(steps, curve.surv_times)
            shares, errors = np.append(1, curve.surv_prob), np.append(0, curve.surv_prob_se)
        at = np.searchsorted(steps, times, "right") - 1
        is_unknown = (times > followed.times.max()) & (shares[at] > 0)
        survival, error = np.where(is_unknown, np.nan, [shares[at], errors[at]])
        spread = Z_95 * error / survival
        return {
            "at_risk": followed.at_risk(times),
            "survival": survival,
            "se": error,
            "lower": np.where(error > 0, survival ** np.exp(-spread / np.log(survival)), np.nan),
            "upper": np.where(error > 0, survival ** np.exp(spread / np.log(survival)), np.nan),
            "lower_log": survival * np.exp(-spread),
            "upper_log": np.minimum(survival * np.exp(spread), 1),
        }


def log_rank(followed: Followed, groups: NDArray) -> dict[str, Any]:
    """Groups count from 0. One that was never at risk at an event says nothing, and is left out."""
    times, deaths = np.unique(followed.times[followed.events], return_counts=True)
    hazards = deaths / followed.at_risk(times)
    expected = [
        float(followed.only(groups == of).at_risk(times) @ hazards)
        for of in range(groups.max() + 1)
    ]
    compared = np.flatnonzero(expected)
    result = {"chi2": None, "df": max(len(compared) - 1, 0), "p": None, "expected": expected}
    if len(compared) < 2 or (hazards == 1).all():
        return result
    chosen = np.isin(groups, compared)
    chi2, _ = survdiff(*followed.only(chosen), groups[chosen])
    return result | {"chi2": float(chi2), "p": float(stats.chi2.sf(chi2, len(compared) - 1))}


def concordance(followed: Followed, risks: NDArray) -> float | None:
    """Return Harrell's C: how often the first of a pair to have the event had the higher risk."""
    (times, events), agreed, pairs = followed, 0.0, 0
    cases = np.flatnonzero(events)
    for part in np.array_split(cases, 1 + len(cases) * len(times) // PAIRS_AT_ONCE):
        outlived = (times > times[part, None]) | ((times == times[part, None]) & ~events)
        agreed += (np.sign(risks[part, None] - risks)[outlived] + 1).sum() / 2
        pairs += int(outlived.sum())
    return float(agreed / pairs) if pairs else None
