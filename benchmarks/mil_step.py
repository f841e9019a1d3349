"""ACMIL's training step, beside the same model in eager PyTorch.

Usage: python -m benchmarks.mil_step [--epochs N]
It needs the torch extra. A step's time does not depend on the features, so they are random.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.measure import measure

PEER_SCRIPT = Path(__file__).with_name("acmil_peer.py")
# Bags per epoch, the least and most tiles, and the width. The first is like TCGA-BRCA's HIPT bags.
CASES = ((500, 1, 52, 192), (12, 8000, 8000, 1024))


def ours(bags: list[np.ndarray], epochs: int) -> dict[str, float]:
    import keras

    from tfpath import data, models
    from tfpath.models.mil import Member
    from tfpath.parallel import map_in_order, worker_count
    from tfpath.train.settings import GradeSettings
    from tfpath.train.stepper import Stepper

    def step_ms(epoch: Callable[[], object], steps: int) -> float:
        seconds = []
        for _ in range(epochs + 1):
            start_s = time.perf_counter()
            epoch()
            seconds.append(time.perf_counter() - start_s)
        return 1000 * statistics.median(seconds[1:]) / steps

    def acmil() -> keras.Model:
        return models.build("acmil", feature_dim=bags[0].shape[1], num_classes=3)

    def train(stepper: Stepper) -> float:
        return stepper.train(bags, labels[:, None], 100, np.random.default_rng(0))

    labels, cores = np.arange(len(bags), dtype=np.int32) % 3, worker_count(None)
    steppers = [Stepper(Member(acmil()), GradeSettings(min_tile_share=1)) for _ in range(cores)]
    model, dataset = acmil(), data.bags(bags, labels).cache()
    model.compile(keras.optimizers.AdamW(2e-4, 1e-5), steps_per_execution=len(bags))
    return {
        "train grade, one member": step_ms(lambda: train(steppers[0]), len(bags)),
        "train grade, a member per core": step_ms(
            lambda: list(map_in_order(train, steppers, cores)), cores * len(bags)
        ),
        "compile and fit": step_ms(lambda: model.fit(dataset, shuffle=False, verbose=0), len(bags)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    epochs, rng = parser.parse_args().epochs, np.random.default_rng(0)
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # As the command line does.
    for count, least, most, width in CASES:
        lengths = rng.integers(least, most + 1, count)
        bags = [rng.standard_normal((tiles, width), np.float32) for tiles in lengths]
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder) / "bags.npz", *bags)
            peer_ms = json.loads(measure(sys.executable, PEER_SCRIPT, path, epochs).last_line)
        print(f"{lengths.mean():,.0f} × {width:,}: PyTorch {peer_ms['step_ms']:.2f} ms a step")
        for name, own_ms in ours(bags, epochs).items():
            print(f"  {name}: {own_ms:.2f} ms, {peer_ms['step_ms'] / own_ms:.1f} times as fast")


if __name__ == "__main__":
    main()
