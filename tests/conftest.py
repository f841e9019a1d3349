import os
import shutil
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import tfpath
from tests.helpers import OPEN_ENCODERS, draw_nuclei, made_once
from tfpath.cohort.tables import write_table
from tfpath.report.pictures import save_picture
from tfpath.settings import ENCODER_REPOSITORIES
from tfpath.slides.pyramid import write_image
from tfpath.slides.synthetic import synthetic_section

if "PYTEST_XDIST_WORKER" in os.environ:  # The cores are taken, and idle threads would only spin.
    os.environ.update(
        dict.fromkeys(["TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    )

# Hundreds of child processes would each compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")


SLOWEST = (
    "test_docs",
    "train/test_nuclei",
    "train/test_devices",
    "train/",
    "models/",
    "workflows/",
)


def pytest_collection_modifyitems(items):
    """Start the slowest files first, so that the processes finish together."""
    items.sort(key=lambda item: [name in item.nodeid for name in SLOWEST], reverse=True)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFPATH_CACHE", str(made_once(tmp_path_factory, "cache", Path.mkdir)))
        yield


@pytest.fixture(scope="module")
def unoptimised_graphs():
    """For short trainings, where optimising a large graph takes longer than running it."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TFPATH_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs real data: set TFPATH_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def published_weights():
    from tfpath.weights.hub import fetch_weights

    try:
        for name in OPEN_ENCODERS:
            fetch_weights(ENCODER_REPOSITORIES[name])
    except tfpath.UsageError:
        pytest.skip("needs the encoders' weights from the Hugging Face Hub")


@pytest.fixture(scope="session")
def section():
    """A 2,400 × 1,800 px section at 0.5 µm/px, half of it fat."""
    return synthetic_section(width_um=1200, height_um=900)


@pytest.fixture(scope="session")
def shared_slide(section, tmp_path_factory):
    path = tmp_path_factory.mktemp("slide") / "section.svs"
    write_image(path, section.image, mpp=0.5)
    return path


@pytest.fixture
def slide_path(shared_slide, tmp_path):
    """A copy that the test may damage."""
    (tmp_path / "slides").mkdir()
    return Path(shutil.copy(shared_slide, tmp_path / "slides"))


@pytest.fixture(scope="session")
def feature_cohort(tmp_path_factory):
    """Ninety patients with two bags each, in which a third of the tiles show the grade."""
    folder, rng = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    bags, rows = {}, []
    for index in range(180):
        name, grade = f"s{index:03d}", index // 2 % 3 + 1
        bags[name] = rng.standard_normal((rng.integers(6, 30), 16), np.float32)
        bags[name][::3, grade] += 5
        rows.append({"slide": name, "patient": f"p{index // 2}", "grade": grade})
        rows[-1] |= {"mitosis": 4 - grade, "Tumour type": "ILC" if grade == 1 else "IDC"}
    np.savez(folder / "bags.npz", **bags)
    write_table(folder / "labels.csv", rows, list(rows[0]))
    return folder


@pytest.fixture(scope="session")
def feature_model(feature_cohort, tmp_path_factory):
    def train(output):
        labels = feature_cohort / "labels.csv"
        tfpath.train_grade(feature_cohort / "bags.npz", labels=labels, output=output, epochs=6)

    return tfpath.load(made_once(tmp_path_factory, "feature-model", train))


@pytest.fixture(scope="session")
def demo_folder(published_weights, tmp_path_factory):
    return made_once(tmp_path_factory, "demo", lambda folder: tfpath.demo(output=folder))


@pytest.fixture(scope="session")
def slide_model(demo_folder):
    """A grade bundle that carries its encoder."""
    return tfpath.load(demo_folder / "synthetic-data" / "model")


@pytest.fixture(scope="session")
def annotated(tmp_path_factory):
    """Five images of drawn nuclei at 0.5 µm/px. In all but the last, the darker are of class 2."""
    folder = tmp_path_factory.mktemp("annotated")
    for index in range(5):
        image, labels = draw_nuclei(192, seed=index)
        dark = (labels > 0) & (labels % 3 == 0)
        image[dark] //= 3
        save_picture(folder / "images" / f"{index}.png", image)
        save_picture(folder / "instances" / f"{index}.png", labels)
        if index < 4:
            save_picture(folder / "classes" / f"{index}.png", (labels > 0).astype(np.uint8) + dark)
    return folder
