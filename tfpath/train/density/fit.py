"""Fitting the density networks."""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from numpy.typing import NDArray

from tfpath.data.section_dataset import VIEWS, Fetch, views_of
from tfpath.models.density import HEADS, build_density
from tfpath.models.density.mobilenet import BASE_NAME, HEAD_NAME, unfreeze
from tfpath.progress import say
from tfpath.train.classifier import Fitted, Part, fit_classifier
from tfpath.train.density.features import FrozenBase
from tfpath.train.density.settings import DensitySettings
from tfpath.train.schedule import Schedule


@dataclass
class Fitter:
    """Fits any of `archs` to the same sections. The heads share one run of their base."""

    train: Part
    val: Part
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
            return self._fit_layers(model, fetch, self.val.images, schedule, arch)
        train, val = self._base_features(model.get_layer(BASE_NAME))
        if not HEADS[arch].filters:
            train, val = (of.mean((2, 3), np.float32, keepdims=True) for of in (train, val))
        frozen = self._fit_layers(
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
        tuned = self._fit_layers(model, fetch, self.val.images, schedule, f"{arch} unfrozen")
        history = frozen.history + tuned.history
        if tuned.scores["val_log_loss"] < frozen.scores["val_log_loss"]:
            return Fitted(history, len(frozen.history) + tuned.kept_epoch, tuned.validation)
        say(f"{arch}: fine-tuning did not lower the validation loss, so the base stays as it was.")
        model.set_weights(weights)
        return frozen._replace(history=history)

    def _fit_layers(
        self, model: keras.Model, fetch: Fetch, val: NDArray, schedule: Schedule, title: str
    ) -> Fitted:
        validation = Part(val, self.val.labels)
        return fit_classifier(
            model, fetch, self.train.labels, validation, schedule, self.folder / title
        )

    def _base_features(self, base: keras.Model) -> tuple[NDArray, NDArray]:
        if self._features is None:
            whole = any(HEADS[arch].filters for arch in self.archs if arch in HEADS)
            plain = build_density(next(iter(HEADS)), pretrained=False).get_layer(BASE_NAME)
            plain.set_weights(base.get_weights())  # TFLite takes float32 weights on one device.
            frozen = FrozenBase(plain, whole, self.folder, self.workers)
            self._features = (
                frozen.features(self.train.images, VIEWS),
                frozen.features(self.val.images, 1),
            )
        return self._features
