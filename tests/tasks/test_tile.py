import numpy as np
from PIL import Image

import tfpath
from tests.helpers import read_rows


def test_images_match_their_coordinates_and_a_new_tiling_replaces_them(slide_path, tmp_path):
    for tile_size in (224, 448):
        table = tfpath.tile(slide_path, tile_size=tile_size, images=True, output=tmp_path / "out")
    folder = tmp_path / "out" / "section"
    rows = read_rows(folder / "tiles.csv")
    assert len(rows) == table["tiles"].item() == len(list((folder / "tiles").iterdir()))
    x_px, y_px = int(rows[-1]["x_px"]), int(rows[-1]["y_px"])
    with tfpath.open_slide(slide_path) as slide:
        expected = slide.read_region(x_px, y_px, size_px=448, mpp=0.5)
    assert np.array_equal(Image.open(folder / "tiles" / f"{x_px}_{y_px}.png"), expected)
