"""Grading one slide or feature file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import ENCODER_FILE
from tfpath.cohort.features import Bag, BagFile
from tfpath.errors import SlideError
from tfpath.files import cache_key
from tfpath.report.content import Figure, Section
from tfpath.report.pictures import heat_legend, save_picture
from tfpath.slides.tiles import Tiling
from tfpath.tasks.embed import Encoder
from tfpath.tasks.grade import heatmap
from tfpath.tasks.grade.grader import Grader, probability_columns
from tfpath.tasks.job import Job, Outcome, Task
from tfpath.tasks.seen import TrainingIds


class GradeTask(Task):
    uses_patient = True

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._grader = Grader(bundle)
        self._encoder = None
        if (origin := self._grader.origin) and ENCODER_FILE in bundle.manifest.sha256:
            self._encoder = Encoder(
                bundle, Tiling.of(origin.tile_size, origin.tile_mpp), ENCODER_FILE
            )
        self._seen = TrainingIds(bundle)
        self.target = str(bundle.manifest.target)
        # The columns and files of any target but grade carry its name.
        self._suffix = "" if self.target == "grade" else f"_{self.target}"
        self.name = f"grade{self._suffix}"
        self.key = cache_key(bundle.key, self._seen.known)

    def run(self, job: Job) -> Outcome:
        bag, notes = self._features(job)
        probabilities, attention = self._grader.predict(bag, job.source)
        classes = self._bundle.manifest.classes
        answer, seen = classes[probabilities.argmax()], self._seen.has(job.name, job.patient)
        shares = probabilities.astype(float).round(6).tolist()
        outcome = Outcome(notes=notes)
        outcome.values = {
            "tiles": len(bag.features),
            self.target: answer,
            **dict(zip(probability_columns(self.target, classes), shares, strict=True)),
            f"seen_in_training{self._suffix}": seen,
        }
        title = self.target.replace("_", " ").capitalize()
        outcome.section = Section(
            title=title,
            answer=f"{answer} ({max(shares):.0%})".replace("%", " %"),
            text=self._description(len(bag.features), seen),
            bars={f"{title} {name}": share for name, share in zip(classes, shares, strict=True)},
        )
        if job.folder and self._draw(
            job, bag, attention, job.folder / (file := f"attention{self._suffix}.png")
        ):
            outcome.files = [file]
            legend = {"least to most attended, by rank": heat_legend()}
            outcome.section.figures = [
                Figure(file=file, caption="Where the model looked.", legend=legend)
            ]
        return outcome

    def _features(self, job: Job) -> tuple[Bag, list[str]]:
        if isinstance(job.source, BagFile):
            return job.source.read(), []
        if self._encoder is None:
            raise SlideError(
                f"{job.path}: the model {self._bundle.path} holds no encoder, so it cannot read "
                "slides. Give it feature files made as its training files were, or train it again "
                "with --encoder and --tile-mpp to declare how they were made."
            )
        return self._encoder.embed(job)

    def _description(self, tiles: int, seen: bool | str) -> list[str]:
        manifest = self._bundle.manifest
        auc = manifest.metrics.get("test", {}).get("auc")
        text = f"{manifest.arch.upper()} on {tiles:,} tiles. "
        if auc is not None:
            kind = "synthetic test set" if manifest.data.get("synthetic") else "test patients"
            text += f"Its AUC was {auc:.3f} on its own {kind}. "
        warning = (
            "The model was trained on this slide or patient, so this answer is not a fair test."
        )
        return [
            text + "The probabilities are not calibrated.",
            *([warning] if seen is True else []),
        ]

    def _draw(self, job: Job, bag: Bag, attention: NDArray, path: Path) -> bool:
        coords = bag.coords
        if coords is None or coords.shape != (len(attention), 2) or not np.isfinite(coords).all():
            return False
        if isinstance(job.source, BagFile) or bag.tile_sides_px is None:
            save_picture(path, heatmap.on_blank(coords, bag.tile_sides_px, attention))
        else:
            slide_px = job.slide.width_px, job.slide.height_px
            job.save_overlay(
                path,
                heatmap.over_slide(job.picture, slide_px, coords, bag.tile_sides_px, attention),
            )
        return True
