"""The peers' fastest tissue map and stain normalisation. Runs in LazySlide's own environment.

Usage: preprocessing_peer.py TILES.npy SLIDE...
"""

import functools
import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import lazyslide
import numpy as np
import torch
from torchstain import normalizers
from wsidata import open_wsi


def seconds(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=3))


def find_tissues(path: str, reader: str) -> None:
    lazyslide.pp.find_tissues(open_wsi(path, store=None, reader=reader))


def normalise(kind: type, backend: str, tiles: np.ndarray) -> float:
    images = torch.from_numpy(tiles).permute(0, 3, 1, 2).float() if backend == "torch" else tiles
    (normaliser := kind(backend=backend)).fit(images[0])
    options = {"stains": False} if kind is normalizers.MacenkoNormalizer else {}
    return seconds(lambda: [normaliser.normalize(of, **options) for of in images]) / len(tiles)


stored, *slides = sys.argv[1:]
found = {
    Path(path).name: min(
        (seconds(functools.partial(find_tissues, path, reader)), f"LazySlide with {reader}")
        for reader in ("openslide", "fastslide", "tiffslide")
    )
    for path in slides
}
kinds = {"macenko": normalizers.MacenkoNormalizer, "reinhard": normalizers.ReinhardNormalizer}
for method, kind in kinds.items():
    found[method] = min(
        (normalise(kind, backend, np.load(stored)), f"torchstain with {backend}")
        for backend in ("numpy", "torch")
    )
print(json.dumps(found))
