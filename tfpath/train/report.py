"""A trained model's card and report."""

import re
from pathlib import Path

from tfpath.bundle import Manifest
from tfpath.files import write_text
from tfpath.report.content import Figure, Grid, Section
from tfpath.report.pages import write_page
from tfpath.report.plots import learning_curves
from tfpath.train.cohort import PARTS
from tfpath.train.fit import Fit


def write_training_report(path: Path, manifest: Manifest, fit: Fit) -> None:
    sections = []
    for part, scores in reversed(manifest.metrics.items()):
        confusion = Grid(
            caption="Slides, by true class and prediction",
            header=["True", *(f"Predicted {name}" for name in manifest.classes), "AUC"],
            rows=[
                [name, *map(str, row), _figure(scores["auc_per_class"][name])]
                for name, row in zip(manifest.classes, scores["confusion"], strict=True)
            ],
        )
        answer = f"AUC {_figure(scores['auc'])}, F1 {_figure(scores['f1'])}"
        use = "scored once, after training" if part == "test" else "used to choose the epoch"
        text = f"{scores['slides']:,} slides, {use}. Accuracy {_figure(scores['accuracy'])}."
        sections.append(
            Section(title=part.capitalize(), answer=answer, text=[text], tables=[confusion])
        )
    curves = Figure(
        file=learning_curves(fit.history, fit.best_epoch),
        caption=f"Epoch {fit.best_epoch} had the highest validation F1 + AUC, and was kept.",
    )
    sections.append(Section(title="Training", tables=[_data_table(manifest)], figures=[curves]))
    write_page(
        path,
        "sections.html",
        title=_title(manifest),
        subtitle=_input(manifest),
        message="",
        sections=sections,
        synthetic=manifest.data["synthetic"],
        cohort_link=None,
    )


def write_card(path: Path, manifest: Manifest) -> None:
    scores = Grid(
        caption="Scores on synthetic data" if manifest.data["synthetic"] else "Scores",
        header=["Set", "Macro AUC", "Macro F1", "Accuracy"],
        rows=[
            [part, *(_figure(values[name]) for name in ("auc", "f1", "accuracy"))]
            for part, values in manifest.metrics.items()
        ],
    )
    blocks = [
        f"# {_title(manifest)}",
        "For research, not diagnosis. Run it with `tfpath grade SLIDE --model THIS_FOLDER`.",
        f"{_input(manifest)} {manifest.parameters.total:,} parameters. "
        f"Classes: {', '.join(map(_escape, manifest.classes))}.",
        *map(_markdown, (scores, _data_table(manifest))),
        "## Limits",
        "The probabilities are not calibrated. The scores come from one cohort, and may not hold "
        "for another laboratory's stain or scanner. `predictions.csv` holds slide and patient ids: "
        "remove it before you share this folder.",
        "## Licence",
        manifest.licence,
    ]
    write_text(path, "\n\n".join(blocks) + "\n")


def _title(manifest: Manifest) -> str:
    return f"{manifest.arch.upper()} model of {manifest.target}"


def _input(manifest: Manifest) -> str:
    if manifest.encoder is None:
        return f"Takes bags of {manifest.feature_dim}-wide features from an undeclared encoder."
    tiles = f"{manifest.tile_size} px tiles at {manifest.mpp:g} µm/px"
    return f"Takes {manifest.encoder.name} features of {tiles}."


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def _data_table(manifest: Manifest) -> Grid:
    counts = {part: manifest.data[part] for part in PARTS}
    return Grid(
        caption="Data, split by patient",
        header=["Set", "Patients", "Slides", *(f"Class {name}" for name in manifest.classes)],
        rows=[
            [part, *map(str, (of["patients"], of["slides"], *of["slides_per_class"].values()))]
            for part, of in counts.items()
        ],
    )


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|])", r"\\\1", text)


def _markdown(table: Grid) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    return f"## {table.caption}\n\n" + "\n".join(
        f"| {' | '.join(map(_escape, row))} |" for row in rows
    )
