"""`export`: a bundle to pass on, in any precision, with what that precision costs."""

import shutil
from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle, load
from tfpath.bundle.checks import (
    Inputs,
    finish,
    stored_checks,
    synthetic_inputs,
)
from tfpath.bundle.manifest import (
    CARD_FILE,
    ENCODER_FILE,
    KERAS_FILE,
    MODEL_FILE,
    SAVED_MODEL_FILE,
    SAVED_MODEL_FOLDER,
    Manifest,
)
from tfpath.errors import UsageError
from tfpath.extras import require_train
from tfpath.files import PathLike, Paths, atomic_folder, write_text
from tfpath.progress import say
from tfpath.settings import DEFAULT_MAX_CHANGED_PERCENT, PRECISIONS
from tfpath.workflows.bundles import Model
from tfpath.workflows.encoders import find_model
from tfpath.workflows.inputs import new_bundle_path
from tfpath.workflows.options import ReadingOptions, Setup
from tfpath.workflows.samples import read_samples

ANSWERS = {
    "encoder": "tiles' features",
    "grade": "slides' classes",
    "density": "sections' classes",
    "tumor": "tiles' classes",
    "nuclei": "nuclei",
}


def export(
    model: Model,
    *,
    output: PathLike,
    precision: str = "float32",
    calibration: Paths | None = None,
    max_changed: float = DEFAULT_MAX_CHANGED_PERCENT,
    **options: Unpack[ReadingOptions],
) -> Bundle:
    """Write a bundle, or an encoder by its name, with no patient ids.

    `calibration` is slides, or for a grade model feature files; int8 needs it. The export is
    refused if it changes more than `max_changed` per cent of the answers on that data, or
    without any on synthetic inputs.
    """
    if precision not in PRECISIONS:
        raise UsageError(
            f"--precision is '{precision}', but must be one of {', '.join(PRECISIONS)}."
        )
    if precision == "int8" and not calibration:
        raise UsageError("int8 needs some of your data to set its ranges: pass --calibration.")
    path, setup, source = new_bundle_path(output), Setup(options, ReadingOptions), find_model(model)
    manifest = source.manifest.model_copy(deep=True)
    cases = stored_checks(source)
    inputs: Inputs = (
        {name: [case["input"] for case in own] for name, own in cases.items()}
        if cases
        else synthetic_inputs(source)
    )
    is_copy = precision == manifest.precision
    if not is_copy:
        _require_source(source)
    with atomic_folder(path) as folder:
        for name in manifest.sha256:
            is_full = name == KERAS_FILE or name.startswith(f"{SAVED_MODEL_FOLDER}/")
            if name in source.network_files or (
                is_copy and is_full and (source.path / name).exists()
            ):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source.checked(name), folder / name)
        card = _card(source)
        if not is_copy:
            samples = read_samples(source, calibration, setup) if calibration else None
            manifest = Manifest.model_validate(
                dict(manifest) | {"precision": precision, "signatures": []}
            )
            _reduce(source, folder, manifest, samples, inputs, max_changed, setup.compute.cores)
            card += f"\n## Precision\n\n{describe(manifest)} Any scores above are float32's.\n"
        write_text(folder / CARD_FILE, card)
        finish(folder, manifest, inputs)
    return load(path)


def describe(manifest: Manifest) -> str:
    """Say what an export's precision cost."""
    if not (of := manifest.export):
        return "It is in float32, so it gives the trained model's own answers."
    methods = "; ".join(f"{name} has {method}" for name, method in of["methods"].items())
    shift = {
        "nuclei": "",
        "encoder": f" The lowest cosine to float32 was {1 - of['largest_difference']:.4f}.",
    }.get(manifest.task, f" No probability moved by more than {of['largest_difference']:.4f}.")
    return (
        f"In {manifest.precision}, {methods}. On {of['measured_on']}, it changed {of['changed']:,} "
        f"of {of['answers']:,} {ANSWERS[manifest.task]} ({of['changed_percent']:.1f} %).{shift}"
    )


def _reduce(
    source: Bundle,
    folder: Path,
    manifest: Manifest,
    samples: list[NDArray] | None,
    synthetic: Inputs,
    max_changed: float,
    workers: int,
) -> None:
    """Keep the fastest conversion that changes few enough answers, and record it."""
    from tfpath.convert.precision import Reduction

    pictures = synthetic.get(ENCODER_FILE, [])
    if samples and pictures and all(sample.dtype != np.uint8 for sample in samples):
        raise UsageError("This model carries its encoder, so --calibration must be slides.")
    stored = [batch[0] if manifest.task == "grade" else batch for batch in synthetic[MODEL_FILE]]
    reduction = Reduction(source, folder, samples or [*pictures, *stored], workers)
    data = f"samples of {len(samples):,} calibration files" if samples else "synthetic inputs only"
    for methods in reduction.methods(manifest.precision):
        gap = reduction.attempt(methods)
        percent = 100 * gap.changed / max(gap.answers, 1)
        manifest.export = {
            "methods": methods,
            "measured_on": data,
            "answers": gap.answers,
            "changed": gap.changed,
            "changed_percent": percent,
            "largest_difference": gap.largest,
        }
        if percent <= max_changed:
            reduction.rename_encoder(manifest, methods)
            return
        say(describe(manifest))
    raise UsageError(
        f"{source.path}: in {manifest.precision}, {percent:.1f} % of its answers change, and the "
        f"limit is {max_changed:g} %. Choose a higher precision, or allow it with --max-changed."
    )


def _require_source(source: Bundle) -> None:
    if source.manifest.task == "spatial":
        raise UsageError(f"{source.path}: holds no network, so float32 is its only precision.")
    if source.manifest.precision != "float32" or not (source.path / SAVED_MODEL_FILE).exists():
        raise UsageError(
            f"{source.path}: has no float32 {SAVED_MODEL_FOLDER}/ to convert. Export the bundle "
            "that training wrote."
        )
    require_train("Another precision")


def _card(source: Bundle) -> str:
    if (source.path / CARD_FILE).exists():
        return (source.path / CARD_FILE).read_text(encoding="utf-8")
    manifest = source.manifest
    return (
        f"# {manifest.arch}\n\nFor research, not diagnosis.\n\n## Licence\n\n{manifest.licence}\n"
    )
