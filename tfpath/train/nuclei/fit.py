"""Fitting Mask R-CNN, with a checkpoint after every epoch."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfpath.errors import UsageError
from tfpath.models import MaskRCNN
from tfpath.progress import progress_bar, say
from tfpath.slides.tiles import Tiling
from tfpath.stats.segmentation import Overlaps, aggregated_jaccard
from tfpath.tasks.nuclei import Detector
from tfpath.tasks.nuclei.scoring import detect
from tfpath.tasks.nuclei.truth import Truth
from tfpath.train import devices
from tfpath.train.checkpoints import Checkpoints, History, reseed
from tfpath.train.nuclei.settings import NucleiSettings

SCORE_THRESHOLDS = tuple(np.arange(30, 90, 5) / 100)
WARM_UP_SHARE = 0.03
MAX_GRADIENT_NORM = 5.0


def _steps_per_execution() -> int:
    """With one, Keras traces the step again when the number of nuclei first changes. With more,
    it fails on several devices.
    """
    return 2 if devices.strategy().num_replicas_in_sync == 1 else 1


def kept_epoch(history: History, settings: NucleiSettings) -> int:
    if settings.keep == "last":
        return len(history)
    # AJI is blind to classes, which in fine-tuning may be all that there is to learn.
    merits = [row["val_aji"] + row["val_class_accuracy"] for row in history]
    return 1 + max(range(len(history)), key=lambda epoch: (merits[epoch], epoch))


def fit_nuclei(
    model: MaskRCNN,
    crops: Callable[[int], tf.data.Dataset],
    validation: Sequence[Truth],
    classes: list[str],
    settings: NucleiSettings,
    learning_rate: float,
    checkpoints: Checkpoints,
) -> None:
    """Go on from the last checkpoint, if there is one. `crops` gives an epoch's data."""
    preset, done = model.preset, len(checkpoints.history)
    tiling = Tiling.of(preset.window_px, preset.mpp)
    detector = Detector(
        tf.function(lambda images: model(images)), tiling, preset.margin_px, classes
    )
    if done:
        say(f"Going on after epoch {done}.")
        _compile(model, settings, learning_rate, done - 1)
        model.load_weights(checkpoints.weights(done))
    steps = settings.steps_per_epoch
    with progress_bar("Training", (settings.epochs - done) * steps, "steps") as advance:
        bar = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: advance(_steps_per_execution())
        )
        for epoch in range(done, settings.epochs):
            if epoch in (0, settings.head_epochs):
                _compile(model, settings, learning_rate, epoch)
            reseed(model, settings.seed, epoch)
            fitted = model.fit(crops(epoch).take(steps), shuffle=False, callbacks=[bar], verbose=0)
            if not np.isfinite(loss := fitted.history["loss"][0]):
                raise UsageError(f"Training diverged. Set a learning_rate below {learning_rate:g}.")
            scores = {"loss": loss} | _validate(detector, validation, settings)
            checkpoints.add(model, scores)
            say(f"Epoch {epoch + 1}: loss {loss:.3f}, validation AJI {scores['val_aji']:.3f}")


@devices.on_devices()
def _compile(model: MaskRCNN, settings: NucleiSettings, learning_rate: float, epoch: int) -> None:
    """Set up the phase that an epoch is in: the heads alone, or every layer."""
    model.backbone.trainable = epoch >= settings.head_epochs
    if settings.optimizer == "sgd":
        optimizer = keras.optimizers.SGD(learning_rate, 0.9, global_clipnorm=MAX_GRADIENT_NORM)
    else:
        later = settings.epochs - settings.head_epochs
        epochs = later if model.backbone.trainable else settings.head_epochs
        steps = epochs * settings.steps_per_epoch
        warm_up = max(round(WARM_UP_SHARE * steps), 1)
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0, max(steps - warm_up, 1), warmup_target=learning_rate, warmup_steps=warm_up
        )
        optimizer = keras.optimizers.AdamW(
            schedule, settings.weight_decay, beta_2=0.99, global_clipnorm=MAX_GRADIENT_NORM
        )
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    model.compile(optimizer, steps_per_execution=_steps_per_execution())
    model.optimizer.build(model.trainable_weights)


def _validate(
    detector: Detector, truths: Sequence[Truth], settings: NucleiSettings
) -> dict[str, float]:
    """Return the best mean AJI that a score threshold gives, and how often classes are right."""
    thresholds = [settings.min_score] if settings.min_score else SCORE_THRESHOLDS
    ajis, verdicts = [], []
    for truth in truths:
        found, labels = detect(detector, truth, workers=1)
        # Overlaps went to the higher score, so dropping the lower ones uncovers nothing.
        scores = np.append(0, found.scores)[labels]
        shown = (labels * (scores >= threshold) for threshold in thresholds)
        ajis.append([aggregated_jaccard(Overlaps.of(truth.instances, kept)) for kept in shown])
        overlaps = Overlaps.of(truth.instances, labels)
        for pair in overlaps.matches(0.5):
            if own := truth.classes[overlaps.true_labels[pair] - 1]:
                verdicts.append(
                    own == detector.classes[found.classes[overlaps.found_labels[pair] - 1]]
                )
    means = np.nan_to_num(ajis, nan=1).mean(axis=0)  # Nothing found where there is nothing.
    return {
        "val_aji": float(means.max()),
        "min_score": float(thresholds[means.argmax()]),
        "val_class_accuracy": sum(verdicts) / max(len(verdicts), 1),
    }
