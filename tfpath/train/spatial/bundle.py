"""From a table of features to a spatial bundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from tfpath.bundle.bundle import Bundle, load
from tfpath.bundle.checks import finish
from tfpath.bundle.manifest import PREDICTIONS_FILE, Manifest, Parameters
from tfpath.cohort.feature_table import FeatureTable
from tfpath.cohort.tables import write_table
from tfpath.convert.tabular import export_pipeline
from tfpath.files import atomic_folder
from tfpath.progress import progress_bar
from tfpath.tasks.spatial.ensemble import HighGradeModel
from tfpath.tasks.spatial.scoring import ANSWER, predict, score_patients
from tfpath.train.spatial.report import write_spatial_pages
from tfpath.train.spatial.search import Choice, Search, mixes
from tfpath.train.spatial.settings import SpatialSettings

LIBRARIES = ("tfpath", "scikit-learn", "imbalanced-learn", "skl2onnx", "onnxruntime")
# In float32, a row on a tree's threshold or a tie of neighbours may go the other way.
PARITY_TOLERANCE, PARITY_SHARE = 1e-3, 0.9
OPTIMISTIC = "out of fold, but optimistic, as these folds also chose the features and settings"


@dataclass(frozen=True)
class Study:
    """`labels` and `is_test` are by patient. `about` has the manifest's target and classes."""

    table: FeatureTable
    labels: NDArray
    is_test: NDArray
    kinds: Sequence[str]
    settings: SpatialSettings
    about: dict[str, Any]
    notes: dict[str, Any]


def train_spatial_bundle(study: Study, path: Path, workers: int) -> Bundle:
    """Search, fit and export. The test patients are seen only after all that."""
    table, settings = study.table, study.settings
    train, test = np.flatnonzero(~study.is_test), np.flatnonzero(study.is_test)
    labels = study.labels[train]
    families = {"spatial": table.spatial.of(train), "clinical": table.clinical.of(train)}
    searches = {
        (name, kind): Search(kind, family, labels, name == "spatial", settings)
        for name, family in families.items()
        for kind in study.kinds
        if family.names and (name == "spatial" or kind != "nb" or len(study.kinds) == 1)
    }
    choices = _run(searches, workers)
    spatial, clinical = ([of for key, of in choices.items() if key[0] == name] for name in families)
    best, *_ = ranked = mixes(spatial, clinical, labels)
    chosen = {"spatial": best.spatial} | ({"clinical": best.clinical} if best.clinical else {})
    fitted = {
        name: searches[name, of.kind].fit(of.columns, of.options, slice(None))
        for name, of in chosen.items()
    }
    manifest = Manifest(
        task="spatial",
        arch=" + ".join(choice.kind for choice in chosen.values()),
        inputs={name: [families[name].names[at] for at in of[0]] for name, of in fitted.items()},
        parameters=Parameters(total=0, trainable=0),
        stated_origins={"spatial": table.made_with} if table.made_with else {},
        calibration={"spatial_weight": best.spatial_weight},
        training=settings.model_dump(exclude={"licence"})
        | {name: {"classifier": of.kind, **of.options} for name, of in chosen.items()},
        data={"train": _summary(study, train), "test": _summary(study, test)} | study.notes,
        licence=settings.licence,
        libraries={name: version(name) for name in LIBRARIES},
        **study.about,
    )
    with atomic_folder(path) as folder:
        for name, (_, pipeline) in fitted.items():
            export_pipeline(pipeline, folder / f"{name}.onnx")
        model = HighGradeModel(Bundle(folder, manifest))
        for name, (columns, pipeline) in fitted.items():
            rows = families[name].values[:, columns]
            gaps = np.abs(model.family(name, rows) - pipeline.predict_proba(rows)[:, 1])
            # Among equally near neighbours, the two may choose differently.
            if (gaps < PARITY_TOLERANCE).mean() < PARITY_SHARE and chosen[name].kind != "knn":
                raise RuntimeError(f"The ONNX form of the {name} model does not agree with it.")
        share = best.spatial_weight
        crossed = {
            ANSWER: share * best.spatial.held_out
            + (1 - share) * (best.clinical or best.spatial).held_out
        }
        crossed |= {f"{name} alone": of.held_out for name, of in chosen.items() if best.clinical}
        scored = {"validation": score_patients(labels, crossed, "Validation", OPTIMISTIC)}
        shares = np.zeros(len(study.labels))
        shares[train] = crossed[ANSWER]
        if len(test):
            answers = predict(model, table, test)
            shares[test] = answers[ANSWER]
            scored["test"] = score_patients(study.labels[test], answers, "Test", "scored once")
        manifest.metrics = {name: of.metrics for name, of in scored.items()}
        _write_predictions(folder / PREDICTIONS_FILE, study, shares)
        sections = [of.section for of in reversed(scored.values())]
        write_spatial_pages(folder, manifest, sections, families, labels, choices, ranked)
        finish(folder, manifest)
    return load(path)


def _run(searches: dict[tuple[str, str], Search], workers: int) -> dict[tuple[str, str], Choice]:
    """The slowest go first. Small fits hold the GIL, so each search has a process."""
    order = sorted(searches, key=lambda key: (key[0] != "spatial", key[1] not in ("rf", "svm")))
    jobs = (joblib.delayed(searches[key].run)() for key in order)
    results = joblib.Parallel(min(workers, len(order)), return_as="generator")(jobs)
    choices = {}
    with progress_bar("Searching", len(order), "models") as advance:
        for key, choice in zip(order, results, strict=True):
            choices[key] = choice
            advance(1)
    return {key: choices[key] for key in searches}


def _summary(study: Study, patients: NDArray) -> dict[str, Any]:
    counts = np.bincount(study.labels[patients], minlength=2).tolist()
    return {
        "patients": len(patients),
        "sections": int(np.isin(study.table.spatial.owners, patients).sum()),
        "patients_per_class": dict(zip(study.about["classes"], counts, strict=True)),
    }


def _write_predictions(path: Path, study: Study, shares: NDArray) -> None:
    """A training patient's probability is from the fold that left them out."""
    index = {row.patient: at for at, row in enumerate(study.table.patients)}
    rows = [
        {
            "slide": slide,
            "patient": patient,
            "split": "test" if study.is_test[index[patient]] else "train",
            "label": study.table.patients[index[patient]].label,
            f"p_{study.about['target']}": round(float(shares[index[patient]]), 6),
        }
        for slide, patient in study.table.slides.items()
    ]
    write_table(path, rows, list(rows[0]))
