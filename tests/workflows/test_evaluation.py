import json

import pytest

import tfpath
from tests.helpers import cli, read_rows
from tfpath.cohort.tables import write_table


def test_it_leaves_out_and_names_the_training_patients(feature_cohort, feature_model, tmp_path):
    bags, labels = feature_cohort / "bags.npz", feature_cohort / "labels.csv"
    done = cli("evaluate", feature_model.path, bags, "--labels", labels, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    scores, own = json.loads((tmp_path / "metrics.json").read_bytes()), feature_model.manifest
    rows = read_rows(feature_model.path / "predictions.csv")
    assert set(scores["seen_in_training"]) == {r["patient"] for r in rows if r["split"] != "test"}
    for key in ("slides", "auc", "weighted_kappa", "confusion", "intervals"):
        assert scores[key] == own.metrics["test"][key]
    assert scores["seen_in_training"][-1] in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("label", "message"), [("4", "no class 4"), ("1", "no fair score")])
def test_what_cannot_be_scored_is_refused(feature_cohort, feature_model, tmp_path, label, message):
    rows = read_rows(feature_model.path / "predictions.csv")
    seen = [row | {"grade": label} for row in rows if row["split"] != "test"]
    write_table(labels := tmp_path / "labels.csv", seen, ["slide", "patient", "grade"])
    with pytest.raises(tfpath.UsageError, match=message):
        tfpath.evaluate(feature_model, feature_cohort / "bags.npz", labels=labels)
