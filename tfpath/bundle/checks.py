"""Synthetic inputs that travel with a bundle, and how far two answers to them differ."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle.bundle import Bundle, seal
from tfpath.bundle.lite import Outputs
from tfpath.bundle.manifest import CHECKS_FILE, ENCODER_FILE, Manifest
from tfpath.errors import BundleError
from tfpath.slides.source import resize
from tfpath.slides.synthetic import synthetic_section

PICTURES, LARGE_PICTURE_PX, BAGS, BAG_TILES = 6, 300, 12, 4
FIELD_UM, SECTION_UM = 112, 900
MAX_CHECK_BYTES = 1 << 28
COMPARED = ("features", "probabilities", "boxes")
# Two detections are of one nucleus if no side of their boxes differs by more.
SAME_BOX_PX = 2
# A feature vector has changed if its cosine is below one less this.
MAX_FEATURE_GAP = 0.03

type Inputs = Mapping[str, list[NDArray]]


class Difference(NamedTuple):
    """Of `answers`, such as classes or nuclei, how many `changed`; and the `largest` shift.

    That is of a probability, or of a feature vector as one less its cosine.
    """

    answers: int
    changed: int
    largest: float


def difference(first: Outputs, second: Outputs) -> Difference:
    if "boxes" in first:
        near = np.abs(first["boxes"][:, None] - second["boxes"]).max(axis=2) <= SAME_BOX_PX
        count = max(near.shape)
        return Difference(count, count - int(min(near.any(0).sum(), near.any(1).sum())), 0.0)
    if "features" in first:
        ours, theirs = (of["features"].astype(float) for of in (first, second))
        norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
        gaps = np.where((ours == theirs).all(1), 0, 1 - (ours * theirs).sum(1) / (norms + 1e-30))
        return Difference(len(gaps), int((~(gaps < MAX_FEATURE_GAP)).sum()), _largest(gaps))
    ours, theirs = first["probabilities"], second["probabilities"]
    changed = (ours.argmax(axis=1) != theirs.argmax(axis=1)) | ~np.isfinite(ours + theirs).all(1)
    return Difference(len(ours), int(changed.sum()), _largest(np.abs(ours - theirs)))


def total(parts: list[Difference]) -> Difference:
    answers, changed, largest = zip(*parts, strict=True)
    return Difference(sum(answers), sum(changed), max(largest))


def _largest(gaps: NDArray) -> float:
    return max(float(np.nan_to_num(gaps, nan=1).max()), 0)


def synthetic_inputs(bundle: Bundle, moments: NDArray | None = None) -> Inputs:
    """Return a few batches for each network. `moments` are the mean and SD of bags' features."""
    manifest, rng, found = bundle.manifest, np.random.default_rng(0), {}
    for name in bundle.network_files:
        if name.endswith(".onnx"):
            width = len(manifest.inputs[Path(name).stem])
            found[name] = [rng.lognormal(0, 2, (BAGS, width)).astype(np.float32)]
        elif manifest.task == "grade" and name != ENCODER_FILE:
            mean, spread = (0, 1) if moments is None else moments
            draws = rng.standard_normal((BAGS, 1, BAG_TILES, manifest.feature_dim))
            found[name] = list((mean + spread * draws).astype(np.float32))
        else:
            found[name] = _pictures(manifest)
    return found


def _pictures(manifest: Manifest) -> list[NDArray]:
    side_px, pictures = manifest.tile_size or 0, []
    side_um = side_px * manifest.mpp if manifest.mpp else FIELD_UM
    side_um = SECTION_UM if manifest.task == "density" else max(side_um, FIELD_UM)
    count = PICTURES if side_px < LARGE_PICTURE_PX else 2
    for seed in range(count):
        image = synthetic_section(
            width_um=side_um,
            height_um=side_um,
            mpp=side_um / min(max(side_px, 224), 1024),
            dense_share=1 - 0.8 * seed / count,
            grade=1 + seed % 3,
            seed=seed,
        ).image
        pictures.append(resize(image, side_px, side_px)[None])
    return pictures


def finish(folder: Path, manifest: Manifest, inputs: Inputs | None = None) -> None:
    """Store what the folder's networks say of synthetic inputs, and seal it."""
    bundle, arrays = Bundle(folder, manifest), dict[str, Any]()
    for name, batches in (inputs or synthetic_inputs(bundle)).items():
        network = bundle.model(name)
        for index, batch in enumerate(batches):
            said = {key: of for key, of in network(batch).items() if key in COMPARED}
            arrays |= {f"{name}:{index}:{key}": of for key, of in (said | {"input": batch}).items()}
    np.savez_compressed(folder / CHECKS_FILE, **arrays)
    seal(folder, manifest)


def stored_checks(bundle: Bundle) -> dict[str, list[Outputs]] | None:
    """Return each network's cases: an `input`, and what it gave when the bundle was written."""
    if not (bundle.path / CHECKS_FILE).exists():
        return None
    cases: dict[str, dict[str, Outputs]] = {}
    try:
        with np.load(path := bundle.checked(CHECKS_FILE)) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_CHECK_BYTES:
                raise ValueError(f"it unpacks to over the limit of {MAX_CHECK_BYTES:,} bytes")
            for key in archive.files:
                name, index, role = key.split(":")
                cases.setdefault(name, {}).setdefault(index, {})[role] = archive[key]
    except (ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise BundleError(f"{path}: is damaged ({error}). Copy the bundle again.") from None
    return {name: list(own.values()) for name, own in cases.items()}
