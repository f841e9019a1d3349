import keras
import numpy as np
import pytest

import tfpath
from tfpath import data
from tfpath.data.tile_blocks import BlockReader
from tfpath.slides.pyramid import write_image
from tfpath.slides.synthetic import synthetic_section

SMALL = {"tile_size": 64, "tile_mpp": 1}


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    for name, share in {"dense": 1, "fatty": 0.02}.items():
        section = synthetic_section(width_um=900, height_um=900, dense_share=share)
        write_image(folder / f"{name}.svs", section.image, mpp=0.5)
    return folder


def epoch(dataset):
    """Map each tile's slide and corner to its pixels, in the order in which they come."""
    tiles = list(dataset.unbatch().as_numpy_iterator())
    found = {(t["slide"].decode(), *t["coords"].tolist()): t["image"].tobytes() for t in tiles}
    assert len(found) == len(tiles)
    return found


def test_it_gives_the_tiles_that_the_tile_command_gives(slides, tmp_path):
    found = epoch(data.tiles(slides, **SMALL))
    assert len(found) == tfpath.tile(slides, output=tmp_path, **SMALL)["tiles"].sum()
    (name, x_px, y_px), pixels = found.popitem()
    with tfpath.open_slide(slides / f"{name}.svs") as slide:
        assert pixels == slide.read_region(x_px, y_px, size_px=64, mpp=1).tobytes()


def test_epochs_differ_and_a_seed_repeats_them(slides):
    def two_epochs(seed):
        dataset = data.tiles(slides, shuffle=True, augment=True, seed=seed, **SMALL)
        return [list(epoch(dataset).items()) for _ in range(2)]

    first, second = two_epochs(1)
    assert [first, second] == two_epochs(1)
    assert first != two_epochs(2)[0]
    assert dict(first).keys() == dict(second).keys()
    assert list(dict(first)) != list(dict(second))
    # A pale tile that draws the same turn and nearly the same stain twice comes out the same.
    assert len(set(first) & set(second)) <= len(first) / 100


def test_shards_are_even_and_cover_every_tile_once(slides):
    shards = [epoch(data.tiles(slides, shard=(index, 3), **SMALL)) for index in range(3)]
    assert sorted(key for shard in shards for key in shard) == sorted(
        epoch(data.tiles(slides, **SMALL))
    )
    assert np.ptp(list(map(len, shards))) <= 2


def test_the_cache_is_read_in_place_of_the_slides(slides, tmp_path, monkeypatch):
    direct = epoch(data.tiles(slides, **SMALL))
    data.tiles(slides, cache=tmp_path, **SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(BlockReader, "read", None)
        assert epoch(data.tiles(slides, cache=tmp_path, **SMALL)) == direct
    assert len(epoch(data.tiles(slides, cache=tmp_path, tile_size=128, tile_mpp=1))) < len(direct)


@pytest.mark.filterwarnings("error:Your input ran out of data")
def test_a_stock_keras_model_trains_straight_from_svs_files(slides):
    keras.utils.set_random_seed(0)
    labels = {"dense": 1, "fatty": 0}
    dataset = data.tiles(slides, labels=labels, shuffle=True, augment=True, **SMALL)
    model = keras.Sequential(
        [
            keras.layers.Rescaling(1 / 32, -7),
            keras.layers.Conv2D(4, 3, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(1, activation="sigmoid"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    assert model.fit(dataset, epochs=5, shuffle=False, verbose=0).history["accuracy"][-1] > 0.9


def test_a_slide_without_a_label_is_named(slides):
    with pytest.raises(tfpath.UsageError, match="no entry for fatty"):
        data.tiles(slides, labels={"dense": 1})
