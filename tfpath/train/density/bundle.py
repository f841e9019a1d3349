"""From labelled sections to a density bundle."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfpath.bundle.bundle import Bundle, load
from tfpath.bundle.checks import finish
from tfpath.bundle.manifest import CARD_FILE, PREDICTIONS_FILE, Manifest
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import class_order
from tfpath.cohort.tables import Cell, write_table
from tfpath.convert.export import count_parameters, library_versions
from tfpath.convert.pictures import export_pictures
from tfpath.files import atomic_folder, cache_key
from tfpath.models.density import HEADS, build_density, explainer, output_layer
from tfpath.models.loading import load_keras
from tfpath.progress import say
from tfpath.settings import REPORT_FILE, SECTION_PX
from tfpath.slides.source import Rgb
from tfpath.stats.classification import score
from tfpath.tasks.density.model import class_cells
from tfpath.tasks.density.scoring import classify, score_sections
from tfpath.tasks.seen import inherited_rows
from tfpath.train.classifier import USES, Fitted, Part, calibrate, training_section
from tfpath.train.cohort import METRIC_NAMES, PARTS
from tfpath.train.density.fit import Fitter
from tfpath.train.density.report import write_density_card, write_density_report
from tfpath.train.density.settings import DensitySettings
from tfpath.train.devices import on_devices
from tfpath.train.report import COMPARISON_FILE, inherited_licence


@dataclass(frozen=True)
class Sections:
    """By slide name. Every row states its split, and `key` changes with any image."""

    images: dict[str, Rgb]
    rows: dict[str, SlideLabel]
    key: str
    notes: dict[str, Any]
    icc: bool

    @property
    def classes(self) -> list[str]:
        return sorted({str(row.label) for row in self.rows.values()}, key=class_order)

    def names(self, split: str) -> list[str]:
        return sorted(name for name, row in self.rows.items() if row.split == split)

    def part(self, split: str) -> Part:
        names, classes = self.names(split), self.classes
        labels = [classes.index(str(self.rows[name].label)) for name in names]
        return Part(np.stack([self.images[name] for name in names]), np.array(labels))

    def summary(self, split: str) -> dict[str, Any]:
        rows = [self.rows[name] for name in self.names(split)]
        counts = Counter(row.label for row in rows)
        return {
            "slides": len(rows),
            "patients": len({row.patient for row in rows}),
            "slides_per_class": {name: counts[name] for name in self.classes},
        }


def train_density_bundle(
    sections: Sections,
    archs: list[str],
    settings: DensitySettings,
    init: Bundle | None,
    path: Path,
    workers: int,
) -> Bundle:
    """Fit each of `archs`, and export the best. The test patients are seen only after that."""
    key = cache_key(sections.key, sections.rows, archs, settings, init and init.key)
    work, classes = Path(f"{path.absolute()}-checkpoints-{key[:8]}"), sections.classes
    val = sections.part("val")
    fitter = Fitter(sections.part("train"), val, archs, settings, work, workers)
    results = []
    for arch in archs:
        keras.utils.set_random_seed(settings.seed)
        fitted = fitter.fit(trained := _starting_model(arch, classes, init))
        say(f"{arch}: validation F1 {fitted.scores['val_f1']:.3f} at epoch {fitted.kept_epoch}.")
        results.append((arch, fitted, trained.get_weights()))
    results.sort(key=lambda of: (-of[1].scores["val_f1"], of[1].scores["val_log_loss"]))
    arch, fitted, weights = results[0]
    # The copy has no optimiser, whose state would swell every file.
    model = build_density(arch, num_classes=len(classes), pretrained=False)
    model.set_weights(weights)
    licence = settings.licence + (" Its base is timm's, under Apache-2.0." if arch in HEADS else "")
    manifest = Manifest(
        task="density",
        arch=arch,
        target="density",
        classes=classes,
        parameters=count_parameters(model),
        tile_size=SECTION_PX,
        icc=sections.icc,
        calibration={"temperature": calibrate(output_layer(model), fitted, val)},
        training=settings.model_dump(exclude={"licence"})
        | fitted.summary(settings.schedule(arch), init),
        data={split: sections.summary(split) for split in PARTS} | sections.notes,
        licence=inherited_licence(licence, init),
        libraries=library_versions(),
    )
    with atomic_folder(path) as folder:
        export_pictures(model, explainer(model), val.images[:2], manifest, folder)
        shares = classify(Bundle(folder, manifest), sections.images, workers)
        scored = {
            title: score_sections(
                classes,
                [sections.rows[name] for name in names],
                [shares[name] for name in names],
                title.capitalize(),
                USES[split],
            )
            for split, title in METRIC_NAMES.items()
            if (names := sections.names(split))
        }
        manifest.metrics = {title: of.metrics for title, of in scored.items()}
        _write_predictions(folder / PREDICTIONS_FILE, sections, shares, init)
        if len(results) > 1:
            compared = [_compared(name, of, val, classes, name == arch) for name, of, _ in results]
            manifest.training["comparison"] = compared
            write_table(folder / COMPARISON_FILE, compared, list(compared[0]))
        write_density_card(folder / CARD_FILE, manifest)
        shown = [of.section for of in reversed(scored.values())]
        write_density_report(
            folder / REPORT_FILE, manifest, [*shown, training_section(manifest, fitted)]
        )
        finish(folder, manifest)
    del fitter  # Windows cannot remove the features' file while it is mapped.
    shutil.rmtree(work)
    return load(path)


def _starting_model(arch: str, classes: list[str], init: Bundle | None) -> keras.Model:
    with on_devices():
        model = build_density(arch, num_classes=len(classes), pretrained=init is None)
    if init is not None:
        earlier = load_keras(init)
        weights = earlier.get_weights()
        if init.manifest.classes != classes:  # The output layer's two weights come last.
            weights[-2:] = output_layer(model).get_weights()
        model.set_weights(weights)
    return model


def _write_predictions(
    path: Path, sections: Sections, shares: dict[str, np.ndarray], init: Bundle | None
) -> None:
    classes = sections.classes
    table: list[dict[str, Cell]] = [
        {
            "slide": name,
            "patient": row.patient,
            "split": row.split,
            "label": row.label,
            "predicted": classes[shares[name].argmax()],
            **class_cells(classes, shares[name]),
        }
        for name, row in sections.rows.items()
    ]
    table += inherited_rows(init, sections.rows)
    write_table(path, table, list(table[0]))


def _compared(
    arch: str, fitted: Fitted, val: Part, classes: list[str], chosen: bool
) -> dict[str, Cell]:
    scores = score(val.labels, fitted.validation, classes)
    row: dict[str, Cell] = {"arch": arch, "chosen": chosen}
    row |= {f"val_{key}": scores[key] for key in ("auc", "f1", "accuracy", "weighted_kappa")}
    return row | {"epoch": fitted.kept_epoch}
