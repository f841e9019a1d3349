import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfpath
from tests.helpers import draw_nuclei
from tfpath.report.pictures import save_picture
from tfpath.slides.array_source import ArraySource
from tfpath.slides.slide import Slide
from tfpath.slides.stain import scale_stains
from tfpath.slides.synthetic import GLASS_RGB, synthetic_section
from tfpath.slides.tissue import Region
from tfpath.slides.tissue.masks import fill_narrow, keep_wide, rescale


def generated(**options):
    return synthetic_section(width_um=2400, height_um=1800, mpp=2, **options)


@pytest.fixture
def map_of(tmp_path):
    def map_of(image, mpp=None):
        save_picture(tmp_path / "a.png", np.ascontiguousarray(image, np.uint8))
        with tfpath.open_slide(tmp_path / "a.png", mpp=mpp) as slide:
            return tfpath.map_tissue(slide)

    return map_of


def agreement(tissue, section):
    truth = np.where(section.fibroglandular, Region.FIBROGLANDULAR, section.tissue)
    return np.mean(tissue.regions == rescale(truth.astype(np.uint8), tissue.regions.shape))


@pytest.mark.parametrize("mpp", [2, None])
@pytest.mark.parametrize(
    "change",
    [lambda x: x, lambda x: 243 - 0.45 * (243.0 - x), lambda x: x * np.array([1, 0.9, 0.95])],
    ids=["plain", "pale", "pink glass"],
)
def test_fat_is_told_from_glass_and_from_stroma(map_of, change, mpp):
    section = generated()
    assert agreement(map_of(change(section.image), mpp), section) > 0.93


def test_a_frame_full_of_tissue_is_all_tissue(map_of):
    assert map_of(generated(dense_share=1).image[250:650, 350:850]).tissue.mean() > 0.98


def test_pen_is_ink_and_not_tissue(map_of):
    clean, marked = generated(), generated(pen=True)
    pen = np.abs(clean.image.astype(int) - marked.image).max(axis=-1) > 60
    tissue = map_of(marked.image)
    assert (tissue.regions[pen] == Region.INK).mean() > 0.95
    assert tissue.section_count == 1


def test_sections_are_numbered_largest_first(map_of):
    large = generated().image
    small = np.full_like(large, GLASS_RGB)
    small[200:700, 300:900] = synthetic_section(width_um=1200, height_um=1000, mpp=2).image
    tissue = map_of(np.hstack([small, large]), 2)
    assert tissue.section_count == 2
    assert (tissue.sections[450, 600], tissue.sections[450, 1800]) == (2, 1)


def test_noisy_blank_glass_has_no_tissue(map_of):
    glass = np.random.default_rng(0).normal(238, 2, (600, 800, 3))
    assert map_of(glass).section_count == 0


def test_the_area_needs_a_resolution(map_of):
    section = generated()
    assert map_of(section.image).tissue_mm2 is None
    assert map_of(section.image, 2).tissue_mm2 == pytest.approx(section.tissue.sum() * 4e-6, 0.05)


@given(st.integers(0, 1000), st.floats(1, 8))
def test_opening_only_removes_and_closing_only_adds(seed, radius_px):
    mask = cv2.blur(np.random.default_rng(seed).standard_normal((60, 80)), (9, 9)) > 0
    assert not (keep_wide(mask, radius_px) & ~mask).any()
    assert not (mask & ~fill_narrow(mask, radius_px)).any()


def test_real_glass_is_empty_and_real_fat_is_fat(real_data):
    assert set(tfpath.density(real_data / "adipose" / "glass")["status"]) == {"no_tissue"}
    fat = tfpath.density(real_data / "adipose" / "fat", mpp=0.5)
    assert (fat["density_percent"] < 15).all()
    assert (fat["tissue_mm2"] > 0.85 * 0.512**2).all()


def test_every_real_overview_has_tissue(real_data):
    assert set(tfpath.density(real_data / "thumbnails")["status"]) == {"ok"}


def test_real_fluorescence_is_refused(real_data):
    row = tfpath.density(real_data / "slides" / "fluorescence.ndpi").iloc[0]
    assert row["status"] == "failed"
    assert "not brightfield" in row["message"]


def test_corners_stay_tissue_when_the_glass_around_is_narrow(tmp_path):
    margins = (128, 128), (128, 128), (0, 0)
    image = np.pad(draw_nuclei(384)[0], margins, constant_values=243)
    found = tfpath.map_tissue(Slide(tmp_path, ArraySource(image, None), 0.5))
    assert found.tissue[128:-128, 128:-128].mean() > 0.99


def test_heavily_stained_tissue_is_not_taken_for_fluorescence(tmp_path):
    image = scale_stains(draw_nuclei(256)[0], 4, 4)
    image[:40, :40] = (215, 170, 210)
    assert tfpath.map_tissue(Slide(tmp_path, ArraySource(image, None), 0.5)).section_count == 1
