import h5py
import numpy as np
import pytest

from tfpath import SlideError
from tfpath.batch.inputs import find_inputs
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


def test_tridents_and_stamps_files_say_how_they_were_made(tmp_path):
    coords = np.arange(8).reshape(4, 2)
    with h5py.File(tmp_path / "trident.h5", "w") as file:
        file.update(features=FEATURES, coords=coords)
        file["features"].attrs["encoder"] = "uni_v1"
        file["coords"].attrs.update(patch_size=256, patch_size_level0=512, target_magnification=20)
    with h5py.File(tmp_path / "stamp.h5", "w") as file:
        file.update(feats=FEATURES.astype(np.float16), coords=coords)
        file.attrs.update(unit="um", tile_size_um=256, extractor="uni")
    trident, stamp = (BagFile(tmp_path / name).read() for name in ("trident.h5", "stamp.h5"))
    assert (trident.tile_sides, trident.in_microns) == ((512, 512), False)
    assert trident.stated == {"TRIDENT": "uni_v1 on 256 px tiles at 20×"}
    assert (stamp.tile_sides, stamp.in_microns) == ((256, 256), True)
    np.testing.assert_array_equal(stamp.features, FEATURES, strict=True)


def test_clams_folder_gives_each_slide_once_with_its_coordinates(tmp_path):
    torch = pytest.importorskip("torch")
    for kind in ("h5_files", "pt_files"):
        (tmp_path / kind).mkdir()
    for name in "ab":
        torch.save(torch.from_numpy(FEATURES), tmp_path / "pt_files" / f"{name}.pt")
    with h5py.File(tmp_path / "h5_files" / "a.h5", "w") as file:
        file.update(features=FEATURES, coords=np.zeros((4, 2), np.int32))
    bags = [file.read() for file in find_inputs(tmp_path, features=True)]
    assert [bag.coords is None for bag in bags] == [False, True]
    np.testing.assert_array_equal(bags[1].features, FEATURES)


def test_a_pickle_of_more_than_tensors_is_not_run(tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"features": tmp_path}, tmp_path / "a.pt")
    with pytest.raises(SlideError, match="more than plain tensors"):
        BagFile(tmp_path / "a.pt").read()


def test_real_files_of_clam_and_hipt(real_data):
    pytest.importorskip("torch")
    coordinates, tensor = map(BagFile, sorted((real_data / "feature-files").iterdir()))
    assert tensor.read().features.shape[1] == 192
    with pytest.raises(SlideError, match="coordinates only"):
        coordinates.read()


def test_a_file_cannot_claim_any_size_or_stand_for_another(tmp_path):
    (secret := tmp_path / "secret").write_bytes(bytes(64))
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("features", (10**8, 1024), "f4", chunks=True)
    with h5py.File(tmp_path / "outside.h5", "w") as file:
        file.create_dataset("features", (4, 4), "f4", external=[(secret, 0, 64)])
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["features"] = h5py.ExternalLink("outside.h5", "features")
    for name, cause in {"huge": "limit", "outside": "file itself", "link": "file itself"}.items():
        with pytest.raises(SlideError, match=cause):
            BagFile(tmp_path / f"{name}.h5").read()


def test_an_archive_of_objects_is_not_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", features=np.array([print], object))
    with pytest.raises(SlideError, match="cannot be read"):
        BagFile(tmp_path / "a.npz").read()
