import json
import os

import pytest

from tests.helpers import cli, python_without_tensorflow


def test_help_imports_nothing_heavy():
    result = python_without_tensorflow("import tfpath.cli; print(*sys.modules)")
    assert {"numpy", "pandas", "cv2", "pydantic"}.isdisjoint(result.stdout.split())
    assert "analyze" in cli("--help").stdout


def test_info_prints_json(shared_slide, feature_model):
    slide = json.loads(cli("info", shared_slide, "--json").stdout)
    assert (slide["width"], slide["height"], slide["mpp"]) == (2400, 1800, 0.5)
    assert json.loads(cli("info", feature_model.path, "--json").stdout)["arch"] == "acmil"
    assert "arch: acmil" in cli("info", feature_model.path).stdout


def test_a_failed_slide_exits_with_1_and_rows_go_to_standard_output(slide_path, tmp_path):
    assert cli("density", slide_path, "-o", tmp_path / "out").returncode == 0
    (slide_path.parent / "empty.svs").touch()
    result = cli("density", slide_path.parent, "-o", tmp_path / "out")
    assert result.returncode == 1
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["status", "failed", "ok"]
    assert "empty.svs: is empty" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("analyze missing.svs", "does not exist"),
        ("analyze slides --mpp 0", "--mpp is 0"),
        ("analyze slides --tasks colour", "No task is called 'colour'"),
        ("analyze slides --model slides", "is not a bundle"),
        ("density slides --labels missing.csv", "cannot be read"),
        ("density slides --workers 0", "at least 1"),
        ("tile slides --tile-size 0", "tile_size"),
        ("embed slides --encoder resnet19", "No encoder is called"),
        ("embed slides", "pip install '.[train]'"),
        ("train grade slides --labels a.csv -o model", "pip install '.[train]'"),
    ],
)
def test_a_wrong_call_exits_with_2_and_writes_nothing(slide_path, tmp_path, arguments, message):
    empty_cache = os.environ | {"TFPATH_CACHE": str(tmp_path / "cache")}
    result = cli(*arguments.split(), cwd=tmp_path, env=empty_cache)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["slides"]
