"""The tissue map and stain normalisation, beside LazySlide's and torchstain's.

Usage: python -m benchmarks.preprocessing
"""

import functools
import json
import tempfile
from pathlib import Path

import cv2
import numpy as np

import tfpath
from benchmarks.measure import install_peer, measure, seconds
from benchmarks.slide_to_features import PEER_PACKAGES
from benchmarks.slides import DATA, breast_pyramid, varied

PEER_SCRIPT = Path(__file__).with_name("preprocessing_peer.py")


def map_tissue(path: Path) -> None:
    with tfpath.open_slide(path) as slide:
        tfpath.map_tissue(slide)


def main() -> None:
    slides = [*(varied()[name] for name in ("40×, JPEG", "40×, sparse biopsy"))]
    slides.append(breast_pyramid(100_000, 80_000))
    images = [
        cv2.imread(file, cv2.IMREAD_COLOR_RGB) for file in sorted(DATA.glob("monuseg/images/*"))
    ]
    tiles = np.stack([image[at : at + 448 : 2, :448:2] for image in images for at in (0, 250, 500)])
    ours = {path.name: seconds(functools.partial(map_tissue, path), 5) for path in slides}
    for method in ("macenko", "reinhard"):
        target = tfpath.StainTarget.of(method)
        ours[method] = seconds(lambda of=target: list(map(of.apply, tiles)), 5) / len(tiles)
    python = install_peer("lazyslide", PEER_PACKAGES)
    with tempfile.TemporaryDirectory() as folder:
        np.save(stored := Path(folder) / "tiles.npy", tiles)
        theirs = json.loads(measure(python, PEER_SCRIPT, stored, *slides).last_line)
    for work, took_s in ours.items():
        peer_s, peer = theirs[work]
        print(
            f"{work}: {1000 * took_s:.1f} ms, {peer} {1000 * peer_s:.1f} ms: {peer_s / took_s:.1f}×"
        )


if __name__ == "__main__":
    main()
