"""From labelled tiles to a tumour bundle."""

import shutil
from pathlib import Path

import keras
import numpy as np
from numpy.typing import NDArray

from tfpath.bundle.bundle import Bundle, load
from tfpath.bundle.checks import finish
from tfpath.bundle.manifest import CARD_FILE, PREDICTIONS_FILE, Manifest
from tfpath.cohort.tables import write_table
from tfpath.convert.export import count_parameters, library_versions
from tfpath.convert.pictures import export_pictures
from tfpath.data.augment import vary_appearance
from tfpath.data.section_dataset import view_of
from tfpath.files import atomic_folder, cache_key, stamp
from tfpath.models.loading import load_keras
from tfpath.models.tumor import build_tumor
from tfpath.report.card import write_card
from tfpath.report.pages import write_sections
from tfpath.settings import REPORT_FILE
from tfpath.tasks.seen import inherited_rows
from tfpath.tasks.tumor.examples import Tiles
from tfpath.tasks.tumor.scoring import score_tiles
from tfpath.tasks.tumor.task import CLASSES
from tfpath.train.classifier import USES, Part, calibrate, fit_classifier, training_section
from tfpath.train.cohort import METRIC_NAMES, PARTS
from tfpath.train.devices import on_devices
from tfpath.train.report import card_tables, inherited_licence
from tfpath.train.tumor.settings import TURNS, TumorSettings


def train_tumor_bundle(
    tiles: Tiles,
    arch: str,
    settings: TumorSettings,
    init: Bundle | Path | None,
    path: Path,
    workers: int,
) -> Bundle:
    """Fit, calibrate and export. The test tiles are seen only after all that."""
    keras.utils.set_random_seed(settings.seed)
    earlier = init if isinstance(init, Bundle) else None
    start = init.key if isinstance(init, Bundle) else init and stamp(init)
    work = Path(f"{path.absolute()}-checkpoints-{cache_key(tiles.key, arch, settings, start)[:8]}")
    with on_devices():
        fitted = build_tumor(arch, pretrained=False if isinstance(init, Bundle) else init or True)
    if earlier:
        fitted.set_weights(load_keras(earlier).get_weights())
    train, chosen = tiles.where("train"), tiles.where("val")
    val, schedule = (
        Part(tiles.images[chosen], tiles.labels[chosen]),
        settings.schedule(arch, len(train)),
    )

    def fetch(indices: NDArray, views: NDArray, rng: np.random.Generator) -> NDArray:
        turned = map(view_of, tiles.images[train[indices]], views, strict=True)
        return np.stack([vary_appearance(of, rng, settings.stain_jitter, 0) for of in turned])

    result = fit_classifier(fitted, fetch, tiles.labels[train], val, schedule, work / arch)
    # The copy has no optimiser, whose state would triple every file.
    model = build_tumor(arch, pretrained=False)
    model.set_weights(fitted.get_weights())
    manifest = Manifest(
        task="tumor",
        arch=arch,
        target="tumor",
        classes=CLASSES,
        parameters=count_parameters(model),
        tile_size=tiles.tiling.tile_size,
        mpp=tiles.tiling.tile_mpp,
        stain=tiles.stain,
        icc=tiles.tiling.icc,
        calibration={"temperature": calibrate(model.layers[-1], result, val), "turns": TURNS[arch]},
        training=settings.model_dump(exclude={"licence"}) | result.summary(schedule, init),
        data={split: tiles.summary(split) for split in PARTS} | tiles.notes,
        licence=inherited_licence(settings.licence, earlier),
        libraries=library_versions(),
    )
    with atomic_folder(path) as folder:
        export_pictures(
            model, lambda of: {"probabilities": model(of)}, val.images[:2], manifest, folder
        )
        bundle = Bundle(folder, manifest)
        scored = {
            title: score_tiles(bundle, tiles, rows, title.capitalize(), USES[split], workers)
            for split, title in METRIC_NAMES.items()
            if len(rows := tiles.where(split))
        }
        manifest.metrics = {title: of.metrics for title, of in scored.items()}
        table = [
            {"slide": name, "patient": row.patient, "split": row.split}
            for name, row in tiles.rows.items()
        ]
        write_table(
            folder / PREDICTIONS_FILE,
            [*table, *inherited_rows(earlier, tiles.rows)],
            list(table[0]),
        )
        title = f"Tumour model ({arch})"
        stain = f"{tiles.stain.method.capitalize()}'s" if tiles.stain else "no"
        summary = f"Takes {tiles.tiling}, with {stain} stain normalisation."
        write_card(
            folder / CARD_FILE,
            title=title,
            command="tfpath analyze SLIDE --model THIS_FOLDER",
            summary=f"{summary} {manifest.parameters.total:,} parameters.",
            classes=CLASSES,
            tables=card_tables(manifest),
            limits=[
                "Its scores are of tiles. It knows only the kinds of tissue that it was shown."
            ],
            licence=manifest.licence,
        )
        sections = [
            *(of.section for of in reversed(scored.values())),
            training_section(manifest, result),
        ]
        write_sections(
            folder / REPORT_FILE, title, summary, sections, synthetic=tiles.notes["synthetic"]
        )
        finish(folder, manifest)
    shutil.rmtree(work)
    return load(path)
