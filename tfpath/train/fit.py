"""Fitting an ensemble's members side by side, with a checkpoint after every epoch."""

import json
import queue
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.splits import Round
from tfpath.errors import UsageError
from tfpath.files import atomic_file
from tfpath.parallel import map_in_order
from tfpath.progress import progress_bar, say
from tfpath.stats.calibration import tempered
from tfpath.stats.classification import score
from tfpath.train.settings import GradeSettings
from tfpath.train.start import Start
from tfpath.train.stepper import State, Stepper

# Below this, one bag cannot keep two cores busy.
SMALL_BAG_VALUES = 500_000
MIN_PATIENCE = 5


@dataclass
class Fit:
    """`kept` is each member's weights after `kept_epoch`. `states` go on from the last epoch.

    `held_out` has, for each validation slide, the mean log-probabilities that it was given in the
    kept epoch by the members that were not fitted on it.
    """

    states: list[State]
    kept: list[State] = field(default_factory=list)
    kept_epoch: int = 0
    held_out: dict[str, list[float]] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def kept_scores(self) -> dict[str, float]:
        return self.history[self.kept_epoch - 1]

    def save(self, path: Path) -> None:
        groups = {"states": self.states, "kept": self.kept}
        arrays: dict[str, Any] = {
            f"{name}.{member}.{index}": array
            for name, states in groups.items()
            for member, state in enumerate(states)
            for index, array in enumerate(state)
        }
        plain = {name: value for name, value in vars(self).items() if name not in groups}
        with atomic_file(path) as temporary:
            np.savez(temporary, plain=json.dumps(plain), **arrays)

    @classmethod
    def load(cls, path: Path) -> Fit:
        groups: dict[str, dict[str, State]] = {"states": {}, "kept": {}}
        with np.load(path) as archive:
            for key in archive.files[1:]:
                name, member, _ = key.split(".")
                groups[name].setdefault(member, []).append(archive[key])
            plain = json.loads(archive["plain"].item())
        return cls(list(groups["states"].values()), list(groups["kept"].values()), **plain)


def merit(epoch: dict[str, float], settings: GradeSettings) -> tuple[float, ...]:
    """AUC soon ties at 1 on an easy cohort, and then the lower loss is the better."""
    if settings.choose_by == "f1":
        return (epoch["val_f1"],)
    return epoch["val_auc"], -epoch["val_log_loss"]


class Fitter:
    """Fits the members of one architecture, several at a time if the bags are small."""

    def __init__(self, start: Start, settings: GradeSettings, workers: int) -> None:
        self._start, self._settings, self._cohort = start, settings, start.cohort
        tiles = np.median([example.tiles for example in self._cohort.examples.values()])
        is_small = tiles * self._cohort.feature_dim < SMALL_BAG_VALUES
        self._threads = min(workers, settings.members) if is_small else 1
        self._idle: queue.SimpleQueue[Stepper] = queue.SimpleQueue()
        for _ in range(self._threads):
            self._idle.put(stepper := Stepper(start.blank(), settings))
        self._first_state = stepper.first_state

    def fit(
        self, rounds: Sequence[Round], unfair: Collection[str], checkpoint: Path, title: str
    ) -> Fit:
        """Go on from `checkpoint`, if it exists. Scores on `unfair` slides do not count."""
        settings = self._settings
        if checkpoint.exists():
            fit = Fit.load(checkpoint)
            say(f"{title}: going on after epoch {len(fit.history)}.")
        else:
            members = (self._start.member(index, of.train) for index, of in enumerate(rounds))
            fit = Fit(list(map(self._first_state, members)))
        epochs = settings.epochs_for(len(rounds[0].train))
        patience = settings.patience or max(epochs // 4, MIN_PATIENCE)
        with progress_bar(title, epochs - len(fit.history), "epochs") as advance:
            while fit.states:
                self._run_epoch(fit, rounds, unfair, epochs)
                if len(fit.history) in (epochs, fit.kept_epoch + patience):
                    fit.states = []
                fit.save(checkpoint)
                advance(1)
        return fit

    def predict(self, fit: Fit, slides: Sequence[str]) -> NDArray:
        """Return the mean of what the kept members say, in the form of `Fit.held_out`."""
        answers = []
        with self._stepper() as stepper:
            for weights in fit.kept:
                stepper.model.set_weights(weights)
                answers.append(stepper.predict(self._cohort.features(slides)))
        return np.mean(answers, axis=0)

    @contextmanager
    def _stepper(self) -> Iterator[Stepper]:
        stepper = self._idle.get()
        try:
            yield stepper
        finally:
            self._idle.put(stepper)

    def _run_epoch(
        self, fit: Fit, rounds: Sequence[Round], unfair: Collection[str], epochs: int
    ) -> None:
        cohort, settings = self._cohort, self._settings

        def run(index: int) -> tuple[float, State, NDArray]:
            train, val = rounds[index]
            rng = np.random.default_rng([settings.seed, index, len(fit.history)])
            with self._stepper() as stepper:
                stepper.state = fit.states[index]
                labels = cohort.labels(train, self._start.components)
                loss = stepper.train(cohort.features(train), labels, epochs, rng)
                fit.states[index] = stepper.state
                return loss, stepper.model.get_weights(), stepper.predict(cohort.features(val))

        losses, weights, predicted = zip(
            *map_in_order(run, range(len(rounds)), self._threads), strict=True
        )
        if not np.isfinite(losses).all():
            rate = settings.initial_learning_rate(cohort.feature_dim)
            raise UsageError(f"Training diverged. Set a learning_rate below {rate:g}.")
        answers = defaultdict(list)
        for (_, val), rows in zip(rounds, predicted, strict=True):
            for name, row in zip(val, rows, strict=True):
                answers[name].append(row)
        held_out = {name: np.mean(rows, axis=0).tolist() for name, rows in answers.items()}
        judged = [name for name in held_out if name not in unfair] or list(held_out)
        shares = tempered(
            np.array([held_out[name] for name in judged])[:, : len(cohort.classes)], 1
        )
        scores = score(cohort.labels(judged)[:, 0], shares, cohort.classes)
        fit.history.append(
            {"loss": float(np.mean(losses))}
            | {f"val_{name}": scores[name] or 0.0 for name in ("auc", "f1", "log_loss")}
        )
        if not fit.kept or merit(fit.history[-1], settings) > merit(fit.kept_scores, settings):
            fit.kept, fit.kept_epoch, fit.held_out = list(weights), len(fit.history), held_out
