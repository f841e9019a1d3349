"""From annotated images to a nuclei bundle."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfpath import data
from tfpath.bundle.bundle import Bundle, load
from tfpath.bundle.checks import finish
from tfpath.bundle.manifest import CARD_FILE, PREDICTIONS_FILE, Manifest
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import class_order
from tfpath.cohort.tables import Cell, write_table
from tfpath.convert.export import count_parameters, library_versions
from tfpath.convert.nuclei import export_nuclei
from tfpath.errors import SlideError, UsageError
from tfpath.files import atomic_folder, cache_key, stamp
from tfpath.models import MaskRCNN
from tfpath.settings import DEFAULT_NUCLEI_ARCH, REPORT_FILE
from tfpath.slides.source import Rgb
from tfpath.slides.tiles import TileReader, Tiling
from tfpath.tasks.nuclei import Detector
from tfpath.tasks.nuclei.scoring import evaluate
from tfpath.tasks.nuclei.truth import Truth
from tfpath.tasks.nuclei.windows import plan_windows
from tfpath.tasks.seen import inherited_rows
from tfpath.train.checkpoints import Checkpoints
from tfpath.train.cohort import METRIC_NAMES, PARTS
from tfpath.train.devices import shareable
from tfpath.train.nuclei.fit import SCORE_THRESHOLDS, fit_nuclei, kept_epoch
from tfpath.train.nuclei.report import write_nuclei_card, write_nuclei_report
from tfpath.train.nuclei.settings import NucleiSettings
from tfpath.train.nuclei.start import starting_model
from tfpath.train.report import inherited_licence

UNNAMED_CLASS = "nucleus"
# By whether batch norm adapts, which steadies training; and a quarter of that from trained weights.
LEARNING_RATES = {True: 3e-3, False: 2e-4}
FINE_TUNING_SHARE = 0.25


@dataclass(frozen=True)
class NucleiCohort:
    """`rows` and `weights` are by slide name. `key` changes with any annotation."""

    truths: list[Truth]
    rows: dict[str, SlideLabel]
    weights: dict[str, float]
    key: str
    icc: bool

    def part(self, name: str) -> list[Truth]:
        return [truth for truth in self.truths if self.rows[truth.name].split == name]

    def summary(self, name: str) -> dict[str, Any]:
        truths = self.part(name)
        counts = Counter(own for truth in truths for own in truth.classes)
        return {
            "patients": len({self.rows[truth.name].patient for truth in truths}),
            "images": len(truths),
            "nuclei": counts.total(),
            "nuclei_per_class": {own: count for own, count in counts.items() if own},
        }


def train_nuclei_bundle(
    cohort: NucleiCohort, settings: NucleiSettings, init: Bundle | Path | None, path: Path
) -> Bundle:
    """Fit, export, and score the exported model: the test patients are seen only then."""
    keras.utils.set_random_seed(settings.seed)
    training = cohort.part("train")
    named = {own for truth in training for own in truth.classes if own}
    classes = sorted(named, key=class_order) or [UNNAMED_CLASS]
    earlier = init if isinstance(init, Bundle) else None
    arch = earlier.manifest.arch if earlier else settings.arch or DEFAULT_NUCLEI_ARCH
    fitted = starting_model(
        arch, settings, classes, init, settings.min_score or SCORE_THRESHOLDS[0]
    )
    preset = fitted.preset
    try:
        for truth in cohort.truths:
            truth.slide().downsample_to(preset.mpp)
    except SlideError as too_coarse:
        raise UsageError(f"{too_coarse} Or train a coarser model with --tile-mpp.") from None

    def crops(epoch: int) -> tf.data.Dataset:
        shared = {"crop_px", "scales", "stain_jitter", "max_blur_px"}
        return data.nuclei(
            training,
            classes=classes,
            tile_mpp=preset.mpp,
            batch_size=shareable(settings.batch_size),
            weights=[cohort.weights[truth.name] for truth in training],
            seed=int(np.random.default_rng([settings.seed, epoch]).integers(2**31)),
            **settings.model_dump(include=shared),
        )

    rate = LEARNING_RATES[preset.updates_norm] * (FINE_TUNING_SHARE if init else 1)
    rate = settings.learning_rate or rate
    start = init.key if isinstance(init, Bundle) else init and stamp(init)
    run_key = cache_key(cohort.key, settings.model_dump(exclude={"licence", "limits"}), start)
    work = Path(f"{path.absolute()}-checkpoints-{run_key[:8]}")
    checkpoints = Checkpoints(work, lambda history: kept_epoch(history, settings))
    fit_nuclei(fitted, crops, cohort.part("val"), classes, settings, rate, checkpoints)
    history, epoch = checkpoints.history, checkpoints.kept_epoch
    calibration = {"min_score": history[epoch - 1]["min_score"]}
    # The copy has no optimiser, whose state would triple every file.
    model = MaskRCNN(preset.changed(calibration), len(classes), name=fitted.name)
    model.load_weights(checkpoints.weights(epoch))

    manifest = Manifest(
        task="nuclei",
        arch=arch,
        classes=classes,
        parameters=count_parameters(model),
        tile_size=preset.window_px,
        margin_px=preset.margin_px,
        mpp=preset.mpp,
        icc=cohort.icc,
        calibration=calibration,
        training=settings.model_dump(exclude={"licence", "limits"})
        | {"learning_rate": rate, "kept_epoch": epoch, "fine_tuned": init is not None},
        data={name: cohort.summary(name) for name in PARTS},
        licence=inherited_licence(settings.licence, earlier),
        limits=settings.limits,
        libraries=library_versions(),
    )
    with atomic_folder(path) as folder:
        manifest.signatures = export_nuclei(
            model, [_first_window(cohort.part("val")[0], manifest)], folder
        )
        detector = Detector.of(Bundle(folder, manifest))
        evaluations = {
            title: evaluate(detector, truths)
            for name, title in METRIC_NAMES.items()
            if (truths := cohort.part(name))
        }
        manifest.metrics = {title: scored.metrics for title, scored in evaluations.items()}
        ajis = {row["slide"]: row["aji"] for of in evaluations.values() for row in of.per_image}
        rows: list[dict[str, Cell]] = [
            {"slide": name, "patient": row.patient, "split": row.split, "aji": ajis.get(name)}
            for name, row in cohort.rows.items()
        ]
        rows += inherited_rows(earlier, cohort.rows)
        write_table(folder / PREDICTIONS_FILE, rows, list(rows[0]))
        write_nuclei_card(folder / CARD_FILE, manifest)
        write_nuclei_report(folder / REPORT_FILE, manifest, evaluations, history)
        finish(folder, manifest)
    shutil.rmtree(work)
    return load(path)


def _first_window(truth: Truth, manifest: Manifest) -> Rgb:
    slide, tiling = truth.slide(), Tiling.of(manifest.tile_size or 0, manifest.mpp or 0)
    grid = plan_windows(slide, tiling, 0, None).grid
    return TileReader(slide, grid).read(grid.coords[:1]).images[0]
