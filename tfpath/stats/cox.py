"""Cox regression with a ridge penalty, and the test of its proportional hazards."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

from tfpath.stats.survival import Followed, kaplan_meier

MAX_STEPS = 25
# In log hazard over a covariate's range: a fit has converged, a coefficient is still running off
# to infinity, and the weights would soon overflow.
TOLERANCE, STILL_GROWING, MAX_EFFECT = 1e-9, 0.05, 150


class CoxFit(NamedTuple):
    """An `unbounded` coefficient has no finite estimate, so its value means nothing."""

    coefficients: NDArray
    errors: NDArray
    unbounded: NDArray[np.bool_]
    log_likelihood: float
    null_log_likelihood: float
    wald_chi2: float
    score_chi2: float


def fit_cox(
    followed: Followed,
    covariates: NDArray,
    penalty: float = 0,
    ties: Literal["efron", "breslow"] = "efron",
) -> CoxFit:
    """`penalty` is R's theta, on covariates scaled to unit variance. None may be constant."""
    ranges = np.ptp(covariates, axis=0)
    scaled = (covariates - covariates.mean(axis=0)) / ranges
    model = PHReg(followed.times, scaled, followed.events.astype(int), ties=ties)
    ridge = penalty * np.diag(scaled.var(axis=0, ddof=1))
    effects = start = np.zeros(len(ranges))

    def objective(at: NDArray) -> float:
        return model.loglike(at) - at @ ridge @ at / 2

    with np.errstate(all="ignore"):
        for _ in range(MAX_STEPS):
            covariance = np.linalg.pinv(ridge - model.hessian(effects), rtol=0)
            taken = step = covariance @ (model.score(effects) - ridge @ effects)
            if np.abs(step).max() < TOLERANCE or np.abs(effects).max() > MAX_EFFECT:
                break
            floor = objective(effects) - TOLERANCE
            while not objective(effects + taken) >= floor and np.abs(taken).max() > TOLERANCE:
                taken = taken / 2
            effects = effects + taken
        errors, slope = np.sqrt(covariance.diagonal()), model.score(start)
    return CoxFit(
        effects / ranges,
        errors / ranges,
        ~((np.abs(step) < STILL_GROWING) & (errors < MAX_EFFECT) & (errors > 0)),
        float(model.loglike(effects)),
        float(model.loglike(start)),
        float(effects @ np.linalg.pinv(covariance) @ effects),
        float(slope @ np.linalg.pinv(-model.hessian(start)) @ slope),
    )


def proportional_hazards(
    followed: Followed,
    covariates: NDArray,
    fit: CoxFit,
    transform: Literal["km", "rank", "identity"] = "km",
) -> NDArray:
    """Return R's `cox.zph` chi-squares of an unpenalised fit: each term's, and last that of all.

    They are NaN for unbounded terms, and wherever the events are too few to tell.
    """
    tested, centred = ~fit.unbounded, covariates - covariates.mean(axis=0)
    risks = centred @ fit.coefficients
    times, scores, informations = _by_event(
        followed, centred[:, tested], np.exp(risks - risks.max())
    )
    match transform:
        case "km":
            trend = 1 - kaplan_meier(followed, np.nextafter(times, 0))["survival"]
        case "rank":
            trend = np.sort(stats.rankdata(followed.times)[followed.events])
        case "identity":
            trend = times
    trend = trend - trend.mean()
    plain, once, twice = (np.tensordot(trend**power, informations, 1) for power in range(3))
    drift, variance = trend @ scores, twice - once @ np.linalg.pinv(plain) @ once
    chi2 = np.full(len(tested) + 1, np.nan)
    if tested.any() and (variance.diagonal() > 1e-9 * twice.diagonal()).all():
        overall = drift @ np.linalg.pinv(variance) @ drift
        chi2[np.append(tested, True)] = np.append(drift**2 / variance.diagonal(), overall)
    return chi2


def _by_event(
    followed: Followed, covariates: NDArray, weights: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return each event's time, score and information under Efron's ties, in order of time."""
    order = np.lexsort((~followed.events, followed.times))
    (times, events), rows = (
        followed.only(order),
        np.column_stack([np.ones(len(order)), covariates[order]]),
    )
    moments = weights[order, None, None] * rows[:, :, None] * rows[:, None]
    from_here = np.concatenate([moments[::-1].cumsum(axis=0)[::-1], 0 * moments[:1]])
    cases = np.flatnonzero(events)
    first = np.searchsorted(times, times[cases])
    _, which, counts = np.unique(first, return_inverse=True, return_counts=True)
    tied = counts[which]
    gone = ((cases - first) / tied)[:, None, None]
    sums = (1 - gone) * from_here[first] + gone * from_here[first + tied]
    sums /= sums[:, :1, :1]
    means = sums[:, 0, 1:]
    return (
        times[cases],
        rows[cases, 1:] - means,
        sums[:, 1:, 1:] - means[:, :, None] * means[:, None],
    )
