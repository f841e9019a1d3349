"""The verbs that read annotated nuclei: `train nuclei` and `evaluate`."""

import dataclasses
from pathlib import Path
from typing import Any, Unpack

from tfpath.bundle import Bundle
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import one_spelling, tcga_patient
from tfpath.cohort.splits import split_by_patient
from tfpath.errors import SlideError, UsageError, validated
from tfpath.extras import require_train
from tfpath.files import PathLike, Paths, as_paths, cache_key, stamp
from tfpath.progress import listing, say
from tfpath.report.content import Section
from tfpath.settings import DEFAULT_NUCLEI_ARCH
from tfpath.tasks.nuclei import Detector, scoring
from tfpath.tasks.nuclei.annotation_files import Annotated, find_annotated
from tfpath.tasks.nuclei.truth import Truth, read_truth
from tfpath.tasks.seen import seen_by
from tfpath.train.nuclei.settings import NucleiSettings
from tfpath.workers import read_each
from tfpath.workflows import plans
from tfpath.workflows.bundles import Model, find_bundle
from tfpath.workflows.inputs import Names, new_bundle_path, sole_writer, stated_rows, with_config
from tfpath.workflows.options import ReadingOptions, Setup
from tfpath.workflows.plans import Plan


def read_nuclei(
    data: Paths, *, classes: Names = (), **options: Unpack[ReadingOptions]
) -> list[Truth]:
    """Read annotated images. `classes` names the values 1, 2, ... of their class masks."""
    return _read(find_annotated(data), Setup(options, ReadingOptions), classes)


def train_nuclei(
    data: Paths,
    *,
    output: PathLike,
    labels: PathLike | None = None,
    patient: str | None = None,
    classes: Names = (),
    init: Model | None = None,
    config: PathLike | None = None,
    where: Names = (),
    dry_run: bool = False,
    **settings: Any,
) -> Bundle | Plan:
    """Train Mask R-CNN on annotated images, and write it as a bundle.

    `init` is a bundle, "starter" or a Matterport `.h5` file. `settings` override those in the
    TOML file `config`. The same call, after an interruption, goes on from its last epoch. It
    also takes `ReadingOptions`. `dry_run` returns the plan, and trains and writes nothing.
    """
    if not dry_run:
        require_train("Training")
    setup = Setup.taken_from(settings)
    path, given = new_bundle_path(output), with_config(config, settings)
    chosen = validated(lambda: NucleiSettings(**given), config or "Training settings")
    start = _start(init, chosen)
    items = find_annotated(data)
    rows = _rows(items, setup.table(labels), patient, where)
    split = _split(rows, chosen.seed, start if isinstance(start, Bundle) else None)
    rows = {name: dataclasses.replace(row, split=split[name]) for name, row in rows.items()}
    items = [item for item in items if item.name in rows]
    data_weights = chosen.data_weights or [1.0] * len(as_paths(data))
    if len(data_weights) != len(as_paths(data)):
        raise UsageError("data_weights needs one number for each DATA folder.")
    if dry_run:
        arch = start.manifest.arch if isinstance(start, Bundle) else chosen.arch
        return plans.for_nuclei(rows, arch or DEFAULT_NUCLEI_ARCH, chosen)
    setup.icc_as(start if isinstance(start, Bundle) else None)
    truths = _read(items, setup, classes)
    say(
        "Images: "
        + ", ".join(f"{list(split.values()).count(p)} {p}" for p in sorted({*split.values()}))
        + "."
    )

    from tfpath.train.nuclei.bundle import NucleiCohort, train_nuclei_bundle

    files = [file for item in items for file in (item.image, *item.companions.values())]
    key = cache_key(
        list(map(stamp, files)), rows, [of.resolution for of in truths], setup.icc, classes
    )
    weights = {item.name: data_weights[item.data_index] for item in items}
    with sole_writer(path):
        return train_nuclei_bundle(
            NucleiCohort(truths, rows, weights, key, setup.icc), chosen, start, path
        )


