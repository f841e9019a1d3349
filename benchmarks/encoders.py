"""`embed` beside its bare LiteRT model, for each encoder, kind of slide and precision.

Usage: python -m benchmarks.encoders
"""

import tempfile
from pathlib import Path

import h5py
import numpy as np

import tfpath
from benchmarks.measure import WORK, seconds
from benchmarks.slides import DATA, breast_pyramid, varied
from tfpath.parallel import map_in_order, worker_count
from tfpath.workflows.encoders import find_model

BARE_S = 4


def bare_rate(encoder: tfpath.Bundle) -> float:
    network, size = encoder.model(), encoder.manifest.cpu_batch_size
    batch = np.random.default_rng(0).integers(0, 256, (size, 224, 224, 3), np.uint8)

    def run(calls: int) -> float:
        return seconds(lambda: list(map_in_order(network, [batch] * calls, None)))

    cores = worker_count(None)
    run(cores)
    calls = cores * max(round(BARE_S / run(cores)), 2)
    return calls * size / run(calls)


def compare(title: str, encoder: tfpath.Bundle, slide: Path) -> np.ndarray:
    """The time is the whole call's: opening, tissue map, loading the model, and writing."""
    before = bare_rate(encoder)
    with tempfile.TemporaryDirectory() as output:
        took_s = seconds(lambda: tfpath.embed(slide, encoder=encoder, output=output))
        with h5py.File(next(Path(output).glob("*.h5"))) as file:
            features = file["features"][()]
    rate, bare = len(features) / took_s, (before + bare_rate(encoder)) / 2
    print(f"{title}: {len(features):,} tiles, {rate:.0f}/s, bare {bare:.0f}/s: {rate / bare:.0%}")
    return features


def main() -> None:
    slides, resnet = varied(), find_model("resnet18")
    small = breast_pyramid(9000, 6500, 0.5021)
    tfpath.density(small)  # Starts the worker.
    features = {name: compare(f"resnet18, {name}", resnet, path) for name, path in slides.items()}
    compare("mobilenetv2", find_model("mobilenetv2"), slides["40×, JPEG"])
    for name in ("resnet50", "dinov2-small"):
        compare(name, find_model(name), small)
    if not (path := WORK / "resnet18-int8").exists():
        other = DATA / "slides" / "CMU-1-Small-Region.svs"
        tfpath.export(resnet, precision="int8", calibration=other, output=path)
    rounded, exact = compare("int8", tfpath.load(path), slides["40×, JPEG"]), features["40×, JPEG"]
    cosines = (
        np.vecdot(rounded, exact) / np.linalg.norm(rounded, axis=1) / np.linalg.norm(exact, axis=1)
    )
    print(f"int8's cosine to float32: mean {cosines.mean():.4f}, lowest {cosines.min():.4f}")


if __name__ == "__main__":
    main()
