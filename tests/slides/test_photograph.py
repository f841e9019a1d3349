import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import tfpath
from benchmarks.composed import photograph
from tests.helpers import difference, python_without_tensorflow
from tfpath.slides.photograph import as_scanned
from tfpath.slides.section import read_section_file
from tfpath.slides.synthetic import synthetic_section

SIZE_PX = 1600, 1200


@pytest.fixture(scope="module")
def scan():
    """Half of it is fat, and it is small enough for an eyepiece's field."""
    image = synthetic_section(width_um=2000, height_um=2000, mpp=2).image
    return np.pad(image, ((80, 80), (80, 80), (0, 0)), mode="edge")


def shoot(scan, **options):
    return photograph(
        scan, np.random.default_rng(0), **{"size_px": SIZE_PX, "blur_px": 0.5} | options
    )


def measure(image, path, **options):
    Image.fromarray(image).save(path, quality=92, **options)
    return tfpath.density(path).iloc[0]


@pytest.mark.parametrize("ring", [False, True])
@pytest.mark.parametrize("light", [(245, 195, 130), (170, 185, 215)])
def test_the_light_and_the_eyepiece_change_nothing(scan, tmp_path, light, ring):
    row = measure(shoot(scan, light=light, ring=ring), tmp_path / "a.jpg")
    assert (row["density_percent"], row["needs_review"]) == (pytest.approx(50, abs=3), False)
    measure(shoot(scan, light=(243,) * 3, ring=False), tmp_path / "b.jpg")
    assert difference(*(read_section_file(tmp_path / f"{n}.jpg", 224) for n in "ab")) < 2


def test_a_cut_or_blurred_section_gets_its_figure_and_the_reason(scan, tmp_path):
    for reason, image in [
        ("frame cuts", shoot(scan, ring=False)[:, :900]),
        ("frame cuts", shoot(scan[300:-300, 300:-300])),
        ("blurred", shoot(scan, blur_px=4)),
        ("blurred", cv2.blur(shoot(scan), (15, 1))),
    ]:
        row = measure(image, tmp_path / "a.jpg")
        assert (row["needs_review"], row["density_percent"] > 0) == (True, True)
        assert reason in row["message"]


@pytest.mark.parametrize("suffix", ["jpg", "heic"])
def test_a_phone_held_sideways(scan, tmp_path, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    row = measure(shoot(scan), path := tmp_path / f"a.{suffix.upper()}", exif=exif.tobytes())
    assert row["density_percent"] == pytest.approx(50, abs=3)
    assert (tfpath.info(path)["height"], tfpath.info(path)["width"]) == SIZE_PX


def test_heic_without_its_extra_names_it(tmp_path):
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    code = "import tfpath; tfpath.density(sys.argv[1])"
    assert "'.[heic]'" in python_without_tensorflow(code, tmp_path, hidden=["pillow_heif"]).stderr


def test_a_scan_is_left_alone_even_with_black_padding(scan, tmp_path):
    padded = np.pad(scan, ((100, 100), (100, 100), (0, 0)))
    for image in (scan, padded):
        Image.fromarray(image).save(tmp_path / "a.png")
        with tfpath.open_slide(tmp_path / "a.png") as slide:
            assert as_scanned(slide, image).pixels is image


def test_a_real_sections_photograph_is_within_five_points(real_data, tmp_path):
    path = real_data / "slides" / "breast-B4.jpg"
    real = cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_2)[..., ::-1]
    row = measure(photograph(real, np.random.default_rng(0), ring=False), tmp_path / "a.jpg")
    expected = tfpath.density(path)["density_percent"].item()
    assert row["density_percent"] == pytest.approx(expected, abs=5)
