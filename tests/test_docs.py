"""The manual's examples, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import tfpath
from tests.helpers import cli, lacking, read_rows, wait_until
from tfpath.cli.commands import app
from tfpath.extras import TRAIN_MODULES

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tfpath ")]


@pytest.fixture
def study(demo_folder, tmp_path, monkeypatch):
    """A folder as the walk-throughs describe it: 30 graded slides, and 12 more."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_folder / "synthetic-data" / "cohort", "slides")
    graded, rng = sorted(os.listdir("slides")), np.random.default_rng(0)  # noqa: PTH208
    others = [Path(shutil.copy(f"slides/{of}", f"slides/new-{of}")).name for of in graded[::2][:12]]
    table = pd.DataFrame({"slide": graded + others, "patient": range(42)})
    table["grade"] = [f"G{name[8]}" for name in graded] + [None] * 12
    table["followup_months"], table["age"] = rng.uniform(1, 60, 42), rng.integers(30, 90, 42)
    table.assign(status=rng.choice(["Dead", "Alive"], 42)).to_excel("cohort.xlsx", index=False)
    return tmp_path


def test_the_researchers_walk_through(study):
    for arguments in commands("docs/first-grade-model.md"):
        quick = ["--epochs", "2"] if arguments[0] == "train" else []
        assert not app([*arguments, *quick], standalone_mode=False)
    assert len(read_rows(study / "results" / "results.csv")) == 42
    assert "18 patients" in (study / "survival" / "survival.html").read_text()


def test_the_engineers_walk_through(study):
    exec("\n".join(blocks("docs/your-own-model.md", "python")), {})
    assert tfpath.grade("slides/patient-100.svs", model="my-grader")["status"].item() == "ok"


def test_the_technicians_walk_through(slide_model, shared_slide, tmp_path):
    shutil.copytree(slide_model.path, tmp_path / "grade-model")
    (tmp_path / "scanner").mkdir()
    shutil.copy(shared_slide, tmp_path / "scanner")
    *preparing, watching = commands("docs/beside-a-scanner.md")
    assert [cli(*arguments, cwd=tmp_path).returncode for arguments in preparing] == [0, 0]
    command = [sys.executable, "-m", "tfpath", *watching]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | lacking(TRAIN_MODULES)) as watch:
        wait_until((tmp_path / "results" / "section" / "report.html").exists)
        watch.terminate()
    assert read_rows(tmp_path / "results" / "results.csv")[0]["grade"] == "2"


def test_the_mobile_labs_walk_through(section, tmp_path):
    from benchmarks.composed import photograph
    from tfpath.report.pictures import save_picture

    picture = photograph(section.image, np.random.default_rng(0), light=(225, 205, 170), ring=True)
    save_picture(tmp_path / "photos" / "a.jpg", picture)
    (arguments,) = commands("docs/mobile-lab.md")
    assert cli(*arguments, cwd=tmp_path).returncode == 0
    assert 35 < float(read_rows(tmp_path / "results" / "results.csv")[0]["density_percent"]) < 65


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_every_name_exists_and_every_link_leads_somewhere(page):
    for arguments in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("tfpath", arguments)
    for name in re.findall(r"\btfpath\.([\w.]+)\(", "".join(blocks(page, "python"))):
        assert callable(eval(f"tfpath.{name}"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", of).lower().replace(" ", "-") for of in headings
            ]


def test_every_commands_help_has_an_example_that_parses():
    groups = typer.main.get_command(app).commands
    leaves = {f"train {name}": of for name, of in groups["train"].commands.items()}
    for name, command in (leaves | {n: of for n, of in groups.items() if n != "train"}).items():
        start = f"Example: tfpath {name}"
        assert command.epilog.startswith(start)
        command.make_context(name, shlex.split(command.epilog.removeprefix(start)))


@pytest.mark.parametrize("writes", [False, True])
def test_results_show_as_pictures_in_a_notebook(slide_path, tmp_path, monkeypatch, writes):
    monkeypatch.setattr("tfpath.workflows.tables.console", type("", (), {"is_jupyter": True}))
    slide = slide_path.rename(slide_path.with_name("<b>.svs"))
    table = tfpath.density(slide, output=tmp_path / "out" if writes else None)
    assert "data:image/jpeg" in table._repr_html_() and "<b>" not in table._repr_html_()
    assert type(table[["slide"]]) is pd.DataFrame
    with tfpath.open_slide(slide) as opened:
        assert opened._repr_jpeg_().startswith(b"\xff\xd8")
