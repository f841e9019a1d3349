"""A nuclei model's card and report."""

from pathlib import Path

from tfpath.bundle import Manifest
from tfpath.report.card import write_card
from tfpath.report.content import Figure, Grid, Section
from tfpath.report.pages import write_sections
from tfpath.report.plots import learning_curves
from tfpath.tasks.nuclei.scoring import Evaluation, evaluation_section, score_table
from tfpath.train.cohort import PARTS

PANELS = {"Loss": {"loss": "training, all terms"}, "Validation score": {"val_aji": "AJI"}}


def write_nuclei_report(
    path: Path, manifest: Manifest, evaluations: dict[str, Evaluation], history: list[dict]
) -> None:
    sections = [evaluation_section(name.capitalize(), of) for name, of in evaluations.items()]
    curves = {name: [row[name] for row in history] for name in history[0]}
    epoch = manifest.training["kept_epoch"]
    figure = Figure(file=learning_curves(curves, PANELS, epoch), caption=f"Epoch {epoch} was kept.")
    training = Section(title="Training", tables=[_data_table(manifest)], figures=[figure])
    write_sections(path, _title(manifest), _input(manifest), [*reversed(sections), training])


def write_nuclei_card(path: Path, manifest: Manifest, scores: list[Grid] | None = None) -> None:
    """`scores` take the place of the manifest's own."""
    own = [
        score_table(f"Scores: {name}", {"All nuclei": metrics} | metrics["per_class"])
        for name, metrics in manifest.metrics.items()
    ]
    write_card(
        path,
        title=_title(manifest),
        command="tfpath nuclei SLIDE --model THIS_FOLDER",
        summary=f"{_input(manifest)} {manifest.parameters.total:,} parameters.",
        classes=manifest.classes,
        tables=[*(scores or own), _data_table(manifest)],
        limits=manifest.limits,
        licence=manifest.licence,
    )


def _title(manifest: Manifest) -> str:
    return f"Nuclei model ({manifest.arch})"


def _input(manifest: Manifest) -> str:
    return f"Takes {manifest.tile_size} px windows of H&E at {manifest.mpp:g} µm/px."


def _data_table(manifest: Manifest) -> Grid:
    counted = ("patients", "images", "nuclei")
    return Grid(
        caption="Data, split by patient",
        header=["Set", *(name.capitalize() for name in counted)],
        rows=[[part, *(f"{manifest.data[part][name]:,}" for name in counted)] for part in PARTS],
    )
