import cv2
import numpy as np
import pytest

import tfpath
from tfpath.slides.pyramid import write_image
from tfpath.slides.synthetic import synthetic_section


def focus(image, path, mpp=0.5, **options):
    write_image(path, image, mpp=mpp)
    return tfpath.analyze(path, tasks="focus", **options).iloc[0]


@pytest.mark.parametrize("sigma_um", [2, 6])
def test_a_real_slide_with_a_blurred_third_is_flagged(real_data, tmp_path, sigma_um):
    with tfpath.open_slide(real_data / "slides" / "CMU-1-Small-Region.svs") as slide:
        image = slide.plane(1).read(0, 0, slide.width_px, slide.height_px).pixels
    sharp = focus(image, tmp_path / "sharp.svs")
    image[-989:] = cv2.GaussianBlur(image, (0, 0), 2 * sigma_um)[-989:]
    blurred = focus(image, tmp_path / "blurred.svs", output=tmp_path / "out")
    assert (sharp["rescan"], blurred["rescan"]) == (False, True)
    assert sharp["blurred_percent"] < 2 and 25 < blurred["blurred_percent"] < 60
    assert "scan again: blurred" in (tmp_path / "out" / "index.html").read_text()
    assert (tmp_path / "out" / "blurred" / "focus.png").exists()


def test_real_fat_is_not_blur(real_data):
    folders = [real_data / "adipose" / name for name in ("fat", "mixed")]
    assert tfpath.analyze(folders, tasks="focus", mpp=0.5)["blurred_percent"].max() < 5


def test_smooth_stroma_is_not_blur_and_the_same_section_out_of_focus_is(tmp_path):
    made = synthetic_section(width_um=1200, height_um=900)
    smooth = made.image.copy()
    grain = np.random.default_rng(0).normal(0, 2, (*smooth.shape[:2], 1))
    smooth[:, :1200][made.tissue[:, :1200]] = (grain + np.array([230, 150, 190]))[:, :1200][
        made.tissue[:, :1200]
    ]
    assert focus(smooth, tmp_path / "smooth.svs")["blurred_percent"] < 5
    assert (
        focus(cv2.GaussianBlur(made.image, (0, 0), 5), tmp_path / "soft.svs")["blurred_percent"]
        > 80
    )
