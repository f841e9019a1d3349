import pytest

import tfpath
from export.grade_tiles import grade


def test_the_litert_example_gives_tfpaths_grade(slide_model, shared_slide, tmp_path):
    tfpath.tile(shared_slide, images=True, output=tmp_path)
    row = tfpath.grade(shared_slide, model=slide_model).iloc[0]
    expected = {name: row[f"p_{name}"] for name in "123"}
    found = grade(slide_model.path, tmp_path / "section" / "tiles")
    assert found == pytest.approx(expected, abs=1e-4)
