"""Decoded tiles in TFRecord files: a folder per slide, a file per block, a record per tile."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfpath.files import atomic_folder
from tfpath.slides.tiles import TileBatch

FEATURES = {
    "image": tf.io.FixedLenFeature((), tf.string),
    "coords": tf.io.FixedLenFeature((2,), tf.int64),
}


def write_blocks(path: Path, blocks: Iterable[TileBatch]) -> None:
    with atomic_folder(path) as folder:
        for index, block in enumerate(blocks):
            with tf.io.TFRecordWriter(
                str(folder / f"{index:06d}-{len(block.coords)}.tfrecord")
            ) as writer:
                for image, corner in zip(*block, strict=True):
                    example = tf.train.Example()
                    example.features.feature["image"].bytes_list.value.append(image.tobytes())
                    example.features.feature["coords"].int64_list.value.extend(corner.tolist())
                    writer.write(example.SerializeToString())


def cached_blocks(path: Path) -> dict[str, int]:
    """Return each block's file, and how many tiles are in it."""
    return {
        str(file): int(file.stem.split("-")[1]) for file in sorted(path.glob("[0-9]*.tfrecord"))
    }


def read_block(file: Any, tile_size: int) -> tf.data.Dataset:
    def parse(record: Any) -> tuple[Any, Any]:
        example = tf.io.parse_single_example(record, FEATURES)
        image = tf.io.decode_raw(example["image"], tf.uint8)
        return tf.reshape(image, (tile_size, tile_size, 3)), example["coords"]

    return tf.data.TFRecordDataset(file).map(parse)
