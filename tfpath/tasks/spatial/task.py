"""One slide's spatial features, section by section."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tfpath.cohort.centroids import CentroidFile, Centroids
from tfpath.cohort.feature_table import MADE_WITH
from tfpath.cohort.names import comparable, names_tumor
from tfpath.cohort.tables import Cell, write_table
from tfpath.errors import SlideError
from tfpath.files import cache_key
from tfpath.report.content import Grid, Section
from tfpath.settings import NUCLEI_FILE, RECORD_NAME
from tfpath.stats.cell_graphs import ALL_FEATURES, PAPER_FEATURES, spatial_features
from tfpath.tasks.job import MAX_LISTED_SECTIONS, Job, Outcome, Task
from tfpath.tasks.nuclei import NucleiTask
from tfpath.tasks.spatial.pictures import draw_graphs

TABLE_FILE = "spatial.csv"
SHOWN = {"tbr": "Weight", "nuclei_count": "Nuclei", "voronoi_area_disorder": "Voronoi disorder"}


def table_rows(slide: str, facts: dict[str, Any]) -> list[dict[str, Cell]]:
    """Return a slide's rows of `spatial.csv`, from its task's facts."""
    columns = "section", "tbr", *(ALL_FEATURES if facts["all"] else PAPER_FEATURES)
    return [
        {"slide": slide, **{name: row[name] for name in columns}, MADE_WITH: facts[MADE_WITH]}
        for row in facts["sections"]
    ]


class SpatialTask(Task):
    """Follows `nuclei` on a slide, or reads a table. `malignant` names the class to use."""

    name = "spatial"

    def __init__(self, nuclei: NucleiTask, malignant: str | None, every: bool = False) -> None:
        self._malignant, self._every = malignant, every
        self.key = cache_key(nuclei.key, malignant, every)
        nuclei.shares_centroids = True

    def run(self, job: Job) -> Outcome:
        centroids, found = _nuclei_of(job)
        names = self._classes(job, found.get("classes", centroids.class_names), found)
        wanted = [index for index, name in enumerate(centroids.class_names) if name in names]
        kept = np.isin(centroids.classes, wanted) | (not names)
        points_um, sections = centroids.positions_px[kept] * found["mpp"], centroids.sections[kept]
        weights = dict(enumerate(found["tbr"], 1)) if "tbr" in found else _hull_shares(centroids)
        try:
            rows = [
                {"section": number, "tbr": weight} | spatial_features(points_um[sections == number])
                for number, weight in weights.items()
            ]
        except ValueError as error:
            raise SlideError(f"{job.path}: its nuclei cannot be used, as {error}.") from None
        made_with = f"{found['model']}; {names[0] if names else 'all'} nuclei; {found['region']}"
        facts = {"sections": rows, "all": self._every, MADE_WITH: made_with}
        outcome = Outcome(facts=facts, section=(section := _section(rows, made_with)))
        if job.folder:
            table = table_rows(job.name, facts)
            write_table(job.folder / TABLE_FILE, table, list(table[0]))
            if usable := [row for row in rows if row["density_min"] is not None]:
                number = max(usable, key=lambda row: row["tbr"] or 0)["section"]
                section.figures = draw_graphs(job, points_um[sections == number], found["mpp"])
            outcome.files = [TABLE_FILE, *(figure.file for figure in section.figures)]
        return outcome

    def _classes(self, job: Job, known: list[str], found: dict[str, Any]) -> list[str]:
        """Return every spelling of the one class to use, or none to use all."""
        choices = f"Choose from {', '.join(filter(None, known))}, or all, with --malignant."
        if self._malignant:
            matches = [name for name in known if comparable(name) == comparable(self._malignant)]
            if not matches and self._malignant != "all":
                raise SlideError(f"{job.path}: has no class '{self._malignant}'. {choices}")
            return matches
        if not found.get("trusted") or len(known) == 1:
            return []
        if len(matches := list(filter(names_tumor, known))) != 1:
            raise SlideError(f"it is not clear which class of nuclei is malignant. {choices}")
        return matches


def _nuclei_of(job: Job) -> tuple[Centroids, dict[str, Any]]:
    """Return the centroids, and the facts of the task that found them."""
    if isinstance(job.source, CentroidFile):
        found = _recorded(job.path) or {"model": "a table", "region": "any region"}
        found |= {"mpp": [job.mpp] * 2} if job.mpp else {}
        if "mpp" not in found:
            raise SlideError(f"{job.path}: holds pixels. Pass their size in microns with --mpp.")
        return job.source.read(), found
    if (outcome := job.outcomes.get(NucleiTask.name)) is None:
        raise SlideError("needs the nuclei, which could not be found.")
    if NucleiTask.name in job.shared or job.folder is None:
        return job.shared[NucleiTask.name], outcome.facts
    return CentroidFile(job.folder / NUCLEI_FILE).read(), outcome.facts


def _recorded(table: Path) -> dict[str, Any] | None:
    """A table that still lies in its results folder has its slide's record beside it."""
    if table.name != NUCLEI_FILE or not (record := table.with_name(RECORD_NAME)).exists():
        return None
    return json.loads(record.read_bytes()).get("tasks", {}).get(NucleiTask.name, {}).get("facts")


def _hull_shares(centroids: Centroids) -> dict[int, float]:
    """With no slide to measure, a section is as large as its nuclei's convex hull."""
    areas = {
        number: cv2.contourArea(cv2.convexHull(points.astype(np.float32)))
        for number in np.unique(centroids.sections).tolist()
        for points in [centroids.positions_px[centroids.sections == number]]
    } or {1: 0}
    total = sum(areas.values())
    return {number: area / total if total else 1 / len(areas) for number, area in areas.items()}


def _section(rows: list[dict[str, Any]], made_with: str) -> Section:
    def cell(value: float | None) -> str:
        return (
            "too few"
            if value is None
            else f"{value:,}"
            if isinstance(value, int)
            else f"{value:.3f}"
        )

    table = Grid(
        caption="The largest sections",
        header=["Section", *SHOWN.values()],
        rows=[[cell(row[of]) for of in ("section", *SHOWN)] for row in rows[:MAX_LISTED_SECTIONS]],
    )
    text = f"{TABLE_FILE} has each section's features. They were made with: {made_with}."
    return Section(title="Spatial features", text=[text], tables=[table])
