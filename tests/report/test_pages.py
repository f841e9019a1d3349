import shutil

import pytest
from playwright.sync_api import sync_playwright

import tfpath

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
ODD_NAME = "<img src=x onerror=alert(1)> #1 100%"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """An offline page, on which any error, dialog or request for the network fails the test."""
    page, faults = browser.new_page(offline=True), []
    for event in ("pageerror", "requestfailed", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    yield page
    page.close()
    assert not faults


def shown_pictures(page):
    page.wait_for_function("[...document.images].every((image) => image.complete)")
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert all(widths)
    return len(widths)


def test_the_cohort_sorts_and_leads_to_each_slide(page, demo_folder):
    page.goto((demo_folder / "index.html").as_uri())
    assert shown_pictures(page) == 3
    assert "Synthetic data" in page.inner_text("main")
    for expected in (["1", "2", "3"], ["3", "2", "1"]):
        page.get_by_role("button", name="density_percent").click()
        assert [name[-1] for name in page.locator(".words a").all_inner_texts()] == expected
    page.locator(".words a").first.click()
    page.wait_for_url("**/report.html")
    assert page.locator("img[src='attention-1.jpg']").count() == 1
    assert shown_pictures(page) >= 3
    assert "For research, not diagnosis" in page.inner_text("header")


def test_the_heatmap_zooms_and_fades(page, demo_folder):
    page.goto(next(demo_folder.glob("*/report.html")).as_uri())
    layer = page.locator("img[src='attention-layer.png']")
    before = layer.bounding_box()["width"]
    page.locator("[name=zoom]").fill("2")
    page.locator("[name=fade]").fill("0")
    assert layer.bounding_box()["width"] == pytest.approx(4 * before)
    assert layer.evaluate("(image) => getComputedStyle(image).opacity") == "0"


def test_a_slides_name_stays_text(page, slide_path, tmp_path):
    tfpath.density(slide_path.rename(tmp_path / f"{ODD_NAME}.svs"), output=tmp_path / "out")
    page.goto((tmp_path / "out" / "index.html").as_uri())
    assert shown_pictures(page) == 1
    page.get_by_role("link", name=ODD_NAME).click()
    page.wait_for_url("**/report.html")
    assert page.inner_text("h1") == ODD_NAME
    assert "tfpath train grade" in page.inner_text("main")


def test_the_training_report_fits_a_phone(page, feature_model):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((feature_model.path / "report.html").as_uri())
    assert shown_pictures(page) == 3
    assert f"AUC {feature_model.manifest.metrics['test']['auc']:.3f}" in page.inner_text(".answers")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(("media", "width_px"), [("screen", 390), ("print", 720)])
def test_no_answer_is_cut_off_on_a_phone_or_on_paper(page, demo_folder, media, width_px):
    page.set_viewport_size({"width": width_px, "height": 800})
    page.emulate_media(media=media)
    page.goto((demo_folder / "index.html").as_uri())
    edges = "(cells) => cells.map((cell) => cell.getBoundingClientRect().right)"
    assert 0 < max(page.locator("#slides td").evaluate_all(edges)) <= width_px
    page.locator(".words a").first.click()
    assert page.locator(".answers dt").first.inner_text() == "Grade"
