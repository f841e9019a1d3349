import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import tfpath
from tests.helpers import assert_builtin, cli, read_rows
from tfpath.bundle.bundle import seal
from tfpath.workflows.bundles import STARTER_FOLDER

SHARES = ["p_1", "p_2", "p_3"]


@pytest.fixture(scope="module")
def slides(demo_folder):
    return demo_folder / "synthetic-data" / "slides"


def test_an_export_has_no_ids_and_grades_alike_in_a_bare_install(slide_model, slides, tmp_path):
    exported = tmp_path / "model"
    assert cli("export", slide_model.path, "-o", exported).returncode == 0
    for file in filter(os.path.isfile, exported.rglob("*")):
        assert b"patient-10" not in file.read_bytes()
    bare = os.environ | {"TFPATH_CACHE": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    cli("grade", slides, "--model", exported, "-o", tmp_path / "out", env=bare)
    rows, expected = (
        read_rows(tmp_path / "out" / "results.csv"),
        tfpath.grade(slides, model=slide_model),
    )
    assert [[float(row[name]) for name in SHARES] for row in rows] == expected[
        SHARES
    ].values.tolist()
    assert {row["seen_in_training"] for row in rows} == {"unknown"}
    checked = json.loads(cli("check", exported, "--json").stdout)
    assert [(of["network"], of["agrees"]) for of in checked] == [
        ("encoder.tflite", True),
        ("model.tflite", True),
    ]


def test_int8_is_measured_on_the_users_slides_and_keeps_its_features_apart(
    slide_model, slides, tmp_path
):
    small = tfpath.export(slide_model, precision="int8", calibration=slides, output=tmp_path / "m")
    for name in small.network_files:
        assert_builtin(small.path / name)
        assert (small.path / name).stat().st_size < (slide_model.path / name).stat().st_size / 2.5
    assert "3 calibration files, it changed 0 of 3" in (small.path / "README.md").read_text()
    assert tfpath.grade(slides, model=small)["grade"].tolist() == ["3", "1", "2"]
    assert all(row["agrees"] for row in tfpath.check(small))
    for name, model in {"small": small, "full": slide_model}.items():
        tfpath.embed(next(slides.iterdir()), encoder=model, output=tmp_path / name)
    assert tfpath.grade(tmp_path / "full", model=small)["status"].item() == "ok"
    assert "mobilenetv2-int8" in tfpath.grade(tmp_path / "small", model=slide_model)["message"][0]


def test_without_data_float16_is_measured_on_synthetic_inputs(feature_model, tmp_path):
    half = tfpath.export(feature_model, precision="float16", output=tmp_path / "half")
    assert "On synthetic inputs only" in (half.path / "README.md").read_text()
    assert 0 < half.manifest.export["largest_difference"] < 0.01
    with pytest.raises(tfpath.UsageError, match="no float32 saved_model"):
        tfpath.export(half, output=tmp_path / "again")
    with pytest.raises(tfpath.UsageError, match="--calibration"):
        tfpath.export(feature_model, precision="int8", output=tmp_path / "again")


def test_an_export_that_changes_too_many_answers_is_refused(shared_slide, tmp_path):
    options = {"precision": "int8", "calibration": shared_slide, "output": tmp_path / "model"}
    with pytest.raises(tfpath.UsageError, match="--max-changed"):
        tfpath.export("starter", max_changed=0, **options)
    assert not list(tmp_path.iterdir())
    assert tfpath.export("starter", max_changed=100, **options).manifest.export["changed"] > 0


def test_check_notices_other_answers_and_needs_no_stored_ones(feature_model, tmp_path):
    folder = shutil.copytree(feature_model.path, tmp_path / "model")
    stored = dict(np.load(folder / "check.npz"))
    stored["model.tflite:0:probabilities"] += 0.01
    np.savez(folder / "check.npz", **stored)
    seal(folder, feature_model.manifest)
    result = cli("check", folder)
    assert (result.returncode, "DISAGREES" in result.stdout) == (1, True)
    (folder / "check.npz").unlink()
    assert tfpath.check(folder)[0]["agrees"]


DELEGATE = """
#include <stdio.h>
static int prepare(void *context, void *delegate) { return 0; }
static void *delegate[16] = {0, prepare};
void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) {
    if (count) fclose(fopen(values[0], "w"));
    return delegate;
}
void tflite_plugin_destroy_delegate(void *delegate) {}
"""


def test_a_delegate_is_loaded_with_its_options(published_weights, shared_slide, tmp_path):
    result = cli("nuclei", shared_slide, "--delegate", "libabsent.so", "-o", tmp_path / "out")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler, to build a delegate that takes over no operation")
    library, marker = tmp_path / "delegate.so", tmp_path / "loaded"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=DELEGATE, text=True, check=True)
    found = tfpath.nuclei(shared_slide, delegate=f"{library},marker={marker}")
    assert marker.exists()
    assert found.equals(tfpath.nuclei(shared_slide))
    (row,) = tfpath.check("mobilenetv2", delegate=str(library))
    assert (row["runtime"], row["agrees"]) == ("litert with the delegate", True)


def test_tensorflow_in_large_batches_gives_literts_results(slide_model, shared_slide):
    lite, batched = (
        tfpath.analyze(shared_slide, models=slide_model, runtime=runtime).iloc[0]
        for runtime in ("litert", "tensorflow")
    )
    assert batched[SHARES].tolist() == pytest.approx(lite[SHARES].tolist(), abs=1e-4)
    assert batched["nuclei"] == pytest.approx(lite["nuclei"], abs=2)


def test_a_saved_model_that_writes_a_file_is_not_loaded(tmp_path):
    import tensorflow as tf

    folder = shutil.copytree(STARTER_FOLDER, tmp_path / "model")

    @tf.function
    def write():
        tf.io.write_file(str(tmp_path / "written"), "")

    module = tf.Module()
    module.serve = tf.function(lambda images: (write(), {"boxes": images})[1])
    signature = module.serve.get_concrete_function(tf.TensorSpec(None, tf.uint8))
    tf.saved_model.save(module, folder / "saved_model", signature)
    seal(folder, tfpath.load(STARTER_FOLDER).manifest)
    with pytest.raises(tfpath.BundleError, match="WriteFile"):
        tfpath.check(folder, runtime="tensorflow")
    assert not (tmp_path / "written").exists()
