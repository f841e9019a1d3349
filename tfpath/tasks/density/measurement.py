"""Fibroglandular density, measured on the tissue map."""

import bisect

import numpy as np

from tfpath.report.content import Grid, Section
from tfpath.slides.tissue import Region, TissueMap
from tfpath.tasks.density.doubts import doubts
from tfpath.tasks.job import MAX_LISTED_SECTIONS, Job, Outcome, Task

CLASSES = ("1", "2", "3", "4", "5")
CLASS_LIMITS_PERCENT = (10, 25, 50, 75)


def density_class(percent: float) -> int:
    """Return the class from 1 to 5. A value on a boundary goes to the lower one."""
    return bisect.bisect_left(CLASS_LIMITS_PERCENT, percent) + 1


def density_percent(fibroglandular_px: float, fat_px: float) -> float:
    # Rounded here, so that the class always agrees with the figure that is shown.
    return round(float(100 * fibroglandular_px / (fibroglandular_px + fat_px)), 1)


def measured_percent(tissue: TissueMap) -> float:
    areas_px = (
        np.count_nonzero(tissue.regions == of) for of in (Region.FIBROGLANDULAR, Region.FAT)
    )
    return density_percent(*map(float, areas_px))


class DensityTask(Task):
    name = "density"

    def run(self, job: Job) -> Outcome:
        percent, reasons = measured_percent(job.tissue), doubts(job.tissue)
        answer = f"{percent:.1f} %, class {density_class(percent)}"
        section = Section(
            title="Density",
            answer=answer + (", needs review" if reasons else ""),
            text=[
                "Fibroglandular area as a share of fibroglandular and fat, measured on the tissue "
                "map. Classes 1 to 5 end at 10, 25, 50, 75 and 100 %. They are histological "
                "classes, not BI-RADS."
            ],
            bars={"Fibroglandular": percent / 100, "Fat": 1 - percent / 100},
        )
        if job.tissue.section_count > 1:
            dense_px, fat_px = map(job.tissue.section_areas_px, (Region.FIBROGLANDULAR, Region.FAT))
            rows = []
            for index, (dense, fat) in enumerate(zip(dense_px, fat_px, strict=True)):
                area_mm2 = job.tissue.area_mm2(dense + fat)
                area = f"{area_mm2:.3g}" if area_mm2 else "unknown"
                rows.append([str(index + 1), area, f"{density_percent(dense, fat):.1f}"])
            header = ["Section", "Area, mm²", "Density, %"]
            section.tables = [
                Grid(caption="The largest sections", header=header, rows=rows[:MAX_LISTED_SECTIONS])
            ]
        return Outcome(
            values={
                "density_percent": percent,
                "density_class": density_class(percent),
                "needs_review": any(reasons),
            },
            notes=[f"Review its density: {', and '.join(reasons)}."] if reasons else [],
            section=section,
        )
