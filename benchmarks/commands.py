"""Each command on a small and a large slide, as a process and as a call; and 500 small slides.

Usage: python -m benchmarks.commands [each] [many]
"""

import functools
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import cv2
from playwright.sync_api import sync_playwright

import tfpath
from benchmarks.measure import WORK, measure, seconds, tfpath_command
from benchmarks.models import bundles
from benchmarks.slides import DATA, breast_pyramid
from tfpath.slides.pyramid import write_image

SLIDES = 500


def each() -> None:
    small, large = DATA / "slides" / "CMU-1-Small-Region.svs", breast_pyramid(9000, 6500, 0.5021)
    grader = bundles()[0]
    for arguments in (["--help"], ["info", small], ["info", grader]):
        runs = [measure(sys.executable, "-m", "tfpath", *arguments) for _ in range(5)]
        print(*arguments, f"{statistics.median(run.wall_s for run in runs):.2f} s")
    print("| Command | Small: process, call | Large: process, call |")
    for name in ("density", "tile", "embed", "grade", "nuclei", "spatial", "analyze"):
        options, cells = {"model": grader} if name == "grade" else {}, [f"`{name}`"]
        for slide in (small, large):
            run = tfpath_command(name, slide, *(["--model", grader] if options else []))
            tfpath.density(small)  # A Python session keeps its worker between calls.
            with tempfile.TemporaryDirectory() as output:
                call = functools.partial(getattr(tfpath, name), slide, output=output, **options)
                cells.append(f"{run.wall_s:.1f}, {seconds(call):.1f}")
        print(f"| {' | '.join(cells)} |", flush=True)
    for command in (["export", grader, "--precision", "float16"], ["export", grader]):
        print(*command, f"{tfpath_command(*command).wall_s:.1f} s")
    print(f"check: {measure(sys.executable, '-m', 'tfpath', 'check', grader).wall_s:.1f} s")


def many() -> None:
    """The slides are so small that nearly all their time is overhead."""
    files = sorted(DATA.glob("monuseg/images/*"))
    for index in range(SLIDES):
        if not (path := WORK / "many" / f"{index}.svs").exists():
            image = cv2.imread(files[index % len(files)], cv2.IMREAD_COLOR_RGB)
            write_image(path, image[index // 2 :, :][:700, :700], mpp=0.25)
    with tempfile.TemporaryDirectory() as output, sync_playwright() as playwright:
        for turn in ("first run", "again"):
            run = measure(sys.executable, "-m", "tfpath", "analyze", WORK / "many", "-o", output)
            print(f"{turn}: {run.wall_s / SLIDES:.3f} s a slide, {run.peak_mb:.0f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        load_s = seconds(lambda: page.goto((Path(output) / "index.html").as_uri()))
        sort_s = seconds(lambda: page.click("th:nth-of-type(3)"))
        print(f"The cohort page loads in {load_s:.2f} s, and sorts in {sort_s:.2f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["each", "many"]:
        {"each": each, "many": many}[part]()
