"""Fitting one density network, with a checkpoint after every epoch."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.data.section_dataset import VIEWS, Fetch, draw_pass, drawn_batches, views_of
from tfpath.errors import UsageError
from tfpath.models.density import HEADS
from tfpath.models.density.mobilenet import BASE_NAME, HEAD_NAME, unfreeze
from tfpath.progress import progress_bar, say
from tfpath.slides.source import Rgb
from tfpath.stats.classification import score
from tfpath.train.checkpoints import Checkpoints, History
from tfpath.train.density.features import FrozenBase
from tfpath.train.density.settings import DensitySettings, Schedule

# The share of batch norm's running statistics that may be older than one epoch.
STALE_SHARE = 0.05


class Part(NamedTuple):
    images: Rgb
    labels: NDArray


class Fitted(NamedTuple):
    """`validation` has the probabilities of the epoch that was kept."""

    history: History
    kept_epoch: int
    validation: NDArray

    @property
    def scores(self) -> dict[str, float]:
        return self.history[self.kept_epoch - 1]


@dataclass
class Fitter:
    """Fits any of `archs` to the same sections. The heads share one run of their base."""

    train: Part
    val: Part
    classes: list[str]
    archs: list[str]
    settings: DensitySettings
    folder: Path
    workers: int
    _features: tuple[NDArray, NDArray] | None = None

    def fit(self, model: keras.Model) -> Fitted:
        """Leave `model` with the weights of its best epoch."""
        arch, settings = model.name, self.settings
        schedule = settings.schedule(arch)
        if arch not in HEADS:
            fetch = views_of(self.train.images, disturb=True)
            return self.fit_layers(model, fetch, self.val.images, schedule, arch)
        train, val = self._base_features(model.get_layer(BASE_NAME))
        if not HEADS[arch].filters:
            train, val = (of.mean((2, 3), np.float32, keepdims=True) for of in (train, val))
        frozen = self.fit_layers(
            model.get_layer(HEAD_NAME),
            lambda indices, views, _: train[indices, views].astype(np.float32),
            val[:, 0].astype(np.float32),
            schedule,
            arch,
        )
        if not settings.unfreeze:
            return frozen
        weights, fetch = model.get_weights(), views_of(self.train.images, disturb=False)
        unfreeze(model)
        schedule = schedule._replace(learning_rate=settings.base_learning_rate)
        tuned = self.fit_layers(model, fetch, self.val.images, schedule, f"{arch} unfrozen")
        history = frozen.history + tuned.history
        if tuned.scores["val_log_loss"] < frozen.scores["val_log_loss"]:
            return Fitted(history, len(frozen.history) + tuned.kept_epoch, tuned.validation)
        say(f"{arch}: fine-tuning did not lower the validation loss, so the base stays as it was.")
        model.set_weights(weights)
        return frozen._replace(history=history)

    def fit_layers(
        self, model: keras.Model, fetch: Fetch, val: NDArray, schedule: Schedule, title: str
    ) -> Fitted:
        """Fit a whole model or its head, on whatever inputs `fetch` and `val` give."""
        settings, labels = self.settings, self.train.labels
        count = settings.passes * len(draw_pass(labels, settings.balance, np.random.default_rng(0)))
        steps = -(-count // schedule.batch_size)
        for layer in model.layers:
            # Keras' 0.99 takes hundreds of steps, which a small cohort's epochs do not have.
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = min(layer.momentum, STALE_SHARE ** (1 / steps))
        optimizer = keras.optimizers.Adam(schedule.learning_rate, epsilon=schedule.epsilon)
        model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
        optimizer.build(model.trainable_weights)
        saved = Checkpoints(self.folder / title, _lowest_loss)
        if done := len(saved.history):
            say(f"{title}: going on after epoch {done}.")
            model.load_weights(saved.weights(done))
        call = tf.function(functools.partial(model, training=False), reduce_retracing=True)

        def validate() -> NDArray:
            parts = np.array_split(val, -(-len(val) // schedule.batch_size))
            return np.concatenate([call(part) for part in parts])

        with progress_bar(title, schedule.epochs - done, "epochs") as advance:
            for epoch in range(done, schedule.epochs):
                if epoch >= saved.kept_epoch + schedule.patience:
                    break
                optimizer.learning_rate = schedule.learning_rate * schedule.decay**epoch
                batches = drawn_batches(
                    fetch,
                    labels,
                    batch_size=schedule.batch_size,
                    passes=settings.passes,
                    balance=settings.balance,
                    seed=int(np.random.default_rng([settings.seed, epoch]).integers(2**31)),
                )
                logs = model.fit(batches, shuffle=False, verbose=0).history
                if not np.isfinite(shares := validate()).all():
                    raise UsageError(
                        f"Training diverged. Set a learning_rate below {schedule.learning_rate:g}."
                    )
                scores = score(self.val.labels, shares, self.classes)
                row = {f"val_{key}": scores[key] for key in ("log_loss", "accuracy", "f1")}
                saved.add(model, {key: values[0] for key, values in logs.items()} | row)
                advance(1)
        model.load_weights(saved.weights(saved.kept_epoch))
        return Fitted(saved.history, saved.kept_epoch, validate())

    def _base_features(self, base: keras.Model) -> tuple[NDArray, NDArray]:
        if self._features is None:
            whole = any(HEADS[arch].filters for arch in self.archs if arch in HEADS)
            frozen = FrozenBase(base, whole, self.folder, self.workers)
            self._features = (
                frozen.features(self.train.images, VIEWS),
                frozen.features(self.val.images, 1),
            )
        return self._features


def _lowest_loss(history: History) -> int:
    return 1 + int(np.argmin([row["val_log_loss"] for row in history]))
