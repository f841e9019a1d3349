import h5py
import numpy as np
import pytest

from tfpath import SlideError
from tfpath.cohort.features import Bag, BagFile, Origin, bags_in, write_bag

FEATURES = np.arange(12, dtype=np.float32).reshape(4, 3)


def test_a_bag_reads_back_whole(tmp_path):
    bag = Bag(FEATURES, np.arange(8).reshape(4, 2), (448, 446), Origin("e", "abc", 224, 0.5))
    write_bag(tmp_path / "a.h5", bag)
    np.testing.assert_equal(vars(BagFile(tmp_path / "a.h5").read()), vars(bag))


def test_an_archive_holds_a_bag_per_slide(tmp_path):
    np.savez(tmp_path / "cohort.npz", **{"a.svs": FEATURES, "b.1": FEATURES[:1]})
    found = {file.name: len(file.read().features) for file in bags_in(tmp_path / "cohort.npz")}
    assert found == {"a": 4, "b.1": 1}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"coords": FEATURES}, "coordinates only"),
        ({"features": FEATURES * np.nan}, "NaN"),
        ({"feats": FEATURES[:0]}, "must not be empty"),
    ],
)
def test_a_useless_file_is_named_as_such(tmp_path, arrays, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(arrays)
    with pytest.raises(SlideError, match=message):
        BagFile(tmp_path / "a.h5").read()
