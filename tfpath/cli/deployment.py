"""The commands that take a model to where it runs."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import tfpath
from tfpath import settings
from tfpath.cli.options import (
    Delegate,
    Malignant,
    Models,
    Output,
    OwnEncoder,
    Runtime,
    Tasks,
    reading,
    slide_options,
    taking,
)
from tfpath.cli.printing import print_checks

AnyModel = Annotated[
    str, Argument(metavar="BUNDLE", help="A bundle, 'starter', or an encoder's name.")
]

app = typer.Typer()


@app.command(
    epilog="Example: tfpath export grade-model --precision int8 --calibration slides/ -o grade-int8"
)
@taking(reading)
def export(
    model: AnyModel,
    output: Annotated[Path, Option("--output", "-o", metavar="BUNDLE", help="A new folder.")],
    precision: Annotated[str, Option(help=f"{', '.join(settings.PRECISIONS)}.")] = "float32",
    calibration: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="Slides or feature files to measure on; int8 needs them."),
    ] = None,
    max_changed: Annotated[
        float,
        Option(metavar="PERCENT", help="Refuse if more of the answers change; 100 allows all."),
    ] = settings.DEFAULT_MAX_CHANGED_PERCENT,
    **options: Any,
) -> None:
    """Write a bundle to pass on: with no patient ids, and in the precision that you choose."""
    from tfpath.workflows.exporting import describe

    bundle = tfpath.export(
        model,
        output=output,
        precision=precision,
        calibration=calibration,
        max_changed=max_changed,
        **options,
    )
    print(describe(bundle.manifest))


@app.command(epilog="Example: tfpath check grade-int8")
def check(
    model: AnyModel,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    runtime: Runtime = "auto",
    delegate: Delegate = None,
) -> None:
    """Replay a bundle's synthetic inputs on this device: agreement, speed and memory."""
    rows = tfpath.check(model, runtime=runtime, delegate=delegate)
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        print_checks(rows)
    raise typer.Exit(int(not all(row["agrees"] for row in rows)))


@app.command(epilog="Example: tfpath watch /mnt/scanner --model grade-model -o results")
@slide_options
def watch(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where the scanner writes.")],
    output: Output = Path(settings.DEFAULT_OUTPUT),
    model: Models = None,
    tasks: Tasks = None,
    malignant: Malignant = None,
    encoder: OwnEncoder = None,
    settle: Annotated[
        float, Option(metavar="SECONDS", help="How long a slide's files must stay unchanged.")
    ] = settings.DEFAULT_SETTLE_S,
    **options: Any,
) -> None:
    """Analyse each slide once the scanner has finished writing it, until stopped."""
    with contextlib.suppress(KeyboardInterrupt):
        tfpath.watch(
            folder,
            models=model or (),
            tasks=tasks,
            malignant=malignant,
            encoder=encoder,
            settle=settle,
            output=output,
            **options,
        )
