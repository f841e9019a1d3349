"""Whether the paper's preset can learn a few real tiles by heart, from random weights.

Usage: python -m benchmarks.nuclei_overfit
"""

import keras
import numpy as np
import tensorflow as tf

import tfpath
from benchmarks.slides import DATA
from tfpath.slides.tiles import Tiling
from tfpath.stats.segmentation import score_instances
from tfpath.tasks.nuclei import Detector

TILES, SIDE_PX, MPP, ROUNDS, STEPS = 3, 128, 0.25, 4, 90
# Fewer proposals than the preset's, for a CPU.
SAMPLING = {"positive_rois": 12, "rois": 32, "train_candidates": 500, "train_proposals": 100}


def main() -> None:
    keras.utils.set_random_seed(0)
    truths = tfpath.read_nuclei(DATA / "monuseg", mpp=MPP)
    crops = tfpath.data.nuclei(truths, tile_mpp=MPP, crop_px=SIDE_PX, batch_size=1)
    tiles = crops.take(TILES).cache()
    fixed = list(tiles.as_numpy_iterator())
    model = tfpath.models.build("maskrcnn-resnet101", num_classes=1, pretrained=False, **SAMPLING)
    rate = keras.optimizers.schedules.CosineDecay(4e-4, ROUNDS * STEPS)
    model.compile(keras.optimizers.Adam(rate, global_clipnorm=5), steps_per_execution=TILES)
    network = tf.function(lambda images: model(images))
    detector = Detector(network, Tiling.of(SIDE_PX, MPP), 0, ["nucleus"])
    for number in range(1, ROUNDS + 1):
        model.fit(tiles.repeat(), steps_per_epoch=STEPS, shuffle=False, verbose=0)
        ajis = []
        for images, truth in fixed:
            instances = truth["instances"][0]
            found = detector.in_window(images[0], np.zeros(2), np.divide(instances.shape, SIDE_PX))
            labels = found.label_image(*instances.shape)
            ajis.append(score_instances(instances, labels, found.scores)["aji"])
        print(f"After {number * STEPS} steps: AJI {np.mean(ajis):.3f}", flush=True)


if __name__ == "__main__":
    main()