def evaluate_nuclei(
    bundle: Bundle,
    data: Paths,
    labels: PathLike | None,
    patient: str | None,
    classes: Names,
    where: Names,
    setup: Setup,
) -> tuple[dict[str, Any], list[Section], list[str]]:
    """Return the metrics, the report's sections, and notes on how far to trust them."""
    detector, items = Detector.of(bundle), find_annotated(data)
    rows = _rows(items, labels, patient, where)
    truths = _read([item for item in items if item.name in rows], setup, classes)
    evaluation = scoring.evaluate(detector, truths, setup.compute.cores)
    notes = []
    if seen := sorted(seen_by(bundle, rows)):
        notes.append(f"The model was trained on {listing(seen)}, so these scores are too high.")
    if foreign := {own for of in truths for own in of.classes if own} - set(detector.classes):
        notes.append(
            f"The model has no class {listing(sorted(foreign))}; its classes are "
            f"{', '.join(detector.classes)}. --classes names the values of class masks."
        )
    by_image = {f"{n}. {row['slide']}": row for n, row in enumerate(evaluation.per_image, 1)}
    sections = [
        scoring.evaluation_section("Scores", evaluation),
        Section(title="Images", tables=[scoring.score_table("Each image", by_image)]),
    ]
    extra = {"seen_in_training": seen, "per_image": evaluation.per_image}
    return evaluation.metrics | extra, sections, notes


def _read(items: list[Annotated], setup: Setup, classes: Names) -> list[Truth]:
    names = (
        [name.strip() for name in classes.split(",")]
        if isinstance(classes, str) and classes
        else list(classes)
    )
    readings, found = setup.readings([item.name for item in items]), {}
    if any(reading.roi for reading in readings.values()):
        raise UsageError(
            "Annotated regions are drawn among the nuclei's outlines. Leave out --roi."
        )
    files = {item.name: (item, readings[item.name], names) for item in items}
    for name, regions in read_each(read_truth, files, setup.compute, "Reading annotations"):
        if isinstance(regions, SlideError):  # Nothing has run yet, and a gap would skew the rest.
            raise UsageError(str(regions))
        found[name] = regions
    truths = [truth for item in items for truth in found[item.name]]
    stated = list(dict.fromkeys(own for truth in truths for own in truth.classes if own))
    spelt = dict(zip(stated, one_spelling(stated), strict=True))
    return [
        dataclasses.replace(truth, classes=[own and spelt[own] for own in truth.classes])
        for truth in truths
    ]


def _rows(
    items: list[Annotated], labels: PathLike | None, patient: str | None, where: Names
) -> dict[str, SlideLabel]:
    """Give each image its patient and split: the table's, or else its barcode's and folder's."""
    unstated = "train" if any(item.split for item in items) else None
    rows = {
        i.name: SlideLabel(tcga_patient(i.name) or i.name, None, i.split or unstated) for i in items
    }
    if (stated := stated_rows(labels, rows, patient, where)) is None:
        return rows
    if any(row.split for row in stated.values()):
        return stated
    return {name: dataclasses.replace(row, split=rows[name].split) for name, row in stated.items()}


def _split(rows: dict[str, SlideLabel], seed: int, init: Bundle | None) -> dict[str, str]:
    """Patients that `init` has seen only train, or validate if no others do."""
    split, seen = split_by_patient(rows, seed), seen_by(init, rows)
    has_fair_val = any(split[name] == "val" for name in rows.keys() - seen)
    if moved := sorted(
        name for name in seen if split[name] == "test" or (split[name] == "val" and has_fair_val)
    ):
        say(f"The --init model has seen {listing(moved, 3)}, which therefore only train.")
    if not has_fair_val:
        say("The --init model has seen every validation image, so that score will be too high.")
    return split | dict.fromkeys(moved, "train")


def _start(init: Model | None, settings: NucleiSettings) -> Bundle | Path | None:
    if init is None:
        return None
    if not isinstance(init, Bundle) and Path(init).is_file():
        return Path(init)
    bundle = find_bundle(init).require("nuclei")
    if settings.arch not in (None, bundle.manifest.arch):
        raise UsageError(f"{bundle.path}: is a {bundle.manifest.arch}, not a {settings.arch}.")
    return bundle
