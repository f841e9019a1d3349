"""`train spatial`, and scoring its bundles."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfpath.bundle import Bundle
from tfpath.cohort.feature_table import FeatureTable, read_feature_table
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import class_name, class_order, comparable
from tfpath.cohort.splits import split_by_patient
from tfpath.cohort.table_files import in_sheet
from tfpath.cohort.tables import header_key
from tfpath.errors import TableError, UsageError, validated
from tfpath.extras import require_train
from tfpath.files import PathLike, Paths, as_paths
from tfpath.parallel import worker_count
from tfpath.progress import listing, say
from tfpath.report.scores import Scored
from tfpath.settings import CLASSIFIERS
from tfpath.tasks.spatial.ensemble import HighGradeModel
from tfpath.tasks.spatial.scoring import predict, score_patients
from tfpath.tasks.spatial.task import TABLE_FILE
from tfpath.train.spatial.settings import SpatialSettings
from tfpath.workflows import plans
from tfpath.workflows.inputs import Names, architectures, as_list, new_bundle_path, with_config
from tfpath.workflows.options import Setup
from tfpath.workflows.plans import Plan
from tfpath.workflows.training import column_name

TEST_SHARE = 0.3
MIN_TRAINING_PATIENTS = 4
POSITIVE_WORDS = ("1", "true", "yes", "positive", "high", "high grade", "high_grade")


def train_spatial(
    data: Paths,
    *,
    output: PathLike,
    labels: PathLike | None = None,
    target: str = "grade",
    positive: str | None = None,
    clinical: Names = (),
    exclude: Names = (),
    patient: str | None = None,
    where: Names = (),
    config: PathLike | None = None,
    sheet: Names | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    synthetic: bool = False,
    **settings: Any,
) -> Bundle | Plan:
    """Train classifiers on `spatial.csv` or any table of numbers, and write the best as a bundle.

    `target` and the `clinical` columns are in `labels`, or in that table. `positive` is the class
    to predict: for grade, 3. `settings`, such as `arch`, `folds` and `seed`, override those in
    the TOML file `config`. `dry_run` returns the plan, and trains and writes nothing.
    """
    if not dry_run:
        require_train("Training")
    path, given = new_bundle_path(output), with_config(config, settings)
    kinds = architectures(given.pop("arch", None), None, CLASSIFIERS, "all")
    chosen = validated(lambda: SpatialSettings(**given), config or "Training settings")
    if header_key(target) in map(header_key, as_list(clinical)):
        raise UsageError(f"'{target}' is the target, so it cannot be a --clinical column too.")
    table = read_feature_table(
        in_sheet(_table_path(data), sheet),
        None if labels is None else in_sheet(labels, sheet),
        target=target,
        patient=patient,
        where=as_list(where),
        clinical=as_list(clinical),
        exclude=as_list(exclude),
    )
    found = sorted({str(row.label) for row in table.patients}, key=class_order)
    positives = _positives(found, positive, target)
    classes = ["|".join(of for of in found if (of in positives) == side) for side in (False, True)]
    is_positive = np.array([row.label in positives for row in table.patients], int)
    rows = {
        row.patient: SlideLabel(
            row.patient, classes[label], row.split and ("test" if row.split == "test" else "train")
        )
        for row, label in zip(table.patients, is_positive, strict=True)
    }
    split = split_by_patient(rows, chosen.seed, TEST_SHARE, validate=False)
    is_test = np.array([split[name] == "test" for name in rows])
    if (counts := np.bincount(is_positive[~is_test], minlength=2)).min() < MIN_TRAINING_PATIENTS:
        raise TableError(
            f"Too few training patients: {counts[0]} of {classes[0]}, and {counts[1]} of "
            f"{classes[1]}. Each needs {MIN_TRAINING_PATIENTS}."
        )
    if dry_run:
        rows = {name: dataclasses.replace(row, split=split[name]) for name, row in rows.items()}
        return plans.for_spatial(rows, len(kinds), chosen)
    say(
        f"Training on {target} {classes[1]} against {classes[0]}: {len(rows):,} patients, "
        f"{len(table.spatial.names):,} features and {len(table.clinical.names)} clinical values."
    )

    from tfpath.train.spatial.bundle import Study, train_spatial_bundle

    notes: dict[str, Any] = {"synthetic": synthetic, "failed_slides": 0, "label_column": target}
    notes |= {"positive": positives, "negative": [of for of in found if of not in positives]}
    about = {"target": _output_name(target, positives, found), "classes": classes}
    study = Study(table, is_positive, is_test, kinds, chosen, about, notes)
    return train_spatial_bundle(study, path, worker_count(workers))


def read_for_scoring(
    bundle: Bundle,
    data: Paths,
    labels: PathLike | None,
    target: str | None,
    patient: str | None,
    where: Names,
    setup: Setup,
) -> FeatureTable:
    model, manifest = HighGradeModel(bundle), bundle.manifest
    table = read_feature_table(
        path := setup.table(_table_path(data)),
        labels,
        target=target or manifest.data["label_column"],
        patient=patient,
        where=as_list(where),
        clinical=model.clinical,
        features=model.features,
    )
    if (
        table.made_with != (theirs := manifest.stated_origins.get("spatial"))
        and theirs
        and table.made_with
    ):
        raise TableError(
            f"{path}: its features were made with '{table.made_with}', but the model's with "
            f"'{theirs}'. Make them again that way."
        )
    known = set(map(comparable, [*manifest.data["positive"], *manifest.data["negative"]]))
    if "grade" in header_key(manifest.data["label_column"]) and known <= {"1", "2", "3"}:
        known = {"1", "2", "3"}
    if odd := {str(row.label) for row in table.patients if comparable(str(row.label)) not in known}:
        raise TableError(
            f"{labels or path}: the model has no class {listing(sorted(odd))}. "
            "Choose rows with --where."
        )
    return dataclasses.replace(
        table, clinical=dataclasses.replace(table.clinical, names=model.clinical)
    )


def score_table_rows(bundle: Bundle, table: FeatureTable, patients: set[str], use: str) -> Scored:
    chosen = np.flatnonzero([row.patient in patients for row in table.patients])
    positives = set(map(comparable, bundle.manifest.data["positive"]))
    labels = np.array(
        [comparable(str(table.patients[at].label)) in positives for at in chosen], int
    )
    return score_patients(labels, predict(HighGradeModel(bundle), table, chosen), "Scores", use)


def _table_path(data: Paths) -> Path:
    path, *others = as_paths(data)
    if others:
        raise UsageError("Give one table of features. Classes and clinical values go in --labels.")
    return path / TABLE_FILE if path.is_dir() else path


def _positives(classes: Sequence[str], positive: str | None, target: str) -> list[str]:
    if positive is not None:
        wanted = {
            comparable(class_name(of.strip(), target) or "") for of in str(positive).split(",")
        }
    elif "grade" in header_key(target) and {*classes} <= {"1", "2", "3"}:
        wanted = {"3"}
    else:
        wanted = {*POSITIVE_WORDS} if len(classes) == 2 and "2" not in classes else set()
    matches = [name for name in classes if comparable(name) in wanted]
    if not 0 < len(matches) < len(classes):
        raise TableError(
            f"'{target}' has the classes {listing(list(classes))}. Name the one to predict, "
            "against the others, with --positive."
        )
    return matches


def _output_name(target: str, positives: list[str], classes: list[str]) -> str:
    """The probability's column is `p_` and this, which must not be a grade model's."""
    if "grade" not in header_key(target):
        return column_name(target)
    is_high = "2" not in classes and comparable(positives[0]) in POSITIVE_WORDS
    return "high_grade" if is_high or positives == ["3"] else f"{column_name(target)}_positive"
