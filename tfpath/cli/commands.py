"""The commands that read slides."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import tfpath
from tfpath import settings
from tfpath.cli import deployment, studies, train
from tfpath.cli.options import (
    Classes,
    Malignant,
    Models,
    NucleiModels,
    Output,
    OwnEncoder,
    Positive,
    Slides,
    Tasks,
    TileMpp,
    TileSize,
    TissueFinder,
    Where,
    slide_options,
)
from tfpath.cli.printing import finish, print_fields, print_scores

RESULTS = Path(settings.DEFAULT_OUTPUT)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: tfpath demo",
)
app.add_typer(studies.app)
app.add_typer(deployment.app)
app.add_typer(train.app, name="train")


def _print_version(asked: bool) -> None:
    if asked:
        from tfpath.workflows.cache import cache_folder

        print(f"tfpath {tfpath.__version__}\ncache: {cache_folder()}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool,
        Option(
            "--version", callback=_print_version, help="Print the version and the cache folder."
        ),
    ] = False,
) -> None:
    """Read breast H&E slides: tissue, density, nuclei and grade. For research, not diagnosis."""


@app.command(epilog="Example: tfpath analyze slides/ --model grade-model -o results")
@slide_options
def analyze(
    slides: Slides,
    output: Output = RESULTS,
    model: Models = None,
    tasks: Tasks = None,
    malignant: Malignant = None,
    encoder: OwnEncoder = None,
    **options: Any,
) -> None:
    """Map the tissue, check focus, measure density, find nuclei, run each model, and report."""
    results = tfpath.analyze(
        slides,
        models=model or (),
        tasks=tasks,
        malignant=malignant,
        encoder=encoder,
        output=output,
        **options,
    )
    finish(results, output)


@app.command(epilog="Example: tfpath demo -o demo")
def demo(output: Output = Path(settings.DEFAULT_DEMO_OUTPUT)) -> None:
    """Analyse generated sections. With the train extra, first train a grade model."""
    finish(tfpath.demo(output=output), output)


@app.command(epilog="Example: tfpath info slide.svs --json")
def info(
    path: Annotated[str, Argument(metavar="SLIDE|BUNDLE")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    mpp: Annotated[float | None, Option(help="The real microns per pixel.")] = None,
) -> None:
    """Describe a slide or a bundle."""
    fields = tfpath.info(path, mpp=mpp)
    if as_json:
        print(json.dumps(fields, indent=2))
    else:
        print_fields({name: value for name, value in fields.items() if name != "sha256"})


@app.command(epilog="Example: tfpath density section.jpg -o results")
@slide_options
def density(
    slides: Slides,
    output: Output = RESULTS,
    model: Annotated[
        Path | None, Option(metavar="BUNDLE", help="A density model, to add its class.")
    ] = None,
    **options: Any,
) -> None:
    """Measure fibroglandular density, on scans or photographs. Needs no model or resolution."""
    results = tfpath.density(slides, model=model, output=output, **options)
    finish(results, output)


@app.command(epilog="Example: tfpath tile slide.svs --images -o tiles")
@slide_options
def tile(
    slides: Slides,
    output: Output = RESULTS,
    tile_size: TileSize = settings.DEFAULT_TILE_SIZE_PX,
    tile_mpp: TileMpp = settings.DEFAULT_TILE_MPP,
    tissue_finder: TissueFinder = settings.DEFAULT_TISSUE_FINDER,
    images: Annotated[bool, Option("--images", help="Write each tile as a PNG too.")] = False,
    **options: Any,
) -> None:
    """Write the coordinates of the tissue tiles to DIR/<slide>/tiles.csv."""
    results = tfpath.tile(
        slides,
        tile_size=tile_size,
        tile_mpp=tile_mpp,
        tissue_finder=tissue_finder,
        images=images,
        output=output,
        **options,
    )
    finish(results, output)


@app.command(epilog="Example: tfpath embed slides/ --encoder mobilenetv2 -o features")
@slide_options
def embed(
    slides: Slides,
    output: Output = RESULTS,
    encoder: Annotated[
        str,
        Option(
            metavar="NAME|BUNDLE",
            help=f"{', '.join(settings.ENCODER_REPOSITORIES)}, a ViT's id or file, or a bundle.",
        ),
    ] = settings.DEFAULT_ENCODER,
    tile_size: TileSize = settings.DEFAULT_TILE_SIZE_PX,
    tile_mpp: TileMpp = settings.DEFAULT_TILE_MPP,
    tissue_finder: TissueFinder = settings.DEFAULT_TISSUE_FINDER,
    **options: Any,
) -> None:
    """Write each slide's tile features to DIR/<slide>.h5."""
    results = tfpath.embed(
        slides,
        encoder=encoder,
        tile_size=tile_size,
        tile_mpp=tile_mpp,
        tissue_finder=tissue_finder,
        output=output,
        **options,
    )
    finish(results, output)


