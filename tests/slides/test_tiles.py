from collections import Counter

import cv2
import numpy as np
import pytest

from tests.helpers import corrupt_tiles, difference
from tfpath import SlideError, map_tissue, open_slide
from tfpath.slides.openslide_source import OpenSlideSource
from tfpath.slides.pyramid import write_image
from tfpath.slides.slide import Slide
from tfpath.slides.stain import scale_stains
from tfpath.slides.tiles import Tiling, map_tiles, plan_tiles

TILING = Tiling.of(224, 0.5)


def read_all(slide, grid=None, workers=2):
    grid = grid or plan_tiles(slide, map_tissue(slide), TILING)
    batches = map_tiles(lambda batch: batch.images, slide, grid, workers=workers)
    coords, images = zip(*batches, strict=True)
    return np.concatenate(coords), np.concatenate(images)


@pytest.fixture(scope="module")
def fine_slide(section, tmp_path_factory):
    path = tmp_path_factory.mktemp("fine") / "fine.svs"
    enlarged = cv2.resize(section.image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    write_image(path, enlarged, mpp=0.25)
    return path


def test_tiles_show_the_tissue_at_their_coordinates(section, shared_slide):
    with open_slide(shared_slide) as slide:
        coords, images = read_all(slide)
    assert len(coords) * 224**2 == pytest.approx(section.tissue.sum(), rel=0.15)
    for (x, y), image in zip(coords, images, strict=True):
        assert difference(image, section.image[y : y + 224, x : x + 224]) < 4
        assert section.tissue[y : y + 224, x : x + 224].mean() > 0.3


def test_20x_and_40x_scans_give_the_same_tiles(shared_slide, fine_slide):
    with open_slide(shared_slide) as coarse, open_slide(fine_slide) as fine:
        at_20x = {tuple(2 * corner): tile for corner, tile in zip(*read_all(coarse), strict=True)}
        at_40x = {tuple(corner): tile for corner, tile in zip(*read_all(fine), strict=True)}
    shared = at_20x.keys() & at_40x.keys()
    assert len(shared) >= 0.95 * max(len(at_20x), len(at_40x))
    assert np.mean([difference(at_20x[corner], at_40x[corner]) for corner in shared]) < 3


def test_half_scale_decoding_matches_the_general_path(fine_slide):
    with open_slide(fine_slide) as fast, Slide(fine_slide, OpenSlideSource(fine_slide)) as general:
        grid = plan_tiles(fast, map_tissue(fast), TILING)
        assert difference(read_all(fast, grid)[1], read_all(general, grid)[1]) < 2


def test_each_stored_tile_is_decoded_once_at_half_scale(fine_slide, monkeypatch):
    with open_slide(fine_slide) as slide:
        grid = plan_tiles(slide, map_tissue(slide), TILING)
        calls, read_chunk = Counter(), slide.source.read_chunk
        monkeypatch.setattr(
            slide.source, "read_chunk", lambda *key: calls.update([key]) or read_chunk(*key)
        )
        read_all(slide, grid, workers=1)
    assert set(calls.values()) == {1}
    assert {(level, reduction) for level, _, _, reduction in calls} == {(0, 2)}


@pytest.mark.parametrize("general", [False, True])
def test_a_corrupt_tile_is_dropped_and_the_rest_survive(slide_path, general):
    with open_slide(slide_path) as slide:
        grid = plan_tiles(slide, map_tissue(slide), Tiling.of(64, 0.5))
    corrupt_tiles(slide_path, [34])  # Covers x from 1,024 and y from 768.
    with Slide(slide_path, OpenSlideSource(slide_path)) if general else open_slide(slide_path) as s:
        coords, _ = read_all(s, grid)
    lost = set(map(tuple, grid.coords.tolist())) - set(map(tuple, coords.tolist()))
    assert lost == {(x, y) for x in range(1024, 1280, 64) for y in range(768, 1024, 64)}


def test_many_corrupt_tiles_fail_the_slide(slide_path):
    corrupt_tiles(slide_path, range(30, 50))
    with open_slide(slide_path) as slide, pytest.raises(SlideError, match="cannot be decoded"):
        read_all(slide)


def test_stain_scaling_darkens_tissue_and_leaves_white(section):
    tile = section.image[800:1000, 1000:1200].copy()
    tile[0] = 255
    assert difference(scale_stains(tile, 1, 1), tile) < 0.1
    darker = scale_stains(tile, 1.3, 1.3)
    assert (darker[0] == 255).all()
    assert darker.mean() < tile.mean() - 2
