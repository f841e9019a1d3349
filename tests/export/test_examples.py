import base64
import configparser
import http.server
import json
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import typer

import tfpath
from tests.helpers import draw_nuclei, run_example
from tfpath.cli.commands import app
from tfpath.report.pictures import save_picture
from tfpath.workflows.bundles import STARTER_FOLDER
from tfpath.workflows.encoders import find_model

EXPORT = Path(__file__).parents[2] / "export"


@pytest.fixture(scope="module")
def tiles(shared_slide, tmp_path_factory):
    tfpath.tile(shared_slide, images=True, output=(folder := tmp_path_factory.mktemp("tiles")))
    return sorted((folder / "section" / "tiles").iterdir())


@pytest.fixture(scope="module")
def expected(slide_model, shared_slide):
    row = tfpath.grade(shared_slide, model=slide_model).iloc[0]
    return pytest.approx([row[f"p_{name}"] for name in "123"], abs=1e-4)


def test_litert_alone_gives_tfpaths_grade(slide_model, tiles, expected):
    found = json.loads(run_example("grade_tiles.py", slide_model.path, tiles[0].parent))
    assert list(found.values()) == expected


@pytest.mark.usefixtures("published_weights")
def test_litert_alone_gives_the_features(tiles):
    import cv2

    encoder = find_model("mobilenetv2")
    features = encoder.model()(cv2.imread(tiles[0], cv2.IMREAD_COLOR_RGB)[None])["features"][0]
    found = json.loads(run_example("encode_tiles.py", encoder.path, tiles[0]))
    np.testing.assert_allclose(found, features, atol=1e-5)


def test_litert_alone_finds_the_nuclei(tmp_path):
    image, labels = draw_nuclei(200)
    save_picture(tmp_path / "a.png", image)
    _, *rows = run_example("find_nuclei.py", STARTER_FOLDER, tmp_path / "a.png").splitlines()
    hit = {labels[int(float(y)), int(float(x))] for x, y, *_ in (row.split(",") for row in rows)}
    assert len(hit) == pytest.approx(labels.max(), rel=0.05)


def test_plain_tensorflow_goes_from_files_to_the_grade(slide_model, tiles, expected):
    found = run_example("call_saved_model.py", slide_model.path, *tiles * 2, tensorflow=True)
    assert json.loads(found)["probabilities"][0] == expected


def test_the_serving_client_speaks_the_rest_api(slide_model, tiles, expected):
    """The server stands in for TensorFlow Serving, and calls the real signature."""
    import tensorflow as tf

    model = tf.saved_model.load(slide_model.path / "saved_model")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/models/grade:predict"
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            contents = tf.constant([base64.b64decode(of["b64"]) for of in body["inputs"]])
            outputs = model.signatures[body["signature_name"]](contents)
            self.send_response(200)
            self.end_headers()
            answer = {"outputs": {name: of.numpy().tolist() for name, of in outputs.items()}}
            self.wfile.write(json.dumps(answer).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1/models/grade"
        command = [sys.executable, EXPORT / "serving" / "client.py", address, *tiles]
        found = subprocess.run(command, capture_output=True, check=True, env={}).stdout
    assert json.loads(found)["probabilities"][0] == expected


def test_the_service_runs_a_command_that_exists():
    (unit := configparser.ConfigParser()).read(EXPORT / "tfpath-watch.service")
    _, name, *arguments = shlex.split(unit["Service"]["ExecStart"])
    parsed = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert Path(parsed["output"]).is_relative_to(f"/var/lib/{unit['Service']['StateDirectory']}")
    assert str(parsed["folder"]) == unit["Unit"]["RequiresMountsFor"]
