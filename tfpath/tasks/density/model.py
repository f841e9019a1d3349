"""A trained model's density class, beside the measured one."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.report.content import Figure, Section
from tfpath.report.pictures import HEAT_OPACITY, blend, heat_colours, heat_legend
from tfpath.settings import SECTION_PX
from tfpath.slides.section import read_section
from tfpath.tasks.density.measurement import CLASSES, density_class, measured_percent
from tfpath.tasks.job import Job, Outcome, Task
from tfpath.tasks.seen import SEEN_NOTE, TrainingIds

PICTURE_FILE = "density-attention.png"
MEASURED_LABELS = "Its training labels were tfpath's own measurements, not pathologists' classes."


def class_cells(classes: list[str], probabilities: NDArray) -> dict[str, float]:
    shares = probabilities.astype(float).round(6).tolist()
    return {f"p_density_{name}": share for name, share in zip(classes, shares, strict=True)}


class DensityModelTask(Task):
    name = "density_model"

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.require("density").manifest
        self._network, self._seen = bundle.model(), TrainingIds(bundle)
        self.key, self.icc = bundle.key, self.manifest.icc

    def slide_key(self, job: Job) -> object:
        return self._seen.has(job.name, job.patient)

    def run(self, job: Job) -> Outcome:
        manifest, seen = self.manifest, self._seen.has(job.name, job.patient)
        image = read_section(job.slide, manifest.tile_size or SECTION_PX, job.workers)
        outputs = {name: of[0] for name, of in self._network(images=image[None]).items()}
        shares, measured = outputs["probabilities"], density_class(measured_percent(job.tissue))
        said = manifest.classes[shares.argmax()]
        is_comparable = {*manifest.classes} <= {*CLASSES}
        disagrees = is_comparable and abs(int(said) - measured) > 1
        section = Section(
            title="Density model",
            answer=f"Class {said} ({100 * shares.max():.0f} %){', needs review' * disagrees}",
            text=[
                f"{manifest.arch} on the whole picture. These are histological classes, not "
                "BI-RADS.",
                *([MEASURED_LABELS] if manifest.data.get("measured_labels") else []),
                *([SEEN_NOTE] if seen is True else []),
            ],
            bars={f"Class {name}": of for name, of in zip(manifest.classes, shares, strict=True)},
        )
        outcome = Outcome(section=section)
        outcome.values = {
            "model_density_class": said,
            **class_cells(manifest.classes, shares),
            "seen_in_training": seen,
            "needs_review": disagrees,
        }
        if disagrees:
            outcome.notes.append(
                f"Review its density: the model says class {said}, and the measurement {measured}."
            )
        if job.folder and "attention" in outputs:
            _draw(job, outputs["attention"], job.folder / PICTURE_FILE)
            method = "attention" if manifest.arch.startswith("vit") else "Grad-CAM"
            caption = f"Where the model looked, by {method}."
            legend = {"least to most": heat_legend()}
            section.figures.append(Figure(file=PICTURE_FILE, caption=caption, legend=legend))
            outcome.files.append(PICTURE_FILE)
        return outcome


def _draw(job: Job, attention: NDArray, path: Path) -> None:
    levels = cv2.normalize(attention, attention.copy(), 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    shape = job.picture.shape[:2]
    colours = heat_colours(np.asarray(cv2.resize(levels, shape[::-1]), np.uint8))
    job.save_overlay(path, blend(job.picture, colours, np.ones(shape, bool), HEAT_OPACITY))
