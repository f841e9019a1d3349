"""Fitting a multiple-instance model, and keeping its best epoch on the validation patients."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras

from tfpath import data
from tfpath.models import MilModel
from tfpath.progress import progress_bar
from tfpath.stats.classification import score
from tfpath.train.cohort import Cohort, LazyFeatures
from tfpath.train.settings import GradeSettings

# A step on a small bag takes less time than returning to Python does.
STEPS_PER_EXECUTION = 64


class Fit(NamedTuple):
    history: dict[str, list[float]]
    best_epoch: int


class BestEpoch(keras.callbacks.Callback):
    """Scores each epoch, stops when none has been better for a while, and restores the best."""

    def __init__(self, cohort: Cohort, patience: int, advance: Callable[[int], None]) -> None:
        super().__init__()
        self._cohort, self._patience, self._advance = cohort, patience, advance
        self._labels = cohort.labels("val")
        self._bags = data.bags(LazyFeatures(cohort.parts["val"]), self._labels)
        self._best_merit = (-float("inf"), 0.0)
        self._best_weights: list = []
        self.best_epoch = 0

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        scores = score(
            self._labels, self.model.predict(self._bags, verbose=0), self._cohort.classes
        )
        logs |= {f"val_{name}": scores[name] or 0.0 for name in ("auc", "f1", "log_loss")}
        # F1 alone jumps about on a small validation set, and ties often on an easy one.
        merit = logs["val_f1"] + logs["val_auc"], -logs["val_log_loss"]
        if merit > self._best_merit:
            self._best_merit, self._best_weights, self.best_epoch = (
                merit,
                self.model.get_weights(),
                epoch + 1,
            )
        self.model.stop_training = epoch + 1 - self.best_epoch >= self._patience
        self._advance(1)

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        self.model.set_weights(self._best_weights)


def fit_mil(model: MilModel, cohort: Cohort, settings: GradeSettings) -> Fit:
    examples = cohort.parts["train"]
    schedule = keras.optimizers.schedules.CosineDecay(
        settings.initial_learning_rate(cohort.feature_dim), settings.epochs * len(examples)
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=settings.weight_decay, epsilon=1e-8)
    model.compile(optimizer, steps_per_execution=STEPS_PER_EXECUTION)
    bags = data.bags(
        LazyFeatures(examples),
        cohort.labels("train"),
        shuffle=True,
        min_tile_share=settings.min_tile_share,
        seed=settings.seed,
    )
    with progress_bar("Training", settings.epochs, "epochs") as advance:
        best = BestEpoch(cohort, settings.patience, advance)
        history = model.fit(
            bags, epochs=settings.epochs, callbacks=[best], shuffle=False, verbose=0
        )
    return Fit(history.history, best.best_epoch)
