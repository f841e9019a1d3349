"""The tissue map's figures and pictures, which come before every other task on a slide."""

import cv2
import numpy as np

from tfpath.files import printable
from tfpath.report.content import Figure, Section, counted
from tfpath.report.pictures import (
    NOTEBOOK_PX,
    blend,
    css_colour,
    data_address,
    draw_label,
    fit,
    save_picture,
)
from tfpath.slides.source import Rgb
from tfpath.slides.tissue import Region
from tfpath.slides.tissue.masks import distance_inside, rescale
from tfpath.tasks.job import MAX_LISTED_SECTIONS, Job, Outcome, Task

THUMBNAIL_FILE = "thumbnail.jpg"
THUMBNAIL_PX = 200
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {Region.FIBROGLANDULAR: (0, 114, 178), Region.FAT: (240, 200, 40), Region.INK: (0, 0, 0)}


class TissueTask(Task):
    name = "tissue"

    def run(self, job: Job) -> Outcome:
        tissue = job.tissue
        area_mm2 = tissue.tissue_mm2
        outcome = Outcome(
            values={"tissue_mm2": area_mm2 and round(area_mm2, 4), "sections": tissue.section_count}
        )
        outcome.notes += job.slide.source.notes
        if tissue.damaged_share:
            outcome.notes.append(
                f"{tissue.damaged_share:.1%} of the overview is corrupt and was left out."
            )
        if job.folder is not None:
            outcome.files = [THUMBNAIL_FILE, "overview.jpg", "tissue.png"]
            save_picture(job.folder / THUMBNAIL_FILE, fit(job.picture, THUMBNAIL_PX))
            job.save_overlay(job.folder / "overview.jpg", job.picture)
            job.save_overlay(job.folder / "tissue.png", _overlay(job, job.picture))
            outcome.section = _section(job)
        else:
            small = _overlay(job, fit(tissue.overview, NOTEBOOK_PX))
            outcome.facts["picture"] = data_address(small)
        return outcome


def _overlay(job: Job, picture: Rgb) -> Rgb:
    shape = picture.shape[:2]
    regions = rescale(job.tissue.regions, shape)
    palette = np.array([COLOURS.get(region, (0, 0, 0)) for region in Region], np.uint8)
    image = blend(picture, palette.take(regions, axis=0), regions > 0, 0.55)
    if job.tissue.section_count > 1:
        sections = rescale(job.tissue.sections, shape)
        depth_px = distance_inside(np.pad(sections > 0, 1))[1:-1, 1:-1]
        for number in range(1, min(job.tissue.section_count, MAX_LISTED_SECTIONS) + 1):
            *_, (x_px, y_px) = cv2.minMaxLoc(depth_px, (sections == number).view(np.uint8))
            draw_label(image, str(number), x_px, y_px)
    return image


def _section(job: Job) -> Section:
    slide, count, area_mm2 = job.slide, job.tissue.section_count, job.tissue.tissue_mm2
    pieces = counted(count, "section")
    if slide.resolution is None:
        scale = "The file states no resolution, so areas are unknown; pass it with --mpp."
    else:
        origin = {"metadata": "the file", "objective power": "the objective power", "user": "--mpp"}
        scale = f"{slide.mpp:.4g} µm/px, from {origin[slide.resolution.origin]}."
    if job.reading.roi:
        scale += f" Only the regions that {printable(job.reading.roi.name)} keeps were analysed."
    if job.reading.icc:
        scale += " Its ICC profile was applied." if slide.recolour else " It has no ICC profile."
    legend = {region.name.lower(): css_colour(rgb) for region, rgb in COLOURS.items()}
    return Section(
        title="Tissue",
        answer="None found"
        if not count
        else f"{area_mm2:.3g} mm² in {pieces}"
        if area_mm2
        else pieces,
        text=[f"{slide.width_px:,} × {slide.height_px:,} px ({slide.source.vendor}). {scale}"],
        figures=[
            Figure(file="overview.jpg", caption="The slide."),
            Figure(file="tissue.png", caption="Tissue map; glass is left clear.", legend=legend),
        ],
    )
