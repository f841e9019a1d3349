"""From a user's slides or feature files to the cohorts that a grade model trains on."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tfpath.batch.folder import ResultsFolder
from tfpath.batch.inputs import find_inputs
from tfpath.batch.run import Run
from tfpath.cohort.features import BagFile
from tfpath.cohort.labels import SlideLabel
from tfpath.errors import UsageError
from tfpath.files import Paths, as_paths
from tfpath.progress import say
from tfpath.settings import (
    DEFAULT_ENCODER,
    DEFAULT_TILE_MPP,
    DEFAULT_TILE_SIZE_PX,
    DEFAULT_TISSUE_FINDER,
    ENCODER_REPOSITORIES,
)
from tfpath.slides.tiles import Tiling
from tfpath.tasks.embed import EmbedTask, Encoder, feature_path
from tfpath.tasks.job import Input, input_name
from tfpath.train.cohort import Cohort, load_cohort
from tfpath.workflows.bundles import Model
from tfpath.workflows.encoders import encoder_for, find_encoder
from tfpath.workflows.options import Setup

type Inputs = dict[str, Input]


@dataclass(frozen=True)
class Extraction:
    """How features are to be made, or were. None is whatever the files say, or the default."""

    encoders: Sequence[Model]
    tile_size: int | None = None
    tile_mpp: float | None = None
    tissue_finder: str | None = None
    icc: bool | None = None

    def tiling(self, usual: Tiling | None = None) -> Tiling:
        usual = usual or Tiling.of(DEFAULT_TILE_SIZE_PX, DEFAULT_TILE_MPP, DEFAULT_TISSUE_FINDER)
        stated = {name: getattr(self, name) for name in dict(usual)}
        return Tiling.of(*(of if stated[name] is None else stated[name] for name, of in usual))


def find_sources(data: Paths) -> dict[str, Inputs]:
    """List the inputs. Folders of features of mostly the same slides are alternatives, by name."""
    paths = as_paths(data)
    if len(paths) > 1:
        found = [find_inputs(path, features=True) for path in paths]
        sets = [{input_name(source): source for source in inputs} for inputs in found]
        are_bags = all(isinstance(source, BagFile) for inputs in found for source in inputs)
        shared = set.intersection(*map(set, sets))
        if are_bags and len(shared) > 1 and 2 * len(shared) > max(map(len, sets)):
            root = os.path.commonpath([path.absolute().parent for path in paths])
            names = (path.absolute().relative_to(root).as_posix() for path in paths)
            return dict(zip(names, sets, strict=True))
    return {"": {input_name(source): source for source in find_inputs(paths, features=True)}}


def load_cohorts(
    sources: Mapping[str, Inputs],
    rows: Mapping[str, SlideLabel],
    extraction: Extraction,
    features_folder: Path,
    setup: Setup,
    synthetic: bool,
) -> dict[str, tuple[Cohort, Encoder | None]]:
    """Return each source's or encoder's cohort, of the slides that every one of them has."""
    encoders, inputs = extraction.encoders, next(iter(sources.values()))
    slides = [inputs[name] for name in rows if not isinstance(inputs[name], BagFile)]
    if len(encoders) > 1 and len(slides) < len(rows) and len(encoders) != len(sources):
        raise UsageError("Several encoders need slides, or else one folder of features for each.")
    if len(sources) > 1 and len(encoders) == 1:
        raise UsageError("Give --encoder once for each folder of features, or not at all.")
    found: list[tuple[str, Cohort, Encoder | None]] = []
    if slides:
        readings = setup.readings(list(map(input_name, slides)))
        networks = [find_encoder(of, extraction.tiling()) for of in encoders or [DEFAULT_ENCODER]]
        for network in networks:
            name = network.origin.encoder
            end = f"-{re.sub(r'[^\w.-]', '-', name)}" if len(networks) > 1 else ""
            folder = ResultsFolder(Path(f"{features_folder}{end}"))
            say(f"Features and tissue maps go to {folder.path}.")
            files = {name: of for name in rows if isinstance(of := inputs[name], BagFile)}
            run = Run(
                [EmbedTask(network)], folder, readings, setup.compute, {}, synthetic, setup.engine
            )
            for record in run.over(slides):
                if record.status == "ok":
                    files[record.slide] = BagFile(feature_path(folder.slide_folder(record.slide)))
            found.append((name, load_cohort(files, rows, 1 / len(networks)), network))
    else:
        declared: Sequence[Model | None] = encoders or [None for _ in sources]
        for (name, bags), encoder in zip(sources.items(), declared, strict=True):
            files = {slide: of for slide in rows if isinstance(of := bags[slide], BagFile)}
            cohort = load_cohort(files, rows, 1 / len(sources))
            behind = _encoder_of(cohort, encoder, extraction)
            found.append((name or (behind.origin.encoder if behind else ""), cohort, behind))
    if len({name for name, *_ in found}) < len(found):
        raise UsageError("Two of the encoders have one name. Rename a file, or give each once.")
    shared = sorted(set.intersection(*(set(cohort.examples) for _, cohort, _ in found)))
    return {name: (cohort.only(shared), encoder) for name, cohort, encoder in found}


def declared_encoder(extraction: Extraction, feature_dim: int) -> Encoder | None:
    """Return the encoder that a user says made some features of unknown origin."""
    if not extraction.encoders and extraction.tile_mpp is None:
        return None
    if not extraction.encoders or extraction.tile_mpp is None:
        raise UsageError(
            "To declare how these features were made, pass both --encoder and --tile-mpp."
        )
    found = find_encoder(extraction.encoders[0], extraction.tiling())
    if found.manifest.feature_dim != feature_dim:
        raise UsageError(
            f"The features are {feature_dim} wide, but {found.origin.encoder}'s are "
            f"{found.manifest.feature_dim}."
        )
    return found


def _encoder_of(cohort: Cohort, encoder: Model | None, extraction: Extraction) -> Encoder | None:
    """Find the encoder behind feature files: the one that they record, or the one declared."""
    if (origin := cohort.origin) is None:
        own = replace(extraction, encoders=[encoder] if encoder else [])
        return declared_encoder(own, cohort.feature_dim)
    recorded = Tiling.of(origin.tile_size, origin.tile_mpp, origin.tissue_finder, origin.icc)
    if extraction.tiling(recorded) != recorded:
        raise UsageError(f"The feature files are from {origin}. Leave out the tile settings.")
    if found := encoder_for(origin, encoder, "The feature files"):
        return found
    if origin.encoder in ENCODER_REPOSITORIES:
        with suppress(UsageError):  # The model then takes feature files, or a later --encoder.
            return encoder_for(origin, origin.encoder, "The feature files")
    return None
