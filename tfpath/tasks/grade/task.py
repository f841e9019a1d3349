"""Grading one slide or feature file."""

from tfpath.bundle import Bundle
from tfpath.cohort.features import Bag, BagFile
from tfpath.errors import SlideError
from tfpath.report.content import Grid, Section, counted
from tfpath.settings import COMPONENT_SCORES
from tfpath.stats.calibration import COVERAGE
from tfpath.tasks.embed import Encoder
from tfpath.tasks.grade.columns import answer_cells, component_cells, suffix_of
from tfpath.tasks.grade.explanation import explain
from tfpath.tasks.grade.grader import Grader, Prediction
from tfpath.tasks.job import Job, Outcome, Task
from tfpath.tasks.seen import SEEN_NOTE, TrainingIds


class GradeTask(Task):
    """Without an `encoder`, it takes feature files only."""

    def __init__(self, bundle: Bundle, encoder: Encoder | None) -> None:
        self._bundle, self._encoder = bundle, encoder
        self._grader = Grader(bundle)
        self._seen = TrainingIds(bundle)
        self.manifest = bundle.manifest
        self.target = str(bundle.manifest.target)
        self.name = f"grade{suffix_of(self.target)}"
        self.key, self.icc = bundle.key, bundle.manifest.icc

    def slide_key(self, job: Job) -> object:
        return self._seen.has(job.name, job.patient)

    def run(self, job: Job) -> Outcome:
        bag, notes = self._features(job)
        prediction = self._grader.predict(bag, job.source)
        manifest, seen = self.manifest, self._seen.has(job.name, job.patient)
        if prediction.doubts:
            notes.append(f"Review its {self.target}: {', and '.join(prediction.doubts)}.")
        outcome = Outcome(notes=notes)
        outcome.values = {
            "tiles": len(bag.features),
            **answer_cells(
                self.target, manifest.classes, prediction.probabilities, prediction.plausible
            ),
            **component_cells(manifest.components, prediction.components),
            "seen_in_training": seen,
            "needs_review": bool(prediction.doubts),
        }
        outcome.section = section = self._section(prediction, len(bag.features), seen)
        if job.folder and prediction.attention is not None:
            stem = job.folder / f"attention{suffix_of(self.target)}"
            outcome.files = explain(job, bag, prediction.attention, stem, section)
        return outcome

    def _features(self, job: Job) -> tuple[Bag, list[str]]:
        if isinstance(job.source, BagFile):
            return job.source.read(), []
        if self._encoder is not None:
            return self._encoder.embed(job)
        remedy = (
            f"It was trained on {origin}: pass that encoder as --encoder."
            if (origin := self.manifest.origin)
            else "Give it feature files made as its training files were, or train it again with "
            "--encoder and --tile-mpp to declare how they were made."
        )
        raise SlideError(
            f"{job.path}: the model {self._bundle.path} holds no encoder, so it cannot read "
            f"slides. {remedy}"
        )

    def _section(self, prediction: Prediction, tiles: int, seen: bool | str) -> Section:
        manifest, shares = self.manifest, prediction.probabilities.tolist()
        title = self.target.replace("_", " ").capitalize()
        answer = f"{manifest.classes[shares.index(max(shares))]} ({100 * max(shares):.0f} %)"
        components = Grid(
            caption="Nottingham's components, each predicted by itself",
            header=["Component", *(f"Score {score}" for score in COMPONENT_SCORES)],
            rows=[
                [name, *(f"{100 * share:.0f} %" for share in row)]
                for name, row in zip(manifest.components, prediction.components, strict=True)
            ],
        )
        return Section(
            title=title,
            answer=answer + (", needs review" if prediction.doubts else ""),
            text=self._description(prediction, tiles, seen),
            bars={f"{title} {name}": of for name, of in zip(manifest.classes, shares, strict=True)},
            tables=[components] if components.rows else [],
        )

    def _description(self, prediction: Prediction, tiles: int, seen: bool | str) -> list[str]:
        manifest = self.manifest
        kept = [name for name, of in zip(manifest.classes, prediction.plausible, strict=True) if of]
        text = [
            f"Plausible: {' or '.join(kept)}. For patients like those it was trained on, this list "
            f"holds the true class {100 * COVERAGE:.0f} % of the time."
            if (manifest.calibration or {}).get("plausible_floor")
            else "The model was not calibrated on enough patients to rule out any class.",
            f"{manifest.arch.upper()} on {counted(tiles, 'tile')}.",
        ]
        if (auc := manifest.metrics.get("test", {}).get("auc")) is not None:
            kind = "synthetic test set" if manifest.data.get("synthetic") else "test patients"
            text[-1] += f" Its AUC was {auc:.3f} on its own {kind}."
        if seen is True:
            text.append(SEEN_NOTE)
        return text
