"""StarDist's H&E network alone, with no reading or writing. Runs in its own environment.

Usage: stardist_peer.py MEGAPIXELS
Its time does not depend on weights or pixels, so both are random. It prints one JSON line.
"""

import json
import sys
import time

import numpy as np
import tensorflow as tf
from stardist.models import Config2D, StarDist2D

SIDES_PX = (256, 512, 1024)
TRIAL_MEGAPIXELS = 4


def main() -> None:
    config = Config2D(n_rays=32, grid=(2, 2), n_channel_in=3)  # That of 2D_versatile_he.
    model = StarDist2D(config, basedir=None).keras_model
    network = tf.function(lambda images: model(images, training=False))

    def seconds_per_megapixel(side_px: int, megapixels: float) -> float:
        tile = tf.constant(np.random.default_rng(0).random((1, side_px, side_px, 3), np.float32))
        network(tile)
        count, start_s = round(megapixels * 1e6 / side_px**2), time.perf_counter()
        for _ in range(count):
            network(tile)[0].numpy()
        return (time.perf_counter() - start_s) / (count * side_px**2 / 1e6)

    best_px = min(SIDES_PX, key=lambda side_px: seconds_per_megapixel(side_px, TRIAL_MEGAPIXELS))
    megapixels = float(sys.argv[1])
    work_s = megapixels * seconds_per_megapixel(best_px, megapixels)
    print(json.dumps({"work_s": work_s, "tile_px": best_px}))


if __name__ == "__main__":
    main()
