"""A grade model's card and report."""

from pathlib import Path

from tfpath.bundle import Bundle, Manifest
from tfpath.report.card import write_card
from tfpath.report.content import Figure, Grid, Section, decimal
from tfpath.report.pages import write_sections
from tfpath.report.plots import learning_curves
from tfpath.report.scores import TITLES, score_table
from tfpath.stats.calibration import MIN_PATIENTS
from tfpath.train.cohort import PARTS
from tfpath.train.fit import Fit

COMPARISON_FILE = "comparison.csv"
PANELS = {
    "Loss": {"loss": "training, all terms", "val_log_loss": "validation, cross-entropy"},
    "Validation score": {"val_auc": "AUC", "val_f1": "macro F1"},
}


def write_training_report(path: Path, manifest: Manifest, scores: list[Section], fit: Fit) -> None:
    history = {name: [epoch[name] for epoch in fit.history] for name in fit.history[0]}
    curves = Figure(
        file=learning_curves(history, PANELS, fit.kept_epoch),
        caption=f"Epoch {fit.kept_epoch} had the highest validation "
        f"{manifest.training['choose_by'].upper()}, and was kept.",
    )
    training = Section(
        title="Training",
        text=[_members(manifest), _calibration(manifest)],
        tables=data_tables(manifest),
        figures=[curves],
    )
    synthetic = manifest.data["synthetic"]
    write_sections(
        path, _title(manifest), _input(manifest), [*scores, training], synthetic=synthetic
    )


def write_grade_card(path: Path, manifest: Manifest) -> None:
    limits = [_calibration(manifest)]
    if folds := manifest.training.get("folds"):
        limits.append(f"It was cross-validated in {folds} folds, and then fitted on all of them.")
    write_card(
        path,
        title=_title(manifest),
        command="tfpath grade SLIDE --model THIS_FOLDER",
        summary=f"{_input(manifest)} {manifest.parameters.total:,} parameters.",
        classes=manifest.classes,
        tables=card_tables(manifest),
        limits=limits,
        licence=manifest.licence,
    )


def inherited_licence(own: str, init: Bundle | None) -> str:
    if init is None or init.manifest.licence == own:
        return own
    return f"{own} It was fine-tuned from a model under: {init.manifest.licence}"


def card_tables(manifest: Manifest) -> list[Grid]:
    """A model that was not trained here has no scores and no data."""
    if not manifest.metrics:
        return []
    caption = "Scores on synthetic data" if manifest.data["synthetic"] else "Scores"
    return [
        score_table(f"{caption}, with 95 % intervals", manifest.metrics),
        *data_tables(manifest),
    ]


def data_tables(manifest: Manifest) -> list[Grid]:
    return [*_comparison(manifest), _data_table(manifest)]


def _title(manifest: Manifest) -> str:
    return f"{manifest.arch.upper()} model of {manifest.target}"


def _input(manifest: Manifest) -> str:
    if manifest.encoder is None:
        source = " or ".join(manifest.stated_origins.values()) or "an undeclared encoder"
        return f"Takes bags of {manifest.feature_dim}-wide features from {source}."
    tiles = f"{manifest.tile_size} px tiles at {manifest.mpp:g} µm/px"
    return f"Takes {manifest.encoder.name} features of {tiles}."


def _members(manifest: Manifest) -> str:
    count = manifest.training["members"]
    text = f"The model is the mean of {count} members." if count > 1 else "It has one member."
    if count > 1 and manifest.data["train"] == manifest.data["val"]:
        text += " They took turns to leave patients out, so every training patient validates too."
    return text


def _calibration(manifest: Manifest) -> str:
    calibration = manifest.calibration or {}
    if not calibration.get("plausible_floor"):
        return (
            f"Calibration needs {MIN_PATIENTS} validation patients, and it had "
            f"{calibration.get('patients', 0):.0f}. Its probabilities are not calibrated, and "
            "every class counts as plausible."
        )
    return (
        f"It was calibrated on {calibration['patients']:,.0f} patients, each through members that "
        f"were not fitted on them. A class is plausible from {calibration['plausible_floor']:.3f}. "
        "That holds for patients like these."
    )


def _comparison(manifest: Manifest) -> list[Grid]:
    keys = ("auc", "f1", "weighted_kappa")
    table = Grid(
        caption="Candidates on the validation patients; the first was chosen",
        header=["Model", *(TITLES[key] for key in keys)],
        rows=[
            [
                " on ".join(filter(None, [row["arch"], row.get("encoder")])),
                *(decimal(row[f"val_{k}"]) for k in keys),
            ]
            for row in manifest.training.get("comparison", [])
        ],
    )
    return [table] if table.rows else []


def _data_table(manifest: Manifest) -> Grid:
    unit = "tiles" if manifest.task == "tumor" else "slides"
    counts = {part: manifest.data[part] for part in PARTS if manifest.data[part][unit]}
    return Grid(
        caption="Data, split by patient",
        header=[
            "Set",
            "Patients",
            unit.capitalize(),
            *(f"Class {name}" for name in manifest.classes),
        ],
        rows=[
            [part, *map(str, (of["patients"], of[unit], *of[f"{unit}_per_class"].values()))]
            for part, of in counts.items()
        ],
    )
