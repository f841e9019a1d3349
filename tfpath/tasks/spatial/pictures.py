"""The three graphs, drawn on a close-up of a section."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.errors import SlideError
from tfpath.report.content import Figure
from tfpath.report.pictures import INK_RGB, save_picture
from tfpath.slides.source import WHITE, Rgb
from tfpath.stats.cell_graphs import distinct, triangulate
from tfpath.tasks.job import Job

SIDE_PX, FIELD_MPP = 640, 0.5
FIELD_UM = SIDE_PX * FIELD_MPP
LINE_RGB = (0, 70, 150)
SUBPIXEL_BITS = 4


def draw_graphs(job: Job, points_um: NDArray, mpp: list[float]) -> list[Figure]:
    """Show the most crowded field. Its graphs come from the nuclei in it and around it."""
    cells, counts = np.unique(np.floor(points_um / FIELD_UM).view(complex), return_counts=True)
    crowded = np.floor(points_um / FIELD_UM).view(complex)[:, 0] == cells[counts.argmax()]
    corner_um = np.maximum(
        points_um[crowded].mean(axis=0) - FIELD_UM / 2, np.minimum(points_um.min(axis=0), 0)
    )
    local = (points_um - corner_um) / FIELD_MPP
    graphs = triangulate(distinct(local[(np.abs(local - SIDE_PX / 2) < 2 * SIDE_PX).all(axis=1)]))
    walls = graphs.centres[graphs.beside[graphs.beside[:, 1] >= 0]]
    drawings = {
        ("voronoi", "Voronoi cells"): walls[(np.abs(walls) < 20 * SIDE_PX).all(axis=(1, 2))],
        ("delaunay", "Delaunay triangles"): graphs.points[graphs.edges],
        ("tree", "The minimum spanning tree"): graphs.points[graphs.spanning_tree()[0]],
    }
    background, figures = _field(job, corner_um / mpp), []
    for (name, title), lines in drawings.items():
        image, fixed = background.copy(), (lines * 2**SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(image, list(fixed), False, LINE_RGB, 1, cv2.LINE_AA, SUBPIXEL_BITS)
        for point in graphs.points.round().astype(int).tolist():
            cv2.circle(image, point, 2, INK_RGB, -1, cv2.LINE_AA)
        figures.append(Figure(file=f"spatial-{name}.jpg", caption=f"{title}, in a crowded field."))
        save_picture(Path(job.folder or "") / figures[-1].file, image, FIELD_UM)
    return figures


def _field(job: Job, corner_px: NDArray) -> Rgb:
    white = np.full((SIDE_PX, SIDE_PX, 3), WHITE, np.uint8)
    try:
        pixels = job.slide.read_region(*corner_px, size_px=SIDE_PX, mpp=FIELD_MPP)
    except SlideError:  # A table has no picture, and a coarse slide none that is fine enough.
        return white
    return np.asarray(cv2.addWeighted(pixels, 0.55, white, 0.45, 0), np.uint8)
