"""Finding, counting and writing one slide's nuclei."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import MODEL_FILE
from tfpath.cohort.centroids import Centroids
from tfpath.errors import SlideError
from tfpath.files import cache_key
from tfpath.report.content import Figure, Section
from tfpath.report.pictures import class_colour, css_colour, heat_legend, save_picture
from tfpath.slides.tiles import TileReader
from tfpath.slides.tissue import Region, TissueMap
from tfpath.slides.tissue.masks import keep_wide
from tfpath.stats.binary import THRESHOLD
from tfpath.tasks.job import Job, Outcome, Task
from tfpath.tasks.nuclei import pictures
from tfpath.tasks.nuclei.detector import Detector
from tfpath.tasks.nuclei.found import Nuclei
from tfpath.tasks.nuclei.windows import Windows
from tfpath.tasks.nuclei.writer import OUTLINES_FILE, TABLE_FILE, NucleiWriter
from tfpath.tasks.tile import lost_tile_notes
from tfpath.tasks.tumor import TumorTask

MASKS_FILE = "instances.png"
DENSITY_FILE = "nuclei-density.jpg"
CLOSE_UP_FILES = {"nuclei-dense.jpg": "the most crowded", "nuclei-typical.jpg": "a typical"}
MAX_MASK_NUCLEI, MAX_MASK_PIXELS = 2**16 - 1, 2**28
# The tissue map is coarse, so a nucleus this far outside a section still belongs to it.
SECTION_REACH_UM = 30
# In a close-up, the darkest nuclei can pass for specks of ink.
NUCLEUS_RADIUS_UM = 8


class NucleiTask(Task):
    """With `tumor`, it searches that task's bed only. `trusted` says that the classes are sound."""

    name = "nuclei"

    def __init__(
        self,
        bundle: Bundle,
        *,
        masks: bool = False,
        tumor: TumorTask | None = None,
        trusted: bool = True,
    ) -> None:
        self._manifest = bundle.manifest
        self._detector = Detector.of(bundle)
        self._masks, self._tumor, self._trusted = masks, tumor, trusted
        self.key = cache_key(bundle.key, tumor and tumor.key)
        self.extra_files = (MASKS_FILE,) if masks else ()
        self.icc, self.shares_centroids = bundle.manifest.icc, False

    def run(self, job: Job) -> Outcome:
        slide, classes, wanted = job.slide, self._detector.classes, job.tissue.tissue
        if bed := self._tumor and self._tumor.bed(job):
            wanted &= bed.over(wanted.shape) >= THRESHOLD
        windows = self._detector.plan(slide, wanted)
        centroids = [np.zeros((0, 4))]
        self._check_masks(job, 0)
        section_map = _section_map(job.tissue)
        heat = np.zeros(job.picture.shape[:2], np.float32)
        per_class, per_window, kept = np.zeros(len(classes), int), [], []
        with ExitStack() as stack:
            writer = job.folder and NucleiWriter(stack, job.folder, slide, classes)
            for corner_px, found in self._detector.stream(slide, windows, job.workers):
                sections = section_map[_cells(found, windows, section_map)]
                sections *= slide.in_roi(found.centres_px)
                if bed:
                    sections *= bed.at(*found.centres_px.T) >= THRESHOLD
                found, sections = found[sections > 0], sections[sections > 0]
                if self.shares_centroids:  # Rounded as in the table, so that both give one result.
                    centroids += [
                        np.column_stack([found.centres_px.round(1), sections, found.classes])
                    ]
                per_window.append((len(found), *corner_px))
                per_class += np.bincount(found.classes, minlength=len(classes))
                np.add.at(heat, _cells(found, windows, heat), 1)
                self._check_masks(job, int(per_class.sum()))
                kept += [found] if self._masks else []
                if writer:
                    writer.write(found, sections)
        rows = np.concatenate(centroids)
        numbers, kinds = rows[:, 2:].T.astype(int)
        job.shared[self.name] = Centroids(rows[:, :2], numbers, kinds, classes)
        outcome = Outcome(
            values={"nuclei": int(per_class.sum())},
            notes=lost_tile_notes(len(windows.grid), len(per_window), "windows"),
            facts=self._facts(job),
        )
        if job.folder:
            for name in (MASKS_FILE, *CLOSE_UP_FILES):  # An earlier model's must not stay.
                (job.folder / name).unlink(missing_ok=True)
            outcome.section = self._section(job, per_class, int(wanted.sum()))
            outcome.section.figures = [
                _density_figure(job, job.folder, heat),
                *self._close_ups(job, job.folder, windows, per_window),
            ]
            outcome.files = [TABLE_FILE, OUTLINES_FILE, *(f.file for f in outcome.section.figures)]
            if self._masks:
                labels = Nuclei.joined(kept).label_image(slide.width_px, slide.height_px)
                save_picture(job.folder / MASKS_FILE, labels)
                outcome.files.append(MASKS_FILE)
        return outcome

    def _facts(self, job: Job) -> dict[str, Any]:
        areas_px, region = np.bincount(job.tissue.sections.ravel())[1:], "all tissue"
        shares = (areas_px / areas_px.sum()).tolist()
        if self._tumor:
            shares = job.outcomes[self._tumor.name].facts["tbr"]
            region = f"tumour model {self._tumor.manifest.sha256[MODEL_FILE][:8]}"
        resolution = job.slide.resolution
        return {
            "model": f"nuclei model {self._manifest.sha256[MODEL_FILE][:8]}",
            "region": region,
            "classes": self._manifest.classes,
            "trusted": self._trusted,
            "mpp": resolution and [resolution.x_mpp, resolution.y_mpp],
            "tbr": shares,
        }

    def _check_masks(self, job: Job, count: int) -> None:
        pixels = job.slide.width_px * job.slide.height_px
        if self._masks and (pixels > MAX_MASK_PIXELS or count > MAX_MASK_NUCLEI):
            found = f"{pixels:,} pixels" if pixels > MAX_MASK_PIXELS else "more nuclei"
            raise SlideError(
                f"{job.path}: {MASKS_FILE} holds at most {MAX_MASK_NUCLEI:,} nuclei and "
                f"{MAX_MASK_PIXELS:,} pixels, and this slide has {found}. Leave out --masks; "
                f"{OUTLINES_FILE} has every outline."
            )

    def _section(self, job: Job, per_class: NDArray, area_px: int) -> Section:
        total, manifest = int(per_class.sum()), self._manifest
        text = (
            f"{total / (job.tissue.area_mm2(area_px) or 1):,.0f} per mm² of "
            f"{'tumour bed' if self._tumor else 'tissue'}, found by "
            f"{manifest.arch} at {manifest.mpp:g} µm/px. {TABLE_FILE} lists them, and "
            f"{OUTLINES_FILE} opens in QuPath."
        )
        shares = dict(zip(manifest.classes, per_class / max(total, 1), strict=True))
        return Section(
            title="Nuclei",
            answer=f"{total:,}",
            text=[text, *manifest.limits],
            bars=shares if len(shares) > 1 else {},
        )

    def _close_ups(
        self, job: Job, folder: Path, windows: Windows, per_window: list[tuple]
    ) -> list[Figure]:
        ranked = sorted((row for row in per_window if row[0]), reverse=True)
        chosen = dict.fromkeys([ranked[0], ranked[len(ranked) // 2]] if ranked else [])
        reader, figures = TileReader(job.slide, windows.grid), []
        legend = {
            name: css_colour(class_colour(i)) for i, name in enumerate(self._manifest.classes)
        }
        for (_, *corner_px), (file, kind) in zip(chosen, CLOSE_UP_FILES.items(), strict=False):
            image = reader.read(np.array([corner_px])).images[0]
            found = self._detector.in_window(image, np.zeros(2), np.ones(2))
            filled_px = (windows.slide_px - corner_px) / windows.scale
            mpp = self._detector.tiling.tile_mpp
            save_picture(folder / file, *pictures.close_up(image, found, mpp, filled_px))
            figures.append(Figure(file=file, caption=f"Part of {kind} window.", legend=legend))
        return figures


def _section_map(tissue: TissueMap) -> NDArray:
    """Spread each section a little over the glass around it. Pen belongs to none."""
    pixel_um = pictures.UM_PER_MM * (tissue.pixel_mm2 or 1) ** 0.5
    side_px = 2 * round(SECTION_REACH_UM / pixel_um) + 1
    spread = cv2.dilate(tissue.sections.astype(np.float32), np.ones((side_px, side_px), np.uint8))
    pen = keep_wide(tissue.regions == Region.INK, NUCLEUS_RADIUS_UM / pixel_um)
    return np.where(tissue.tissue, tissue.sections, spread.astype(np.int32) * ~pen)


def _cells(found: Nuclei, windows: Windows, grid: NDArray) -> tuple[NDArray, ...]:
    """Index a map that spans the slide at each nucleus."""
    at = (found.centres_px / windows.slide_px)[:, ::-1] * grid.shape
    return tuple(np.clip(at.astype(int), 0, np.subtract(grid.shape, 1)).T)


def _density_figure(job: Job, folder: Path, heat: NDArray) -> Figure:
    pixel_um = (job.slide.mpp or 1) * job.slide.width_px / heat.shape[1]
    image, top = pictures.density_map(job.picture, heat, job.tissue.tissue, pixel_um)
    job.save_overlay(folder / DENSITY_FILE, image)
    legend = {f"0 to {top:,} per mm²": heat_legend()}
    return Figure(file=DENSITY_FILE, caption="Density of nuclei.", legend=legend)
