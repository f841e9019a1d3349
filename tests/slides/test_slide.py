import cv2
import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from tests.helpers import difference
from tfpath import SlideError, UsageError, open_slide
from tfpath.slides.openslide_source import OpenSlideSource
from tfpath.slides.pyramid import write_image
from tfpath.slides.slide import Slide


@pytest.fixture(scope="module")
def image(section):
    return np.ascontiguousarray(section.image[500:1100, 600:1400])


def whole(path):
    with open_slide(path, mpp=0.5) as slide:
        return slide.read_region(0, 0, size_px=(slide.width_px, slide.height_px), mpp=0.5)


@pytest.mark.parametrize("rgb_jpeg", [True, False])
def test_both_jpeg_colour_spaces_decode_as_openslide_decodes_them(image, tmp_path, rgb_jpeg):
    write_image(path := tmp_path / "a.svs", image, mpp=0.5, rgb_jpeg=rgb_jpeg)
    expected = openslide.OpenSlide(path).read_region((0, 0), 0, (800, 600)).convert("RGB")
    assert difference(whole(path), np.asarray(expected)) < 0.5
    assert difference(whole(path), image) < 3


@pytest.mark.parametrize(
    "options",
    [
        {"tile": (128, 128), "compression": "lzw"},
        {"rowsperstrip": 37, "compression": "zlib"},
        {"tile": (256, 256), "ome": True},
        {},
    ],
)
def test_lossless_tiffs_read_exactly(image, tmp_path, options):
    tifffile.imwrite(path := tmp_path / "é a.TIF", image, photometric="rgb", **options)
    assert np.array_equal(whole(path), image)


def test_separate_colour_planes_read_exactly(image, tmp_path):
    planes = image.transpose(2, 0, 1)
    tifffile.imwrite(path := tmp_path / "a.tif", planes, photometric="rgb", tile=(128, 128))
    assert np.array_equal(whole(path), image)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_are_scaled(image, tmp_path, suffix):
    cv2.imwrite(path := str(tmp_path / f"a{suffix}"), image[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(whole(path), image)


def test_transparent_areas_are_glass(image, tmp_path):
    rgba = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    rgba[:100] = 0
    Image.fromarray(rgba).save(path := tmp_path / "a.png")
    assert (whole(path)[:100] == 255).all()
    assert np.array_equal(whole(path)[100:], image[100:])


def test_a_photograph_is_turned_upright(image, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(image)).save(path := tmp_path / "a.jpg", exif=exif, quality=95)
    assert difference(whole(path), image) < 3


@pytest.fixture(scope="module")
def lossless(image, tmp_path_factory):
    path = tmp_path_factory.mktemp("lossless") / "a.tif"
    tifffile.imwrite(path, image, tile=(64, 96))
    with open_slide(path, mpp=0.5) as slide:
        yield slide


@given(st.integers(-300, 900), st.integers(-300, 700), st.integers(1, 300), st.integers(1, 300))
def test_any_rectangle_is_the_image_with_white_around_it(image, lossless, x, y, width, height):
    padded = np.pad(image, ((300, 400), (300, 400), (0, 0)), constant_values=255)
    region = lossless.read_region(x, y, size_px=(width, height), mpp=0.5)
    assert np.array_equal(region, padded[y + 300 :, x + 300 :][:height, :width])


@pytest.mark.parametrize("dpi", [72, 96, 300])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_printers_resolution_is_no_resolution(image, tmp_path, dpi, suffix):
    Image.fromarray(image).save(path := tmp_path / f"a{suffix}", dpi=(dpi, dpi))
    with open_slide(path) as slide, pytest.raises(SlideError, match="--mpp"):
        assert slide.mpp is None
        slide.read_region(0, 0, size_px=64, mpp=0.5)


def test_the_objective_power_stands_in_and_is_recorded(image, tmp_path):
    options = {"tile": (256, 256), "compression": "jpeg", "metadata": None}
    tifffile.imwrite(tmp_path / "a.svs", image, description="Aperio x\n|AppMag = 40", **options)
    with open_slide(tmp_path / "a.svs") as slide:
        assert (slide.mpp, slide.info()["mpp_source"]) == (0.25, "objective power")


def test_a_coarse_slide_is_not_enlarged(shared_slide):
    with open_slide(shared_slide, mpp=0.8) as slide, pytest.raises(SlideError, match="coarser"):
        slide.read_region(0, 0, size_px=64, mpp=0.5)


@pytest.mark.parametrize("mpp", [0, -1, float("nan"), float("inf")])
def test_an_impossible_resolution_is_refused(shared_slide, mpp):
    with pytest.raises(UsageError, match="--mpp"):
        open_slide(shared_slide, mpp=mpp)


@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
def test_a_cut_file_is_refused_by_name(slide_path, kept):
    content = slide_path.read_bytes()
    slide_path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(SlideError, match=r"section\.svs"):
        open_slide(slide_path)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_greyscale_is_refused(image, tmp_path, suffix):
    Image.fromarray(image[..., 0]).save(path := tmp_path / f"a{suffix}")
    with pytest.raises(SlideError, match="not brightfield RGB"):
        open_slide(path)


@pytest.mark.parametrize(
    ("name", "mpp"),
    [
        ("CMU-1-Small-Region.svs", 0.499),
        ("OS-1-detail.ome.tif", 0.227),
        ("camelyon_jpeg.dcm", 28.97),
        ("breast-B4.jpg", None),
    ],
)
def test_real_files_state_their_resolution(real_data, name, mpp):
    with open_slide(real_data / "slides" / name) as slide:
        assert slide.mpp == (mpp and pytest.approx(mpp, rel=0.005))


@pytest.mark.parametrize("shrink", [1, 2, 4])
def test_the_fast_path_gives_openslides_pixels_on_a_real_scan(real_data, shrink):
    path = real_data / "slides" / "CMU-1-Small-Region.svs"
    with open_slide(path) as fast, Slide(path, OpenSlideSource(path)) as general:
        assert fast.source.reader == "tifffile"
        regions = [
            s.read_region(800, 800, size_px=256, mpp=0.499 * shrink) for s in (fast, general)
        ]
    assert difference(*regions) < 2
