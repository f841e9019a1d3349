"""The `train` commands."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import tfpath
from tfpath import settings
from tfpath.cli.options import (
    FINDER_HELP,
    Annotations,
    Classes,
    Config,
    DryRun,
    Labels,
    Patient,
    Positive,
    Seed,
    Sheet,
    Where,
    Workers,
    reading,
    running,
    taking,
)
from tfpath.cli.printing import print_comparison, print_plan, print_scores

NewBundle = Annotated[Path, Option("--output", "-o", metavar="BUNDLE", help="A new folder.")]
Init = Annotated[Path | None, Option(metavar="BUNDLE", help="Start from this model.")]

app = typer.Typer(no_args_is_help=True, help="Train a model on your own cohort.")


@app.command(epilog="Example: tfpath train grade slides/ --labels grades.csv -o grade-model")
@taking(reading, running)
def grade(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Slides, feature files or folders of either.")
    ],
    labels: Annotated[Path, Option(metavar="TABLE", help="Each slide's patient and class.")],
    output: NewBundle,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")] = "grade",
    patient: Patient = None,
    where: Where = None,
    arch: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"{', '.join(settings.MIL_ARCHS)} or all; several are compared.",
            show_default=settings.DEFAULT_MIL_ARCH,
        ),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Score every patient, by cross-validation.")
    ] = None,
    init: Init = None,
    epochs: Annotated[
        int | None, Option(help="At most this many passes.", show_default="20 to 100")
    ] = None,
    seed: Seed = None,
    encoder: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|BUNDLE",
            help="Makes, or made, the features; repeat it to compare several.",
            show_default=settings.DEFAULT_ENCODER,
        ),
    ] = None,
    tile_size: Annotated[
        int | None,
        Option(help="A tile's side, in pixels.", show_default=str(settings.DEFAULT_TILE_SIZE_PX)),
    ] = None,
    tile_mpp: Annotated[
        float | None,
        Option(help="Microns per pixel of a tile.", show_default=str(settings.DEFAULT_TILE_MPP)),
    ] = None,
    tissue_finder: Annotated[str | None, Option(metavar="NAME", help=FINDER_HELP)] = None,
    config: Config = None,
    dry_run: DryRun = False,
    **options: Any,
) -> None:
    """Train a multiple-instance model, split by patient, and write it as a bundle."""
    bundle = tfpath.train_grade(
        data,
        labels=labels,
        output=output,
        target=target,
        patient=patient,
        where=where or (),
        arch=arch,
        folds=folds,
        init=init,
        epochs=epochs,
        seed=seed,
        encoder=encoder,
        tile_size=tile_size,
        tile_mpp=tile_mpp,
        tissue_finder=tissue_finder,
        config=config,
        dry_run=dry_run,
        **options,
    )
    _finish(bundle)


@app.command(epilog="Example: tfpath train density sections/ --labels classes.csv -o density-model")
@taking(reading)
def density(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Slides or images, or a folder per class.")
    ],
    output: NewBundle,
    labels: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Each slide's patient and class; a results.csv serves."),
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The class.", show_default="density_class")
    ] = None,
    patient: Patient = None,
    where: Where = None,
    arch: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="mobilenet-1 to mobilenet-4, vit-1 to vit-4, or all; several are compared.",
            show_default=settings.DEFAULT_DENSITY_ARCH,
        ),
    ] = None,
    unfreeze: Annotated[
        bool | None, Option("--unfreeze", help="Then fine-tune MobileNetV2 too.")
    ] = None,
    init: Init = None,
    epochs: Annotated[int | None, Option(help="At most.", show_default="200; ViTs 75")] = None,
    seed: Seed = None,
    config: Config = None,
    dry_run: DryRun = False,
    **options: Any,
) -> None:
    """Train a network on whole sections, split by patient, and write it as a bundle."""
    bundle = tfpath.train_density(
        data,
        output=output,
        labels=labels,
        target=target,
        patient=patient,
        where=where or (),
        arch=arch,
        unfreeze=unfreeze,
        init=init,
        epochs=epochs,
        seed=seed,
        config=config,
        dry_run=dry_run,
        **options,
    )
    _finish(bundle)


@app.command(epilog="Example: tfpath train nuclei annotated/ --init starter -o nuclei-model")
@taking(reading)
def nuclei(
    data: Annotations,
    output: NewBundle,
    labels: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Each image's patient, and its split if you like."),
    ] = None,
    patient: Patient = None,
    classes: Classes = "",
    arch: Annotated[
        str | None,
        Option(
            help="maskrcnn-edge, maskrcnn-resnet50 or maskrcnn-resnet101.",
            show_default=settings.DEFAULT_NUCLEI_ARCH,
        ),
    ] = None,
    init: Annotated[
        str | None,
        Option(metavar="BUNDLE", help="Start from a bundle, 'starter', or Matterport's .h5 file."),
    ] = None,
    epochs: Annotated[
        int | None,
        Option(help="Of 100 steps each.", show_default=str(settings.DEFAULT_NUCLEI_EPOCHS)),
    ] = None,
    seed: Seed = None,
    tile_mpp: Annotated[
        float | None, Option(help="The model's microns per pixel.", show_default="the preset's")
    ] = None,
    config: Config = None,
    where: Where = None,
    dry_run: DryRun = False,
    **options: Any,
) -> None:
    """Train Mask R-CNN on annotated nuclei, split by patient, and write it as a bundle."""
    bundle = tfpath.train_nuclei(
        data,
        output=output,
        labels=labels,
        patient=patient,
        classes=classes,
        arch=arch,
        init=init,
        epochs=epochs,
        seed=seed,
        tile_mpp=tile_mpp,
        config=config,
        where=where or (),
        dry_run=dry_run,
        **options,
    )
    _finish(bundle)


@app.command(epilog="Example: tfpath train tumor tiles/ --mpp 0.5 -o tumor-model")
@taking(reading)
def tumor(
    data: Annotated[
        list[Path],
        Argument(metavar="DATA...", help="A folder or zip of tiles per class, or outlined slides."),
    ],
    output: NewBundle,
    labels: Labels = None,
    patient: Patient = None,
    where: Where = None,
    positive: Positive = None,
    arch: Annotated[
        str | None, Option(help="mobilenet or vgg19.", show_default="mobilenet")
    ] = None,
    stain: Annotated[
        str | None, Option(help="macenko, reinhard or none.", show_default="macenko")
    ] = None,
    stain_target: Annotated[
        Path | None, Option(metavar="IMAGE", help="The look to normalise to.")
    ] = None,
    tile_size: Annotated[int | None, Option(help="A tile's side, in pixels.")] = None,
    tile_mpp: Annotated[float | None, Option(help="Microns per pixel of a tile.")] = None,
    init: Annotated[
        Path | None, Option(metavar="BUNDLE", help="Start from a bundle, or from VGG19's .h5 file.")
    ] = None,
    epochs: Annotated[int | None, Option(help="At most.", show_default="14; VGG19 50")] = None,
    seed: Seed = None,
    config: Config = None,
    dry_run: DryRun = False,
    **options: Any,
) -> None:
    """Train a network that finds the tumour bed, and write it as a bundle."""
    bundle = tfpath.train_tumor(
        data,
        output=output,
        labels=labels,
        patient=patient,
        where=where or (),
        positive=positive,
        arch=arch,
        stain=stain,
        stain_target=stain_target,
        tile_size=tile_size,
        tile_mpp=tile_mpp,
        init=init,
        epochs=epochs,
        seed=seed,
        config=config,
        dry_run=dry_run,
        **options,
    )
    _finish(bundle)


@app.command(epilog="Example: tfpath train spatial spatial.csv --labels grades.csv -o high-grade")
def spatial(
    data: Annotated[Path, Argument(metavar="TABLE", help="spatial.csv, or any numeric features.")],
    output: NewBundle,
    labels: Annotated[
        Path | None, Option(metavar="TABLE", help="Classes and clinical values, if they are apart.")
    ] = None,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")] = "grade",
    positive: Positive = None,
    clinical: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A patient's value; may be repeated.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="No feature; may be repeated.")
    ] = None,
    patient: Patient = None,
    where: Where = None,
    arch: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Only some of {', '.join(settings.CLASSIFIERS)}."),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Of the search.", show_default="5")
    ] = None,
    seed: Seed = None,
    config: Config = None,
    sheet: Sheet = None,
    workers: Workers = None,
    dry_run: DryRun = False,
) -> None:
    """Train an ensemble on spatial features and clinical values, and write it as a bundle."""
    bundle = tfpath.train_spatial(
        data,
        output=output,
        labels=labels,
        target=target,
        positive=positive,
        clinical=clinical or (),
        exclude=exclude or (),
        patient=patient,
        where=where or (),
        arch=arch,
        folds=folds,
        seed=seed,
        config=config,
        sheet=sheet,
        workers=workers,
        dry_run=dry_run,
    )
    _finish(bundle)


def _finish(bundle: tfpath.Bundle | tfpath.Plan) -> None:
    if isinstance(bundle, tfpath.Plan):
        print_plan(bundle)
        return
    if compared := bundle.manifest.training.get("comparison"):
        print_comparison(compared)
    for part, metrics in bundle.manifest.metrics.items():
        print_scores(part, metrics)
    print(f"Report: {bundle.path / 'report.html'}", file=sys.stderr)
    raise typer.Exit(int(bundle.manifest.data.get("failed_slides", 0) > 0))
