"""Where a model looked: the heatmap, the most attended tiles, and both as QuPath objects."""

import contextlib
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from tfpath.cohort.features import Bag, BagFile
from tfpath.errors import SlideError
from tfpath.files import atomic_file
from tfpath.report.content import Figure, Section
from tfpath.report.pictures import (
    HEAT_OPACITY,
    PICTURE_PX,
    blend,
    heat_colours,
    heat_legend,
    save_picture,
)
from tfpath.slides.source import WHITE
from tfpath.tasks.grade.heatmap import grid_step, heat_layer, percentiles
from tfpath.tasks.job import Job

TOP_TILES = 12
BANDS = 5


def explain(job: Job, bag: Bag, attention: NDArray, stem: Path, section: Section) -> list[str]:
    """Write files whose names start as `stem` does, add them to `section`, and list them."""
    coords = bag.coords
    if coords is None or coords.shape != (len(attention), 2) or not np.isfinite(coords).all():
        return []
    coords = coords.astype(float)
    sides = np.array(bag.tile_sides, float) if bag.tile_sides else grid_step(coords)
    top = np.argsort(-attention, kind="stable")[:TOP_TILES]
    figure = Figure(
        file=f"{stem.name}.png",
        caption="Where the model looked.",
        legend={"least to most attended, by rank": heat_legend()},
    )
    files, offset_px = [figure.file], (0, 0)
    if isinstance(job.source, BagFile):
        _draw_on_blank(stem.with_name(figure.file), coords, sides, attention)
    else:
        files += _draw_on_slide(job, coords, sides, attention, stem)
        figure.file, figure.overlay = files[1:]
        offset_px = job.slide.source.bounds_offset_px
        for rank, index in enumerate(top, start=1):
            with contextlib.suppress(SlideError):  # Another scale may reach a corrupt neighbour.
                name = f"{stem.name}-{rank}.jpg"
                _save_tile(job, bag, coords[index], stem.with_name(name))
                where = "x {:.0f}, y {:.0f} px".format(*coords[index])
                caption = f"#{rank}: {100 * attention[index]:.2g} % of the attention, at {where}"
                section.gallery.append(Figure(file=name, caption=caption))
                files.append(name)
    figure.zoomable = True
    section.figures.append(figure)
    if bag.in_microns and job.mpp is None:
        section.text.append("Its coordinates are microns. For outlines in pixels, pass --mpp.")
        return files
    scale = job.mpp if bag.in_microns and job.mpp else 1
    outlines = stem.with_name(f"{stem.name}.geojson")
    _write_outlines(outlines, coords / scale - offset_px, sides / scale, attention, top)
    section.text.append(f"{outlines.name} has the heatmap and its top tiles for QuPath.")
    return [*files, outlines.name]


def _draw_on_blank(path: Path, coords: NDArray, sides: NDArray, attention: NDArray) -> None:
    corners = coords - coords.min(axis=0)
    extent = corners.max(axis=0) + sides
    shape = tuple(np.ceil(extent * PICTURE_PX / extent.max()).astype(int)[::-1])
    layer = heat_layer(shape, extent, corners, sides, attention)
    save_picture(path, np.where(layer[..., 3:], layer[..., :3], np.uint8(WHITE)))


def _draw_on_slide(
    job: Job, coords: NDArray, sides: NDArray, attention: NDArray, stem: Path
) -> list[str]:
    """Write the flat picture, and return the names of the two that the page lays together."""
    extent = np.array([job.slide.width_px, job.slide.height_px])
    flat, fine = (
        heat_layer(picture.shape, extent, coords, sides, attention)
        for picture in (job.picture, job.tissue.overview)
    )
    colours = np.ascontiguousarray(flat[..., :3])
    job.save_overlay(
        stem.with_name(f"{stem.name}.png"),
        blend(job.picture, colours, flat[..., 3] > 0, HEAT_OPACITY),
    )
    under, over = (stem.with_name(f"{stem.name}-{end}") for end in ("slide.jpg", "layer.png"))
    job.save_overlay(under, job.tissue.overview)
    save_picture(over, fine)
    return [under.name, over.name]


def _save_tile(job: Job, bag: Bag, corner_px: NDArray, path: Path) -> None:
    if bag.origin:
        size_px, mpp = bag.origin.tile_size, bag.origin.tile_mpp
        save_picture(path, job.slide.read_region(*corner_px, size_px=size_px, mpp=mpp))


def _write_outlines(
    path: Path, corners_px: NDArray, sides_px: NDArray, attention: NDArray, top: NDArray
) -> None:
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    polygons = (corners_px[:, None, None] + square * sides_px).round(2)
    ranks = percentiles(attention)
    colours = heat_colours((255 * (np.arange(BANDS)[None] + 0.5) / BANDS).astype(np.uint8))[0]
    bands = [
        {"name": f"Attention {100 * at // BANDS}–{100 * (at + 1) // BANDS} %", "color": colour}
        for at, colour in enumerate(colours.tolist())
    ]

    def feature(index: int, kind: str, **more: str) -> bytes:
        properties = {
            "objectType": kind,
            "classification": bands[int(ranks[index] * BANDS)],
            "measurements": {"attention": attention[index], "percentile": 100 * ranks[index]},
        }
        geometry = {"type": "Polygon", "coordinates": polygons[index]}
        return orjson.dumps(
            {"type": "Feature", "geometry": geometry, "properties": properties | more},
            option=orjson.OPT_SERIALIZE_NUMPY,
        )

    features = [feature(index, "tile") for index in range(len(attention))]
    features += [feature(i, "annotation", name=f"Most attended {n}") for n, i in enumerate(top, 1)]
    with atomic_file(path) as temporary:
        temporary.write_bytes(
            b'{"type":"FeatureCollection","features":[\n%b\n]}\n' % b",\n".join(features)
        )