@app.command(epilog="Example: tfpath grade slides/ --model grade-model -o results")
@slide_options
def grade(
    slides: Slides,
    model: Annotated[Path, Option(metavar="BUNDLE", help="A bundle from `tfpath train grade`.")],
    output: Output = RESULTS,
    encoder: OwnEncoder = None,
    **options: Any,
) -> None:
    """Grade slides or feature files, and draw where the model looked."""
    results = tfpath.grade(slides, model=model, encoder=encoder, output=output, **options)
    finish(results, output)


@app.command(epilog="Example: tfpath nuclei image.png --mpp 0.25 --masks -o results")
@slide_options
def nuclei(
    slides: Slides,
    output: Output = RESULTS,
    model: NucleiModels = None,
    masks: Annotated[bool, Option("--masks", help="Write a label image too.")] = False,
    **options: Any,
) -> None:
    """Find the nuclei in the tissue, and write them as a table and as QuPath outlines."""
    results = tfpath.nuclei(slides, model=model or (), masks=masks, output=output, **options)
    finish(results, output)


@app.command(epilog="Example: tfpath spatial slides/ --model tumor-model -o results")
@slide_options
def spatial(
    slides: Annotated[
        list[Path], Argument(metavar="SLIDE|TABLE...", help="Slides, or tables with x_px and y_px.")
    ],
    output: Output = RESULTS,
    model: NucleiModels = None,
    malignant: Malignant = None,
    every: Annotated[bool, Option("--all", help="60 features, for the paper's 52.")] = False,
    **options: Any,
) -> None:
    """Describe how each section's nuclei are arranged, in spatial.csv."""
    results = tfpath.spatial(
        slides,
        models=model or (),
        malignant=malignant,
        all_features=every,
        output=output,
        **options,
    )
    finish(results.filter(["slide", "status", "message", "section", "tbr", "nuclei_count"]), output)


@app.command(epilog="Example: tfpath evaluate grade-model slides/ --labels grades.csv -o scores")
@slide_options
def evaluate(
    model: Annotated[str, Argument(metavar="BUNDLE", help="A bundle, or 'starter'.")],
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Data such as the model was trained on.")
    ],
    output: Output = Path(settings.DEFAULT_EVALUATION_OUTPUT),
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The true class.", show_default="the model's")
    ] = None,
    where: Where = None,
    encoder: OwnEncoder = None,
    classes: Classes = "",
    positive: Positive = None,
    **options: Any,
) -> None:
    """Score a model on a labelled cohort that it has not seen."""
    metrics = tfpath.evaluate(
        model,
        data,
        output=output,
        target=target,
        where=where or (),
        encoder=encoder,
        classes=classes,
        positive=positive,
        **options,
    )
    print_scores("scores", metrics)
    print(f"Report: {output / 'report.html'}", file=sys.stderr)
    raise typer.Exit(int(bool(metrics.get("failed_slides"))))
