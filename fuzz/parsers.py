"""Fuzz tfpath's own parsers. Any error but a `TfpathError` is a finding.

Usage: pip install atheris; python -m fuzz.parsers TARGET [-max_total_time=600]
TARGET is geojson, aperio, gmt, table, manifest or tiff. Further options are libFuzzer's.
"""

import contextlib
import json
import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import atheris
import numpy as np
import tifffile

with atheris.instrument_imports(include=["tfpath", "tifffile"]):
    from tfpath.bundle.bundle import SEAL, read_manifest
    from tfpath.cohort.expression import read_gene_sets
    from tfpath.cohort.labels import read_labels
    from tfpath.errors import TfpathError
    from tfpath.slides.outlines import read_outlines
    from tfpath.slides.overview import read_overview
    from tfpath.slides.roi import read_roi, roi_mask
    from tfpath.slides.slide import open_slide
    from tfpath.workflows.bundles import STARTER_FOLDER

RING = [[0, 0], [40, 0], [40, 40], [0, 40], [0, 0]]
GEOJSON = [
    {
        "geometry": {"type": "Polygon", "coordinates": [RING]},
        "properties": {
            "classification": {"names": ["Tumor"]},
            "childObjects": [{"geometry": {"type": "MultiPoint", "coordinates": RING}}],
        },
    },
    {"geometries": [{"type": "MultiPolygon", "coordinates": [[RING]]}]},
]
VERTICES = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in RING)
APERIO = f"""<Annotations><Annotation Name="a"><Regions><Region>{VERTICES}</Region>
<Region Type="2" NegativeROA="1"><Vertex X="1" Y="1"/><Vertex X="9" Y="9"/></Region>
</Regions></Annotation></Annotations>"""
TABLE = 'Title\nslide;patient;grade;split;size\na.svs;"P 1";G2;train;1,5\nb;2;3.0;test;NA\nTotal\n'


def outlines(path: Path) -> None:
    read_outlines(path, (3, 4))
    roi_mask(read_roi(path, (100, 100), (0, 0)), (100, 100), (20, 20))


def table(path: Path) -> None:
    found = read_labels(path, ["a", "b"], target="grade").table
    found.matrix(found.header[-2:])


def tiff(path: Path) -> None:
    with open_slide(path) as slide:
        if slide.width_px * slide.height_px < 10**7:
            read_overview(slide, workers=1)
            slide.plane(4).read(0, 0, 64, 64)


def tiff_seeds(path: Path) -> list[bytes]:
    image, seeds = np.random.default_rng(0).integers(200, 210, (32, 48, 3), np.uint8), []
    for pixels, options in (
        (image, {"tile": (16, 16), "compression": "jpeg", "description": "Aperio\n|MPP = 0.5"}),
        (image, {"tile": (16, 32), "compression": "jpeg", "subifds": 1}),
        (image.astype(np.uint16) << 4, {"rowsperstrip": 9, "compression": "lzw"}),
    ):
        with tifffile.TiffWriter(path) as writer:
            writer.write(pixels, metadata=None, **options)
            writer.write(pixels[::2, ::2], metadata=None, subfiletype=1, compression="zlib")
        seeds.append(path.read_bytes())
    return seeds


def manifest_seeds(_: Path) -> list[bytes]:
    fields = json.loads((STARTER_FOLDER / "bundle.json").read_bytes())
    short = {name: of for name, of in fields.items() if name != SEAL and len(str(of)) < 80}
    return [json.dumps(short | {"licence": ""}).encode()]


# By target: the file's name, its reader, and inputs to start from.
TARGETS: dict[str, tuple[str, Callable[[Path], object], Callable[[Path], list[bytes]]]] = {
    "geojson": ("a.geojson", outlines, lambda _: [json.dumps(GEOJSON).encode()]),
    "aperio": ("a.xml", outlines, lambda _: [APERIO.encode()]),
    "gmt": ("a.gmt", read_gene_sets, lambda _: [b"SET\turl\tA\tENSG00000000001.2\n"]),
    "table": ("a.csv", table, lambda _: [TABLE.encode(), TABLE.encode("utf-16")]),
    "manifest": ("bundle.json", read_manifest, manifest_seeds),
    "tiff": ("a.tif", tiff, tiff_seeds),
}


def main() -> None:
    name, read, seeds = TARGETS[sys.argv.pop(1)]
    logging.disable()
    path, corpus = Path(tempfile.mkdtemp()) / name, Path(tempfile.mkdtemp())
    for index, seed in enumerate(seeds(path)):
        (corpus / str(index)).write_bytes(seed)

    def attempt(content: bytes) -> None:
        path.write_bytes(content)
        with contextlib.suppress(TfpathError):
            read(path)

    atheris.Setup([*sys.argv, "-timeout=20", str(corpus)], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
