"""Time and memory at a usual size and at ten times that, through the command line.

Usage: python -m benchmarks.scaling
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import tfpath_command
from benchmarks.slides import DATA, breast_pyramid

SMALL_SLIDE = DATA / "slides" / "CMU-1-Small-Region.svs"


def pixels(_: Path, times: int) -> list:
    return [
        "tile",
        breast_pyramid(*((29_000, 25_000, 0.2527) if times == 1 else (100_000, 80_000))),
    ]


def labels(folder: Path, times: int, name: str = "labels.csv") -> list:
    table = pd.DataFrame({"slide": [SMALL_SLIDE.name, *map(str, range(10_000 * times))]})
    table = table.assign(
        patient=table.index, **{f"value_{n}": table.index / n for n in range(1, 9)}
    )
    (table.to_excel if name.endswith("xlsx") else table.to_csv)(folder / name, index=False)
    return ["density", SMALL_SLIDE, "--labels", folder / name]


def workbook(folder: Path, times: int) -> list:
    return labels(folder, times, "labels.xlsx")


def outlines(folder: Path, times: int) -> list:
    turn, rng = np.linspace(0, 2 * np.pi, 100), np.random.default_rng(0)
    ring = 8 * np.column_stack([np.cos(turn), np.sin(turn)])
    rings = (ring + rng.uniform(0, 2200, (1000 * times, 1, 2))).round(2).tolist()
    shapes = [{"geometry": {"type": "Polygon", "coordinates": [of]}} for of in rings]
    (folder / "roi.geojson").write_text(json.dumps(shapes))
    return ["density", SMALL_SLIDE, "--roi", folder / "roi.geojson"]


def archive(folder: Path, times: int) -> list:
    from benchmarks.models import bundles

    bag = np.random.default_rng(0).standard_normal((100, 512), np.float32)
    np.savez(folder / "bags.npz", **{f"s{index}": bag for index in range(200 * times)})
    return ["grade", folder / "bags.npz", "--model", bundles()[0]]


if __name__ == "__main__":
    for make in (pixels, labels, workbook, outlines, archive):
        with tempfile.TemporaryDirectory() as work:
            runs = [tfpath_command(*make(Path(work), times)) for times in (1, 10)]
        cells = " | ".join(f"{run.wall_s:.1f} s, {run.peak_mb:.0f} MB" for run in runs)
        print(f"| {make.__name__} | {cells} |", flush=True)
