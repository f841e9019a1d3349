"""Running each candidate through each trial, and choosing on validation patients alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.splits import Trial
from tfpath.cohort.tables import Cell
from tfpath.progress import say
from tfpath.settings import COMPONENT_SCORES
from tfpath.stats import calibration
from tfpath.tasks.embed import Encoder
from tfpath.tasks.grade.columns import answer_cells, component_cells
from tfpath.train.fit import Fit, Fitter, merit
from tfpath.train.settings import GradeSettings
from tfpath.train.start import Start


@dataclass(frozen=True)
class Candidate:
    """An architecture on one set of features, which `source` names."""

    start: Start
    source: str
    encoder: Encoder | None


class Result:
    """A fitted candidate, calibrated on one slide of each validation patient."""

    def __init__(self, candidate: Candidate, fit: Fit, unfair: Collection[str]) -> None:
        self.candidate, self.fit = candidate, fit
        self.tested: dict[str, NDArray] = {}
        cohort = candidate.start.cohort
        fair = sorted(fit.held_out.keys() - unfair)
        slides = list(dict(zip(cohort.patients(fair), fair, strict=True)).values())
        self.patients, self.temperature, self.floor = len(slides), 1.0, 0.0
        if len(slides) >= calibration.MIN_PATIENTS:
            logs = np.array([fit.held_out[name][: len(cohort.classes)] for name in slides])
            labels = cohort.labels(slides)[:, 0]
            self.temperature = calibration.fit_temperature(logs, labels)
            shares = calibration.tempered(logs, self.temperature)
            self.floor = calibration.conformal_floor(shares[np.arange(len(labels)), labels])

    def cells(self, target: str, logs: Sequence[float] | NDArray) -> dict[str, Cell]:
        """Put a row of log-probabilities, as in `Fit.held_out`, in the form of `results.csv`."""
        start = self.candidate.start
        of_classes, of_components = np.split(np.array(logs), [len(start.cohort.classes)])
        shares = calibration.tempered(of_classes, self.temperature)
        plausible = calibration.plausible(shares, self.floor)
        return answer_cells(target, start.cohort.classes, shares, plausible) | component_cells(
            start.components, of_components.reshape(-1, len(COMPONENT_SCORES))
        )


def run_trials(
    candidates: Sequence[Candidate],
    trials: Sequence[Trial],
    settings: GradeSettings,
    unfair: Collection[str],
    checkpoints: Path,
    workers: int,
) -> list[list[Result]]:
    """Return each trial's results, the best on its validation patients first."""
    results: list[list[Result]] = [[] for _ in trials]
    for number, candidate in enumerate(candidates):
        fitter = Fitter(candidate.start, settings, workers)
        for index, trial in enumerate(trials):
            is_fold = index < len(trials) - 1
            title = candidate.start.arch + (f" on {candidate.source}" if candidate.source else "")
            title += f", fold {index + 1}" if is_fold else ""
            fit = fitter.fit(trial.rounds, unfair, checkpoints / f"{number}-{index}.npz", title)
            auc = fit.kept_scores["val_auc"]
            say(f"{title}: validation AUC {auc:.3f} at epoch {fit.kept_epoch}.")
            results[index].append(result := Result(candidate, fit, unfair))
            if is_fold:
                result.tested = dict(zip(trial.test, fitter.predict(fit, trial.test), strict=True))
    return [
        sorted(of, key=lambda result: merit(result.fit.kept_scores, settings), reverse=True)
        for of in results
    ]
