import numpy as np
import pytest

import tfpath
from tests.helpers import read_rows
from tfpath.slides.pyramid import write_image


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    """A block of 25 area units with a hole of 4.8, and a speck of 1.7."""
    image = np.full((3000, 4000, 3), 245, np.uint8)
    image[200:2760, 200:2760] = image[200:872, 3100:3772] = (200, 120, 180)
    image[872:1992, 872:1992] = 245
    write_image(path := tmp_path_factory.mktemp("clam") / "blocks.svs", image, mpp=0.5)
    return path


@pytest.mark.parametrize(("finder", "speck_tiles"), [("clam-tcga", 0), ("clam-biopsy", 9)])
def test_a_preset_keeps_what_is_large_enough(blocks, tmp_path, finder, speck_tiles):
    tfpath.tile(blocks, tissue_finder=finder, output=tmp_path)
    rows = read_rows(tmp_path / "blocks" / "tiles.csv")
    centres = np.array([[row["x_px"], row["y_px"]] for row in rows], int) + 112
    assert (centres[:, 0] > 3000).sum() == speck_tiles
    assert not ((centres > 900) & (centres < 1960)).all(axis=1).any()
    assert len(rows) - speck_tiles == 12 * 12 - 5 * 5


def test_the_default_preset_wants_a_larger_section(blocks, tmp_path):
    row = tfpath.tile(blocks, tissue_finder="clam", output=tmp_path).iloc[0]
    assert row["status"] == "failed"
    assert "Choose another with --tissue-finder" in row["message"]
