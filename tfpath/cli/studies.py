"""The commands that analyse a cohort's results."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import tfpath
from tfpath import settings
from tfpath.cli.options import Labels, Output, Patient, Sheet, Where
from tfpath.cli.printing import print_survival
from tfpath.errors import UsageError

app = typer.Typer()

IncludeTraining = Annotated[
    bool, Option("--include-training", help="Keep the patients that the model was trained on.")
]


@app.command(
    epilog="Example: tfpath survival results/results.csv clinical.tsv --by grade "
    "--time OS_MONTHS --event OS_STATUS --adjust AGE"
)
def survival(
    tables: Annotated[list[Path], Argument(metavar="TABLE...", help="Joined by patient.")],
    by: Annotated[list[str], Option(metavar="[FILE:]COLUMN", help="The groups; may be repeated.")],
    time: Annotated[str, Option(metavar="COLUMN", help="The time to the event, or to censoring.")],
    event: Annotated[str, Option(metavar="COLUMN", help="Whether the event happened.")],
    output: Output = Path("tfpath-survival"),
    adjust: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A covariate; may be repeated.")
    ] = None,
    horizon: Annotated[
        str, Option(metavar="YEARS|none", help="Censor later follow-up.")
    ] = f"{settings.DEFAULT_HORIZON_YEARS:g}",
    time_unit: Annotated[
        str | None, Option(help="days, months or years.", show_default="from the column's name")
    ] = None,
    event_value: Annotated[str | None, Option(help="The value that means the event.")] = None,
    reference: Annotated[
        list[str] | None, Option(metavar="COLUMN=GROUP", help="A baseline group.")
    ] = None,
    split_at: Annotated[
        list[str] | None, Option(metavar="COLUMN=X,...", help="Cut at numbers, or at 'median'.")
    ] = None,
    where: Where = None,
    ridge: Annotated[
        float, Option(help="The multivariate penalty, per patient.")
    ] = settings.DEFAULT_RIDGE,
    include_training: IncludeTraining = False,
    labels: Labels = None,
    patient: Patient = None,
    sheet: Sheet = None,
) -> None:
    """Compare groups' survival: Kaplan–Meier, log-rank and Cox."""
    try:
        years = None if horizon.casefold() == "none" else float(horizon)
    except ValueError:
        raise UsageError(
            f"--horizon is '{horizon}', but must be a number of years, or none."
        ) from None
    result = tfpath.survival(
        tables,
        by=by,
        time=time,
        event=event,
        adjust=adjust or (),
        horizon=years,
        time_unit=time_unit,
        event_value=event_value,
        reference=reference or (),
        split_at=split_at or (),
        where=where or (),
        ridge=ridge,
        include_training=include_training,
        labels=labels,
        patient=patient,
        sheet=sheet,
        output=output,
    )
    print_survival(result)
    print(f"Report: {output / 'survival.html'}", file=sys.stderr)


@app.command(
    epilog="Example: tfpath genes counts.tsv --scores results/results.csv --gene-sets go.gmt"
)
def genes(
    counts: Annotated[
        Path, Argument(metavar="COUNTS", help="A row per gene, a column per sample.")
    ],
    scores: Annotated[Path, Option(metavar="TABLE", help="Each patient's p_<class>, or grade.")],
    gene_sets: Annotated[Path, Option(metavar="GMT", help="The gene sets to test.")],
    output: Output = Path("tfpath-genes"),
    target: Annotated[str, Option(metavar="COLUMN", help="What the scores are of.")] = "grade",
    top: Annotated[int, Option(help="Genes in each class's list.")] = settings.DEFAULT_TOP_GENES,
    spearman: Annotated[bool, Option("--spearman", help="Correlate ranks.")] = False,
    where: Where = None,
    include_training: IncludeTraining = False,
    labels: Labels = None,
    patient: Patient = None,
    sheet: Sheet = None,
) -> None:
    """Find the genes that follow each grade, and the gene sets that they fall in."""
    terms = tfpath.genes(
        counts,
        scores=scores,
        gene_sets=gene_sets,
        target=target,
        top=top,
        spearman=spearman,
        where=where or (),
        include_training=include_training,
        labels=labels,
        patient=patient,
        sheet=sheet,
        output=output,
    ).enrichment
    best = terms.groupby("grade").head(5)[["grade", "term", "fdr", "fold"]]
    print(
        best.to_string(index=False, float_format="{:.3g}".format)
        if len(best)
        else "No gene set is enriched."
    )
    print(f"Report: {output / 'genes.html'}", file=sys.stderr)
