import pytest

from tfpath.files import atomic_file, atomic_folder, strip_suffix, walk_files
from tfpath.settings import SLIDE_SUFFIXES


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("whole")
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as temporary:
        temporary.write_text("ha")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]


def test_a_folder_with_files_is_never_replaced(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mine.txt").touch()
    with pytest.raises(OSError), atomic_folder(tmp_path / "model") as folder:
        (folder / "new.txt").touch()
    assert walk_files(tmp_path) == [tmp_path / "model" / "mine.txt"]


@pytest.mark.parametrize(
    ("name", "stem"), [("a.b.c.SVS", "a.b.c"), ("x.ome.tif", "x"), ("x.1", "x.1")]
)
def test_only_the_format_suffix_is_stripped(name, stem):
    assert strip_suffix(name, SLIDE_SUFFIXES) == stem
