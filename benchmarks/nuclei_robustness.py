"""How the starter's counts change with resolution and stain.

Usage: python -m benchmarks.nuclei_robustness [BUNDLE]
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import tfpath
from benchmarks.slides import DATA
from tfpath.report.pictures import save_picture
from tfpath.slides.source import Rgb, resize
from tfpath.slides.stain import scale_stains

MPP = 0.25
# Each gives a changed image, and its resolution.
CHANGES = {
    "at 0.5 µm/px": lambda image: (resize(image, image.shape[1] // 2, len(image) // 2), 2 * MPP),
    "30 % paler": lambda image: (scale_stains(image, 0.7, 0.7), MPP),
    "40 % darker": lambda image: (scale_stains(image, 1.4, 1.4), MPP),
}


def count_changes(paths: list[Path], model: str = "starter") -> dict[str, list[float]]:
    """Return each image's relative change in count, by what was done to it."""

    def count(image: Rgb, mpp: float) -> int:
        with tempfile.TemporaryDirectory() as folder:
            save_picture(path := Path(folder) / "image.png", image)
            return tfpath.nuclei(path, model=model, mpp=mpp)["nuclei"].item()

    changes: dict[str, list[float]] = {name: [] for name in CHANGES}
    for path in paths:
        image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        original = count(image, MPP)
        for name, change in CHANGES.items():
            changes[name].append(count(*change(image)) / original - 1)
    return changes


def main() -> None:
    for name, folder in {
        "MoNuSeg": DATA / "monuseg",
        "CoNSeP test": DATA / "consep" / "test",
    }.items():
        paths = sorted((folder / "images").iterdir())
        for change, shares in count_changes(paths, *sys.argv[1:]).items():
            sizes = 100 * np.abs(shares)
            print(
                f"{name}, {change}: mean {sizes.mean():.1f} %, worst {sizes.max():.1f} %; "
                f"{(sizes > 10).sum()} of {len(paths)} images beyond 10 %"
            )


if __name__ == "__main__":
    main()
