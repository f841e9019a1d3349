"""The probability of high grade, from a slide's spatial features and its patient's values."""

from collections.abc import Mapping

import numpy as np

from tfpath.bundle import Bundle
from tfpath.cohort.feature_table import MADE_WITH
from tfpath.errors import SlideError, UsageError
from tfpath.files import cache_key
from tfpath.progress import listing
from tfpath.report.content import Section, counted
from tfpath.stats.cell_graphs import ALL_FEATURES, DENSITY_NEIGHBOURS
from tfpath.tasks.job import Job, Outcome, Task
from tfpath.tasks.seen import SEEN_NOTE, TrainingIds
from tfpath.tasks.spatial.ensemble import HighGradeModel
from tfpath.tasks.spatial.task import SpatialTask


class HighGradeTask(Task):
    """Follows `spatial`. `clinical` has each slide's values, by column."""

    def __init__(self, bundle: Bundle, spatial: SpatialTask) -> None:
        self.model, self._seen = HighGradeModel(bundle), TrainingIds(bundle)
        self.clinical: Mapping[str, Mapping[str, float]] = {}
        self.name = str(bundle.manifest.target)
        self.key = cache_key(bundle.key, spatial.key)
        if foreign := [name for name in self.model.features if name not in ALL_FEATURES]:
            raise UsageError(
                f"{bundle.path}: takes features that tfpath does not make ({listing(foreign, 2)}). "
                "Run it on a table of them, with `tfpath evaluate`."
            )

    def slide_key(self, job: Job) -> object:
        return self.clinical.get(job.name), self._seen.has(job.name, job.patient)

    def run(self, job: Job) -> Outcome:
        model, rows = self.model, self._sections(job)
        values, seen = self.clinical.get(job.name, {}), self._seen.has(job.name, job.patient)
        if missing := [name for name in model.clinical if name not in values]:
            raise SlideError(f"has no value for {', '.join(missing)}. Give each in --labels.")
        weights = np.array([row["tbr"] for row in rows])
        features = np.array([[row[name] for name in model.features] for row in rows])
        clinical = np.array([[values[name] for name in model.clinical]])
        (share,) = model.patients(features, weights, np.zeros(len(rows), int), clinical).tolist()
        text = f"From {counted(len(rows), 'section')}, weighted by tumour-bed ratio"
        if model.clinical:
            stated = ", ".join(f"{name} {values[name]:g}" for name in model.clinical)
            text += f", which count for {100 * model.spatial_weight:.0f} %, and from {stated}"
        title = self.name.replace("_", " ").capitalize()
        return Outcome(
            values={f"p_{self.name}": round(share, 6), "seen_in_training": seen},
            facts={"weight": float(weights.sum())},
            section=Section(
                title=title,
                answer=f"{100 * share:.0f} %",
                text=[f"{text}.", *([SEEN_NOTE] if seen is True else [])],
                bars={title: share},
            ),
        )

    def _sections(self, job: Job) -> list[dict]:
        if (outcome := job.outcomes.get(SpatialTask.name)) is None:
            raise SlideError("needs the spatial features, which could not be made.")
        ours, theirs = outcome.facts[MADE_WITH], self.model.manifest.stated_origins.get("spatial")
        if ours != theirs:
            raise SlideError(
                f"these features were made with '{ours}', but the model's with "
                f"'{theirs or 'no record'}'. Give the same --model bundles and --malignant, or "
                f"train on a spatial.csv that keeps its {MADE_WITH} column."
            )
        rows = outcome.facts["sections"]
        if not any(row["tbr"] for row in rows):
            raise SlideError("no tumour bed was found, so there is no probability.")
        if usable := [row for row in rows if row["tbr"] and row["density_min"] is not None]:
            return usable
        raise SlideError(f"no section has the {DENSITY_NEIGHBOURS} nuclei that its features need.")
