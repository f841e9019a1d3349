from tests.helpers import cli, read_rows


def test_the_demo_recovers_what_it_generated(demo_folder):
    dense, fatty, mixed = rows = read_rows(demo_folder / "results.csv")
    assert [row["grade"] for row in (fatty, mixed, dense)] == ["1", "2", "3"]
    assert [row["density_class"] for row in (fatty, mixed, dense)] == ["2", "3", "5"]
    assert {row["seen_in_training"] for row in rows} == {"False"}


def test_without_tensorflow_it_runs_the_rest_and_names_the_extra(tmp_path):
    result = cli("demo", "-o", tmp_path)
    assert result.returncode == 0
    assert "pip install '.[train]'" in result.stderr
    assert [row["status"] for row in read_rows(tmp_path / "results.csv")] == ["ok"] * 3
