"""From a cohort to a grade bundle."""

import shutil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfpath.bundle.bundle import Bundle, load, seal
from tfpath.bundle.manifest import ENCODER_FILE, PREDICTIONS_FILE, EncoderId, Manifest
from tfpath.cohort.features import Bag
from tfpath.cohort.tables import Cell, write_table
from tfpath.convert.export import count_parameters, export_network, library_versions
from tfpath.files import atomic_folder
from tfpath.models import MIL_MODELS
from tfpath.stats.classification import score
from tfpath.tasks.embed import Encoder
from tfpath.tasks.grade.grader import Grader, probability_columns
from tfpath.train.cohort import METRIC_NAMES, Cohort
from tfpath.train.fit import fit_mil
from tfpath.train.report import write_grade_card, write_training_report
from tfpath.train.settings import GradeSettings


def train_grade_bundle(
    cohort: Cohort,
    settings: GradeSettings,
    path: Path,
    *,
    target: str,
    encoder: Encoder | None,
    data_notes: dict[str, Any],
) -> Bundle:
    """Fit, export, and score the exported model: the test patients are seen only then."""
    keras.utils.set_random_seed(settings.seed)
    options = {"feature_dim": cohort.feature_dim, "num_classes": len(cohort.classes)}
    fitted = MIL_MODELS[settings.arch](**options)
    fit = fit_mil(fitted, cohort, settings)
    # The copy has no optimiser, whose state would triple every file.
    model = MIL_MODELS[settings.arch](**options)
    model.set_weights(fitted.get_weights())

    origin = encoder.origin if encoder else cohort.origin
    manifest = Manifest(
        task="grade",
        arch=settings.arch,
        target=target,
        classes=cohort.classes,
        parameters=count_parameters(model),
        feature_dim=cohort.feature_dim,
        training=settings.model_dump()
        | {
            "learning_rate": settings.initial_learning_rate(cohort.feature_dim),
            "epochs_run": len(fit.history["loss"]),
            "best_epoch": fit.best_epoch,
        },
        data=cohort.summary() | data_notes,
        licence="The terms of its training data apply.",
        libraries=library_versions(),
    )
    if origin is not None:
        manifest.encoder = EncoderId(name=origin.encoder, hash=origin.encoder_hash)
        manifest.tile_size, manifest.mpp = origin.tile_size, origin.tile_mpp
    with atomic_folder(path) as folder:
        bag = cohort.parts["val"][0].features()[None]
        spec = tf.TensorSpec((1, None, cohort.feature_dim), tf.float32, name="features")
        export_network(model, model.explain, spec, [bag, bag[:, :1]], folder)
        if encoder is not None:
            shutil.copyfile(encoder.path, folder / ENCODER_FILE)
            manifest.cpu_batch_size = encoder.manifest.cpu_batch_size
            manifest.licence += f" Encoder: {encoder.manifest.licence}."
        manifest.metrics = _score(Bundle(folder, manifest), cohort, target)
        write_grade_card(folder / "README.md", manifest)
        write_training_report(folder / "report.html", manifest, fit)
        seal(folder, manifest)
    return load(path)


def _score(bundle: Bundle, cohort: Cohort, target: str) -> dict[str, dict[str, Any]]:
    grader, columns = Grader(bundle), probability_columns(target, cohort.classes)
    metrics = {}
    rows: list[dict[str, Cell]] = []
    for part, examples in cohort.parts.items():
        predicted = np.array(
            [grader.predict(Bag(e.features()), e.file).probabilities for e in examples], float
        )
        for example, shares in zip(examples, predicted, strict=True):
            rows.append(
                {"slide": example.slide, "patient": example.patient, "split": part}
                | {"label": example.label, "predicted": cohort.classes[shares.argmax()]}
                | dict(zip(columns, shares.round(6).tolist(), strict=True))
            )
        if examples and part in METRIC_NAMES:
            metrics[METRIC_NAMES[part]] = score(cohort.labels(part), predicted, cohort.classes)
    write_table(bundle.path / PREDICTIONS_FILE, rows, list(rows[0]))
    return metrics
