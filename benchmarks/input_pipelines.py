"""How long a training step waits for each tf.data pipeline.

Usage: python -m benchmarks.input_pipelines
"""

import time

import keras
import numpy as np
import tensorflow as tf

import tfpath
from benchmarks.slides import DATA, varied

TIMED_S = 15


def waiting(title: str, model: keras.Model, batches: tf.data.Dataset, **options: str) -> None:
    model.compile("adam", **options)
    step, source = tf.function(model.train_step, reduce_retracing=True), iter(batches.repeat())
    model.optimizer.build(model.trainable_weights)
    for _ in range(4):
        step(next(source))
    waited_s, steps, start_s = 0.0, 0, time.perf_counter()
    while (asked_s := time.perf_counter()) - start_s < TIMED_S:
        batch = next(source)
        waited_s, steps = waited_s + time.perf_counter() - asked_s, steps + 1
        float(step(batch)["loss"])
    took_s = time.perf_counter() - start_s
    print(f"{title}: {took_s / steps:.3f} s a step, {waited_s / took_s:.1%} waiting", flush=True)


def main() -> None:
    loss, rng = {"loss": "sparse_categorical_crossentropy"}, np.random.default_rng(0)
    slides = [varied()[name] for name in ("40×, JPEG", "20×, JPEG")]
    tiles = tfpath.data.tiles(slides, labels=[0, 1], shuffle=True, augment=True, stain="macenko")
    waiting("tiles, tumour network", tfpath.models.build("mobilenet"), tiles, **loss)
    images, labels = rng.integers(0, 256, (256, 224, 224, 3), np.uint8), rng.integers(0, 5, 256)
    sections = tfpath.data.sections(images, labels, augment=True, disturb=True)
    waiting("sections, vit-4", tfpath.models.build("vit-4"), sections, **loss)
    crops = tfpath.data.nuclei(tfpath.read_nuclei(DATA / "monuseg", mpp=0.25), classes=["nucleus"])
    waiting("nuclei, maskrcnn-edge", tfpath.models.build("maskrcnn-edge"), crops)
    features = [rng.standard_normal((rng.integers(1000, 3000), 512), np.float32) for _ in range(40)]
    bags = tfpath.data.bags(features, rng.integers(0, 3, 40), shuffle=True)
    waiting("bags, acmil", tfpath.models.build("acmil", feature_dim=512, num_classes=3), bags)


if __name__ == "__main__":
    main()
