"""Fitting a classifier of pictures, with a checkpoint after every epoch."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.bundle import Manifest
from tfpath.data.section_dataset import Fetch, draw_pass, drawn_batches
from tfpath.errors import UsageError
from tfpath.progress import progress_bar, say
from tfpath.report.content import Figure, Section
from tfpath.report.plots import learning_curves
from tfpath.slides.source import Rgb
from tfpath.stats import calibration
from tfpath.stats.classification import score
from tfpath.train import devices
from tfpath.train.checkpoints import Checkpoints, History, reseed
from tfpath.train.report import data_tables
from tfpath.train.schedule import Schedule

USES = {"val": "used to choose the epoch", "test": "scored once"}
PANELS = {
    "Cross-entropy": {"loss": "training", "val_log_loss": "validation"},
    "Accuracy": {"accuracy": "training", "val_accuracy": "validation"},
}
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

    def summary(self, schedule: Schedule, init: object) -> dict[str, Any]:
        run = {"epochs_run": len(self.history), "kept_epoch": self.kept_epoch}
        return schedule._asdict() | run | {"fine_tuned": init is not None}


def fit_classifier(
    model: keras.Model, fetch: Fetch, labels: NDArray, val: Part, schedule: Schedule, folder: Path
) -> Fitted:
    """Leave `model` with its best epoch's weights. `folder` holds the checkpoints."""
    title, classes = folder.name, list(map(str, range(model.output_shape[-1])))
    count = schedule.passes * len(draw_pass(labels, schedule.balance, np.random.default_rng(0)))
    steps = -(-count // schedule.batch_size)
    for layer in model.layers:
        # Keras' 0.99 takes hundreds of steps, which a small cohort's epochs do not have.
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = min(layer.momentum, STALE_SHARE ** (1 / steps))
    with devices.on_devices():
        optimizer = keras.optimizers.Adam(schedule.learning_rate, epsilon=schedule.epsilon)
        model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
        model.optimizer.build(model.trainable_weights)
    saved = Checkpoints(folder, _lowest_loss)
    if done := len(saved.history):
        say(f"{title}: going on after epoch {done}.")
        model.load_weights(saved.weights(done))
    call = tf.function(functools.partial(model, training=False), reduce_retracing=True)

    def validate() -> NDArray:
        parts = np.array_split(val.images, -(-len(val.images) // schedule.batch_size))
        return np.concatenate([call(part) for part in parts])

    with progress_bar(title, schedule.epochs - done, "epochs") as advance:
        for epoch in range(done, schedule.epochs):
            if epoch >= saved.kept_epoch + schedule.patience:
                break
            optimizer.learning_rate = schedule.learning_rate * schedule.decay**epoch
            reseed(model, schedule.seed, epoch)
            batches = drawn_batches(
                fetch,
                labels,
                batch_size=devices.shareable(schedule.batch_size),
                passes=schedule.passes,
                balance=schedule.balance,
                seed=int(np.random.default_rng([schedule.seed, epoch]).integers(2**31)),
            )
            logs = model.fit(devices.evenly(batches), shuffle=False, verbose=0).history
            if not np.isfinite(shares := validate()).all():
                raise UsageError(
                    f"Training diverged. Set a learning_rate below {schedule.learning_rate:g}."
                )
            scores = score(val.labels, shares, classes)
            row = {f"val_{key}": scores[key] for key in ("log_loss", "accuracy", "f1")}
            saved.add(model, {key: values[0] for key, values in logs.items()} | row)
            advance(1)
    model.load_weights(saved.weights(saved.kept_epoch))
    return Fitted(saved.history, saved.kept_epoch, validate())


def calibrate(output: keras.layers.Dense, fitted: Fitted, val: Part) -> float:
    """Divide the logits by a temperature, inside the output layer, and return it."""
    if len(val.labels) < calibration.MIN_PATIENTS:
        return 1.0
    logs = np.log(fitted.validation + calibration.LEAST_PROBABILITY)
    temperature = calibration.fit_temperature(logs, val.labels)
    for weight in output.weights:
        weight.assign(weight / temperature)
    return temperature


def training_section(manifest: Manifest, fitted: Fitted) -> Section:
    curves = {name: [row[name] for row in fitted.history] for name in fitted.history[0]}
    figure = Figure(
        file=learning_curves(curves, PANELS, fitted.kept_epoch),
        caption=f"Epoch {fitted.kept_epoch} had the lowest validation loss, and was kept.",
    )
    return Section(title="Training", tables=data_tables(manifest), figures=[figure])


def _lowest_loss(history: History) -> int:
    return 1 + int(np.argmin([row["val_log_loss"] for row in history]))
