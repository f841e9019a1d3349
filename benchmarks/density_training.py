"""`train density` on 965 composed sections, beside running the frozen base in every epoch.

Usage: python -m benchmarks.density_training
The plain way is timed for thirty batches, and scaled to the epochs that tfpath ran.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tfpath
from benchmarks.composed import write_cohort
from benchmarks.measure import WORK, measure

TIMED_BATCHES = 30


def plain_seconds_per_image() -> float:
    model = tfpath.models.build("mobilenet-1")
    model.compile("adam", "sparse_categorical_crossentropy")
    images = np.random.default_rng(0).integers(0, 256, (32 * TIMED_BATCHES, 224, 224, 3), np.uint8)
    batches = tfpath.data.sections(images, np.arange(len(images)) % 5, augment=True)
    model.fit(batches.take(2), shuffle=False, verbose=0)
    start_s = time.perf_counter()
    model.fit(batches, shuffle=False, verbose=0)
    return (time.perf_counter() - start_s) / len(images)


def main() -> None:
    labels = write_cohort(WORK / "density-cohort")
    with tempfile.TemporaryDirectory() as folder:
        options = "--labels", labels, "-o", (bundle := Path(folder) / "model")
        ours = measure(sys.executable, "-m", "tfpath", "train", "density", labels.parent, *options)
        manifest = tfpath.load(bundle).manifest
    print(f"Whole process: {ours.wall_s:.0f} s, {ours.peak_mb:.0f} MB")
    print(f"On composed sections, {ours.last_line.strip()}")
    counts, training = manifest.data["train"]["slides_per_class"], manifest.training
    images = training["passes"] * len(counts) * min(counts.values())
    plain_s = training["epochs_run"] * images * plain_seconds_per_image()
    print(
        f"The base in each of {training['epochs_run']} epochs of {images:,} images: "
        f"{plain_s:.0f} s, {plain_s / ours.wall_s:.1f} times as long"
    )


if __name__ == "__main__":
    main()
