"""`train density`: everything that can be checked is checked before any section is read."""

from typing import Any

import xxhash

from tfpath.bundle import Bundle, load
from tfpath.cohort.labels import SlideLabel
from tfpath.errors import TableError, UsageError, validated
from tfpath.extras import require_train
from tfpath.files import PathLike, Paths, cache_key
from tfpath.progress import say
from tfpath.settings import DEFAULT_DENSITY_ARCH, DENSITY_ARCHS, SECTION_PX
from tfpath.train.density.settings import DensitySettings
from tfpath.workflows import plans
from tfpath.workflows.bundles import Model
from tfpath.workflows.inputs import (
    Names,
    architectures,
    new_bundle_path,
    sole_writer,
    split_unseen,
    with_config,
)
from tfpath.workflows.options import Setup
from tfpath.workflows.plans import Plan
from tfpath.workflows.sections import find_labelled, read_sections

HELD_OUT_SHARE = 0.15


def train_density(
    data: Paths,
    *,
    output: PathLike,
    labels: PathLike | None = None,
    target: str | None = None,
    patient: str | None = None,
    where: Names = (),
    init: Model | None = None,
    config: PathLike | None = None,
    dry_run: bool = False,
    synthetic: bool = False,
    **settings: Any,
) -> Bundle | Plan:
    """Train a network to class whole sections by density, and write it as a bundle.

    Classes come from `labels`, which may be a `results.csv`, or from a folder per class.
    `settings`, such as `arch`, `unfreeze`, `epochs` and `seed`, override those in the TOML file
    `config`. The same call, after an interruption, goes on from its last epoch. `synthetic` marks
    the scores as those of generated data. It also takes `ReadingOptions`. `dry_run` returns the
    plan, and trains and writes nothing.
    """
    if not dry_run:
        require_train("Training")
    path, setup = new_bundle_path(output), Setup.taken_from(settings)
    given = with_config(config, settings)
    start = None if init is None else load(init).require("density")
    archs = architectures(given.pop("arch", None), start, DENSITY_ARCHS, DEFAULT_DENSITY_ARCH)
    chosen = validated(lambda: DensitySettings(**given), config or "Training settings")
    if chosen.unfreeze and all(arch.startswith("vit") for arch in archs):
        raise UsageError("--unfreeze is for the MobileNet models. A ViT has no frozen part.")
    paths, rows, measured = find_labelled(data, setup.table(labels), patient, target, where)
    split = _split(rows, chosen.seed, start)
    if dry_run:
        return plans.for_density(split, archs, chosen)
    setup.icc_as(start)
    images = read_sections({name: paths[name] for name in sorted(rows)}, SECTION_PX, setup)
    notes = {
        "synthetic": synthetic,
        "measured_labels": measured,
        "failed_slides": len(rows) - len(images),
    }
    rows = _split({name: rows[name] for name in images}, chosen.seed, start)

    from tfpath.train.density.bundle import Sections, train_density_bundle

    key = cache_key([xxhash.xxh3_64_hexdigest(image.tobytes()) for image in images.values()])
    sections = Sections(images, rows, key, notes, setup.icc)
    kind = "measured density" if measured else "density"
    say(f"Training on the {kind} ({', '.join(sections.classes)}) of {len(rows):,} sections.")
    with sole_writer(path):
        return train_density_bundle(sections, archs, chosen, start, path, setup.compute.cores)


def _split(rows: dict[str, SlideLabel], seed: int, init: Bundle | None) -> dict[str, SlideLabel]:
    if len(classes := {row.label for row in rows.values()}) < 2:
        raise TableError(f"Training needs two classes, but these sections have {len(classes)}.")
    return split_unseen(rows, seed, init, HELD_OUT_SHARE)
