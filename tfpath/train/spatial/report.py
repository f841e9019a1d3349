"""A spatial model's card, report and table of feature tests."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from tfpath.bundle import Manifest
from tfpath.bundle.manifest import CARD_FILE
from tfpath.cohort.feature_table import Family
from tfpath.cohort.tables import write_table
from tfpath.report.card import write_card
from tfpath.report.content import Figure, Grid, Section, decimal
from tfpath.report.pages import write_sections
from tfpath.report.plots import box_plots
from tfpath.settings import REPORT_FILE
from tfpath.tasks.spatial.ensemble import patient_means
from tfpath.tasks.spatial.scoring import binary_table
from tfpath.train.spatial.search import Choice, Mix

TESTS_FILE = "feature-tests.csv"
LISTED_MIXES = 5


def write_spatial_pages(
    folder: Path,
    manifest: Manifest,
    scores: list[Section],
    families: Mapping[str, Family],
    labels: NDArray,
    choices: Mapping[tuple[str, str], Choice],
    ranked: Sequence[Mix],
) -> None:
    """`families` and `labels` are the training patients'."""
    title, synthetic = f"Model of {manifest.target} ({manifest.arch})", manifest.data["synthetic"]
    origin = manifest.stated_origins.get("spatial")
    summary = (
        f"Its features were made with: {origin}."
        if origin
        else "Its table did not say how the features were made, so it takes only such tables."
    )
    inputs = Grid(
        caption="What it takes",
        header=["Family", "Column"],
        rows=[[family, name] for family, names in manifest.inputs.items() for name in names],
    )
    limits = ["The validation scores chose the model, so they are optimistic."]
    if "knn" in manifest.arch:
        limits.append("A k-NN model holds its training patients' values, though not their ids.")
    write_card(
        folder / CARD_FILE,
        title=title,
        command="tfpath analyze SLIDE --model THIS_FOLDER --labels TABLE",
        summary=summary,
        classes=manifest.classes,
        tables=[
            binary_table("Scores" + " on synthetic data" * synthetic, manifest.metrics),
            inputs,
        ],
        limits=limits,
        licence=manifest.licence,
    )
    sections = [
        *scores,
        _features(folder, manifest, families, labels),
        _search(families, choices, ranked),
    ]
    write_sections(folder / REPORT_FILE, title, summary, sections, synthetic=synthetic)


def _features(
    folder: Path, manifest: Manifest, families: Mapping[str, Family], labels: NDArray
) -> Section:
    """A patient's sections are not independent, so the tests are on each patient's mean."""
    groups = {}
    for family in families.values():
        for name, values in zip(family.names, family.values.T, strict=True):
            known = np.isfinite(values)
            means = patient_means(np.nan_to_num(values), family.weights * known, family.owners)
            has_one = np.bincount(family.owners, known) > 0
            groups[name] = [means[has_one & (labels == label)] for label in (0, 1)]
    groups = {name: pair for name, pair in groups.items() if all(map(len, pair))}
    plain = np.nan_to_num([stats.mannwhitneyu(*pair).pvalue for pair in groups.values()], nan=1)
    corrected = dict(zip(groups, stats.false_discovery_control(plain).tolist(), strict=True))
    rows = [
        {"feature": name, "p": float(p), "fdr": corrected[name]}
        for name, p in zip(groups, plain, strict=True)
    ]
    write_table(folder / TESTS_FILE, rows, ["feature", "p", "fdr"])
    chosen = [
        (family, name)
        for family, names in manifest.inputs.items()
        for name in names
        if name in groups
    ]
    panels = {
        f"{n}. FDR {corrected[name]:.2g}": groups[name] for n, (_, name) in enumerate(chosen, 1)
    }
    differing = sum(fdr < 0.05 for fdr in corrected.values())
    return Section(
        title="Features",
        text=[
            f"{differing:,} of {len(groups):,} differ between the training classes at a false "
            f"discovery rate of 0.05, by Mann–Whitney tests of patients' means. "
            f"{TESTS_FILE} has all."
        ],
        tables=[
            Grid(
                caption="The chosen features",
                header=["Plot", "Family", "Feature", "FDR"],
                rows=[[str(n), *of, f"{corrected[of[1]]:.2g}"] for n, of in enumerate(chosen, 1)],
            )
        ],
        figures=[Figure(file=box_plots(panels, manifest.classes), caption="Without outliers.")]
        if panels
        else [],
    )


def _search(
    families: Mapping[str, Family], choices: Mapping[tuple[str, str], Choice], ranked: Sequence[Mix]
) -> Section:
    each = Grid(
        caption="Each classifier",
        header=["Family", "Classifier", "Validation AUC", "Features"],
        rows=[
            [
                family,
                kind,
                decimal(of.auc),
                ", ".join(families[family].names[at] for at in of.columns),
            ]
            for (family, kind), of in choices.items()
        ],
    )
    pairs = Grid(
        caption="The best ensembles; the first was chosen",
        header=["Spatial", "Clinical", "Spatial weight", "Validation AUC"],
        rows=[
            [mix.spatial.kind, mix.clinical.kind, f"{mix.spatial_weight:.2f}", decimal(mix.auc)]
            for mix in ranked[:LISTED_MIXES]
            if mix.clinical
        ],
    )
    return Section(title="Search", tables=[table for table in (each, pairs) if table.rows])
