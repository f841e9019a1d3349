"""A grade model's card and report."""

from pathlib import Path

from tfpath.bundle import Manifest
from tfpath.report.card import write_card
from tfpath.report.content import Figure, Grid, Section, decimal
from tfpath.report.pages import write_sections
from tfpath.report.plots import learning_curves
from tfpath.train.cohort import PARTS
from tfpath.train.fit import Fit

PANELS = {
    "Loss": {"loss": "training, all terms", "val_log_loss": "validation, cross-entropy"},
    "Validation score": {"val_auc": "AUC", "val_f1": "macro F1"},
}


def write_training_report(path: Path, manifest: Manifest, fit: Fit) -> None:
    sections = []
    for part, scores in reversed(manifest.metrics.items()):
        confusion = Grid(
            caption="Slides, by true class and prediction",
            header=["True", *(f"Predicted {name}" for name in manifest.classes), "AUC"],
            rows=[
                [name, *map(str, row), decimal(scores["auc_per_class"][name])]
                for name, row in zip(manifest.classes, scores["confusion"], strict=True)
            ],
        )
        answer = f"AUC {decimal(scores['auc'])}, F1 {decimal(scores['f1'])}"
        use = "scored once, after training" if part == "test" else "used to choose the epoch"
        text = f"{scores['slides']:,} slides, {use}. Accuracy {decimal(scores['accuracy'])}."
        sections.append(
            Section(title=part.capitalize(), answer=answer, text=[text], tables=[confusion])
        )
    curves = Figure(
        file=learning_curves(fit.history, PANELS, fit.best_epoch),
        caption=f"Epoch {fit.best_epoch} had the highest validation F1 + AUC, and was kept.",
    )
    sections.append(Section(title="Training", tables=[_data_table(manifest)], figures=[curves]))
    synthetic = manifest.data["synthetic"]
    write_sections(path, _title(manifest), _input(manifest), sections, synthetic=synthetic)


def write_grade_card(path: Path, manifest: Manifest) -> None:
    scores = Grid(
        caption="Scores on synthetic data" if manifest.data["synthetic"] else "Scores",
        header=["Set", "Macro AUC", "Macro F1", "Accuracy"],
        rows=[
            [part, *(decimal(values[name]) for name in ("auc", "f1", "accuracy"))]
            for part, values in manifest.metrics.items()
        ],
    )
    write_card(
        path,
        title=_title(manifest),
        command="tfpath grade SLIDE --model THIS_FOLDER",
        summary=f"{_input(manifest)} {manifest.parameters.total:,} parameters.",
        classes=manifest.classes,
        tables=[scores, _data_table(manifest)],
        limits=["The probabilities are not calibrated."],
        licence=manifest.licence,
    )


def _title(manifest: Manifest) -> str:
    return f"{manifest.arch.upper()} model of {manifest.target}"


def _input(manifest: Manifest) -> str:
    if manifest.encoder is None:
        return f"Takes bags of {manifest.feature_dim}-wide features from an undeclared encoder."
    tiles = f"{manifest.tile_size} px tiles at {manifest.mpp:g} µm/px"
    return f"Takes {manifest.encoder.name} features of {tiles}."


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
