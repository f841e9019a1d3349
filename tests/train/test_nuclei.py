import json
import shutil
import tomllib
from pathlib import Path

import pytest

import tfpath
from tests.helpers import cli, read_rows
from tfpath.cohort.tables import write_table
from tfpath.tasks.seen import TrainingIds, inherited_rows
from tfpath.train.nuclei import fit
from tfpath.train.nuclei.settings import NucleiSettings

pytestmark = pytest.mark.usefixtures("unoptimised_graphs")

QUICK = {
    "epochs": 3,
    "steps_per_epoch": 61,
    "learning_rate": 4e-3,
    "crop_px": 64,
    "stain_jitter": 0.05,
}
SPLITS = "slide,patient,split\n0,a,test\n1,b,val\n2,c,train\n3,c,train\n4,d,train\n"


@pytest.fixture(scope="module")
def tuned(annotated, tmp_path_factory):
    """The starter, fine-tuned to two new classes in a run that is killed in its second epoch."""
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "labels.csv").write_text(SPLITS)
    options = {"labels": folder / "labels.csv", "classes": "pale,dark", "init": "starter", **QUICK}
    validate, validated = fit._validate, []

    def validate_or_die(*arguments):
        validated.append(True)
        if len(validated) == 2:
            raise KeyboardInterrupt
        return validate(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "_validate", validate_or_die)
        with pytest.raises(KeyboardInterrupt):
            tfpath.train_nuclei(annotated, mpp=0.5, output=folder / "model", **options)
        bundle = tfpath.train_nuclei(annotated, mpp=0.5, output=folder / "model", **options)
    assert len(validated) == 4, "the first epoch was run again"
    return bundle


def test_fine_tuning_learns_new_classes_and_keeps_the_licence(tuned):
    manifest = tuned.manifest
    assert (manifest.classes, manifest.mpp) == (["dark", "pale"], 0.5)
    assert manifest.metrics["test"]["aji"] > 0.75
    assert min(scores["f1_0.5"] for scores in manifest.metrics["test"]["per_class"].values()) > 0.8
    assert manifest.data["train"]["patients"] == 2
    assert "non-commercial" in manifest.licence
    assert sorted(path.name for path in tuned.path.parent.iterdir()) == ["labels.csv", "model"]


def test_analyze_uses_a_given_model_in_place_of_the_starter(tuned, annotated, tmp_path):
    tfpath.analyze(annotated / "images" / "0.png", models=[tuned], mpp=0.5, output=tmp_path)
    assert {row["class"] for row in read_rows(tmp_path / "0" / "nuclei.csv")} == {"dark", "pale"}
    with pytest.raises(tfpath.UsageError, match="Two bundles"):
        tfpath.analyze(annotated / "images", models=[tuned, "starter"])


def test_evaluate_needs_no_tensorflow_and_names_training_images(tuned, annotated, tmp_path):
    result = cli(
        "evaluate", tuned.path, annotated, "--mpp", 0.5, "--classes", "pale,dark", "-o", tmp_path
    )
    assert result.returncode == 0
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    assert metrics["seen_in_training"] == ["1", "2", "3", "4"]
    assert metrics["per_image"][0]["aji"] == pytest.approx(tuned.manifest.metrics["test"]["aji"])
    assert metrics["per_class"].keys() == {"dark", "pale"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f"{kind}: " in page for kind in ("Best", "Median", "Worst"))


def test_evaluate_does_not_overwrite_a_training_report(tuned, annotated, tmp_path):
    copy = shutil.copytree(tuned.path, tmp_path / "copy")
    with pytest.raises(tfpath.UsageError, match="did not write"):
        tfpath.evaluate(copy, annotated, mpp=0.5, output=copy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arch": "unet"}, "maskrcnn-edge"),
        ({"epoch": 1}, "epoch: Extra"),
        ({"init": "starter", "arch": "maskrcnn-resnet50"}, "is a maskrcnn-edge"),
        ({"init": "starter", "mpp": 1}, "coarser"),
        ({"classes": "pale"}, "names only 1"),
        ({"config": "missing.toml"}, "cannot be read"),
    ],
)
def test_a_wrong_call_writes_nothing(annotated, tmp_path, options, message):
    with pytest.raises(tfpath.UsageError, match=message):
        tfpath.train_nuclei(annotated, output=tmp_path / "model", **{"mpp": 0.5} | options)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["nuclei_paper", "nuclei_starter"])
def test_the_recipes_settings_are_valid(name):
    text = (Path(__file__).parents[2] / "training" / f"{name}.toml").read_text(encoding="utf-8")
    assert NucleiSettings(**tomllib.loads(text)).arch.startswith("maskrcnn")


def test_fine_tuning_never_tests_on_what_an_earlier_model_has_seen(tuned, annotated, tmp_path):
    assert TrainingIds(tuned).has("TCGA-18-5592-01Z-00-DX1", None) is True  # The starter's.
    labels = tmp_path / "labels.csv"
    labels.write_text("slide,patient,split\n0,a,val\n1,b,val\n2,c,test\n3,c,test\n4,d,train\n")
    options = {"labels": labels, "init": tuned, "mpp": 0.5, "dry_run": True}
    plan = tfpath.train_nuclei(annotated, output=tmp_path / "model", **options)
    assert [(row["set"], row["images"]) for row in plan.sets] == [("train", 4), ("val", 1)]


def test_an_exported_starting_model_leaves_it_unknown_who_was_seen(tuned, tmp_path):
    rows = [{"slide": "a", "patient": "p", "split": "train"}]
    rows += inherited_rows(tfpath.export(tuned, output=tmp_path / "exported"), ["a"])
    write_table(tmp_path / "predictions.csv", rows, list(rows[0]))
    ids = TrainingIds(tfpath.Bundle(tmp_path, tuned.manifest))
    assert (ids.has("b", "p"), ids.has("b", "q")) == (True, "unknown")
