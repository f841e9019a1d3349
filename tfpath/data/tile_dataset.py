"""Slides as a tf.data dataset of tiles."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfpath.data.augment import augment_tiles
from tfpath.data.prefetching import prefetched
from tfpath.data.tile_blocks import BLOCK_SIDE_TILES, BlockReader, plan_blocks
from tfpath.data.tile_cache import cached_blocks, read_block, write_blocks
from tfpath.errors import UsageError
from tfpath.files import PathLike, Paths, cache_key, stamp
from tfpath.parallel import map_in_order, worker_count
from tfpath.progress import listing, progress_bar
from tfpath.settings import DEFAULT_TILE_MPP, DEFAULT_TILE_SIZE_PX
from tfpath.slides.discovery import check_distinct, find_slides, slide_name
from tfpath.slides.normalization import StainTarget
from tfpath.slides.tiles import TileGrid, Tiling
from tfpath.slides.tissue import METHOD_VERSION

# Together these hold about 250 MB of default tiles.
INTERLEAVED_BLOCKS = 16
SHUFFLED_TILES = 1024


class Blocks(NamedTuple):
    """Each block's slide, and a function from a block's number to its (image, coords) tiles."""

    slide_indices: list[int]
    read: Callable[[Any], tf.data.Dataset]


def tiles(
    slides: Paths,
    *,
    labels: Mapping[str, Any] | Sequence[Any] | None = None,
    tile_size: int = DEFAULT_TILE_SIZE_PX,
    tile_mpp: float = DEFAULT_TILE_MPP,
    mpp: float | None = None,
    batch_size: int | None = 32,
    shuffle: bool = False,
    augment: bool = False,
    stain_jitter: float = 0.2,
    stain: str | StainTarget | None = None,
    seed: int = 0,
    shard: tuple[int, int] = (0, 1),
    cache: PathLike | None = None,
) -> tf.data.Dataset:
    """Return the tissue tiles of slides, read in parallel and prefetched.

    Elements are dicts of `image` (uint8 RGB), `coords` (level-0 x and y) and `slide` (its name).
    With `labels`, given by slide name or in the slides' order, they are `(image, label)` pairs,
    as `fit` takes them. `augment` adds flips, quarter turns and stain jitter. Every epoch differs,
    and the same `seed` gives the same epochs. `shard=(index, count)` keeps one of `count`
    disjoint parts. `cache` is a folder for TFRecord files, which later calls read in place of
    the slides. `stain` normalises each tile first: "macenko", "reinhard", or a `StainTarget`.
    """
    if not 0 <= shard[0] < shard[1]:
        raise UsageError(f"shard is {shard}, but must be (index, count) with 0 <= index < count.")
    tiling = Tiling.of(tile_size, tile_mpp)
    target = StainTarget.of(stain) if isinstance(stain, str) else stain
    paths = find_slides(slides)
    names = list(map(slide_name, paths))
    check_distinct(zip(names, paths, strict=True))
    per_slide = tf.constant(names if labels is None else _in_order(labels, names))

    def plan(slide_index: int) -> list[TileGrid]:
        # Rotating the parts spreads slides' odd tiles evenly over the shards.
        return plan_blocks(
            paths[slide_index], mpp, tiling, ((shard[0] + slide_index) % shard[1], shard[1])
        )

    reader = BlockReader(paths, mpp)
    if cache is None:
        blocks = _from_slides(len(paths), plan, reader, tile_size)
    else:
        keys = [
            cache_key(METHOD_VERSION, stamp(path), mpp, tiling, (shard[0] + i) % shard[1], shard[1])
            for i, path in enumerate(paths)
        ]
        blocks = _from_cache([Path(cache) / key for key in keys], plan, reader, tile_size)
    if not blocks.slide_indices:
        raise UsageError(f"No tissue tiles were found in {listing(names)}.")

    dataset = _mixed(blocks, shuffle, seed).batch(batch_size or 32)
    draws = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)

    def finish(batch: tuple[Any, Any, Any], draw: Any) -> Any:
        images, coords, slide_indices = batch
        if target:
            normal = tf.numpy_function(
                lambda of: np.stack(list(map(target.apply, of))), [images], tf.uint8
            )
            images = tf.ensure_shape(normal, images.shape)
        if augment:
            changed = tf.numpy_function(
                augment_tiles, [images, tf.abs(draw), stain_jitter], tf.uint8
            )
            images = tf.ensure_shape(changed, images.shape)
        values = tf.gather(per_slide, slide_indices)
        return (
            {"image": images, "coords": coords, "slide": values}
            if labels is None
            else (images, values)
        )

    dataset = tf.data.Dataset.zip(dataset, draws).map(finish, num_parallel_calls=worker_count(None))
    return prefetched(dataset if batch_size else dataset.unbatch())


def _in_order(labels: Mapping[str, Any] | Sequence[Any], names: list[str]) -> np.ndarray:
    if not hasattr(labels, "keys"):
        if len(labels) != len(names):
            raise UsageError(f"There are {len(labels)} labels for {len(names)} slides.")
        return np.asarray(labels)
    by_name = dict(labels)
    if missing := [name for name in names if name not in by_name]:
        raise UsageError(f"labels has no entry for {listing(missing)}. Its keys are slide names.")
    return np.asarray([by_name[name] for name in names])


def _from_slides(
    count: int, plan: Callable[[int], list[TileGrid]], reader: BlockReader, tile_size: int
) -> Blocks:
    grids: list[tuple[int, TileGrid]] = []
    with progress_bar("Finding tissue", count, "slides") as advance:
        for index, planned in enumerate(map_in_order(plan, range(count), None)):
            grids += [(index, block) for block in planned]
            advance(1)

    def read(number: Any) -> tf.data.Dataset:
        def decode(at: Any) -> tuple[Any, Any]:
            images, coords = tf.numpy_function(
                lambda i: tuple(reader.read(*grids[i])), [at], (tf.uint8, tf.int64)
            )
            return tf.ensure_shape(images, (None, tile_size, tile_size, 3)), tf.ensure_shape(
                coords, (None, 2)
            )

        return tf.data.Dataset.from_tensors(number).map(decode).unbatch()

    return Blocks([index for index, _ in grids], read)


def _from_cache(
    folders: list[Path], plan: Callable[[int], list[TileGrid]], reader: BlockReader, tile_size: int
) -> Blocks:
    def fill(index: int) -> dict[str, int]:
        if not folders[index].exists():
            write_blocks(folders[index], (reader.read(index, block) for block in plan(index)))
        return cached_blocks(folders[index])

    files: list[tuple[int, str]] = []
    with progress_bar("Caching tiles", len(folders), "slides") as advance:
        for index, cached in enumerate(map_in_order(fill, range(len(folders)), None)):
            files += [(index, file) for file in cached]
            advance(1)
    file_names = tf.constant([file for _, file in files], tf.string)
    return Blocks(
        [index for index, _ in files], lambda number: read_block(file_names[number], tile_size)
    )


def _mixed(blocks: Blocks, shuffle: bool, seed: int) -> tf.data.Dataset:
    """Return (image, coords, slide index) tiles: block after block, or shuffled."""
    count = len(blocks.slide_indices)
    rows = tf.data.Dataset.from_tensor_slices((np.arange(count), blocks.slide_indices))
    if shuffle:
        rows = rows.shuffle(count, seed=seed)
    dataset = rows.interleave(
        lambda number, slide: blocks.read(number).map(lambda image, coords: (image, coords, slide)),
        cycle_length=INTERLEAVED_BLOCKS,
        # Longer than any block, so that unshuffled blocks come whole.
        block_length=1 if shuffle else 2 * BLOCK_SIDE_TILES**2,
        num_parallel_calls=min(worker_count(None), INTERLEAVED_BLOCKS),
        deterministic=True,
    )
    return dataset.shuffle(SHUFFLED_TILES, seed=seed) if shuffle else dataset
