import pytest

import tfpath
from tfpath.batch.inputs import find_inputs
from tfpath.slides.discovery import find_slides


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_folder_gives_its_slides_and_no_side_files(tmp_path):
    touch(tmp_path, "a.SVS", "._a.SVS", "a.xml", "deep/b.ome.tif", "c.mrxs", "c/preview.jpg")
    found = find_slides([tmp_path, tmp_path / "a.SVS"])
    assert [path.name for path in found] == ["a.SVS", "c.mrxs", "b.ome.tif"]


def test_results_inside_the_slide_folder_are_not_slides(slide_path):
    tfpath.density(slide_path.parent, output=slide_path.parent / "results")
    assert find_slides(slide_path.parent) == [slide_path]


def test_two_files_with_one_name_are_an_error(tmp_path):
    touch(tmp_path, "one/a.svs", "two/A.tif")
    with pytest.raises(tfpath.UsageError, match="same slide name"):
        find_inputs(tmp_path)
