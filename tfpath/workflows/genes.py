"""`genes`: the genes and gene sets that follow each grade."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tfpath.cohort.expression import read_counts, read_gene_sets
from tfpath.cohort.names import class_order
from tfpath.cohort.patients import Attrition, Patients, PatientTable, is_measurement
from tfpath.cohort.table_files import in_sheet
from tfpath.cohort.tables import write_table
from tfpath.errors import TableError, UsageError
from tfpath.files import PathLike
from tfpath.progress import say
from tfpath.report.pages import write_sections
from tfpath.settings import DEFAULT_TOP_GENES
from tfpath.studies.genes import (
    GENE_COLUMNS,
    TERM_COLUMNS,
    Expression,
    Rows,
    enrichment,
    grade_section,
)
from tfpath.workflows.inputs import Names, as_list
from tfpath.workflows.studies import claimed, dropped_section, table_path

if TYPE_CHECKING:
    from pandas import DataFrame

FILES = ("genes.csv", "enrichment.csv", "genes.html")
MIN_PATIENTS = 5


class GeneTables(NamedTuple):
    """What `genes.csv` and `enrichment.csv` hold."""

    genes: DataFrame
    enrichment: DataFrame


def genes(
    counts: PathLike,
    *,
    scores: PathLike,
    gene_sets: PathLike,
    target: str = "grade",
    top: int = DEFAULT_TOP_GENES,
    spearman: bool = False,
    where: Names = (),
    include_training: bool = False,
    labels: PathLike | None = None,
    patient: str | None = None,
    sheet: Names | None = None,
    output: PathLike | None = None,
) -> GeneTables:
    """Correlate RNA-seq counts with each class of `target`, and test the top genes' enrichment.

    `scores` has `p_<class>` columns, as `results.csv` does, or else a column of classes.
    """
    import pandas as pd

    if top < 1:
        raise UsageError(f"--top is {top}, but must be at least 1.")
    sets = read_gene_sets(Path(gene_sets))
    joined = Patients([table_path(scores)], labels, patient, [target], sheet)
    (table,) = joined.tables.values()
    by_class, cohort = _scores(table, target), Attrition(joined.everyone())
    cohort.keep(joined.passing(as_list(where)), "not chosen by --where")
    if not include_training:
        cohort.keep(cohort.left - table.trained_on(), "seen in training")
    for own in by_class.values():
        cohort.keep(own, f"no single {target}")
    if not cohort.left:
        raise TableError(f"{scores}: no patient is left to analyse. Dropped: {cohort or 'none'}.")
    read = read_counts(in_sheet(counts, sheet), cohort.left, set().union(*sets.values()))
    cohort.keep(read.patients, "no tumour sample")
    if len(cohort.left) < MIN_PATIENTS:
        raise TableError(
            f"Only {len(cohort.left)} patients are left, of the {MIN_PATIENTS} needed. Dropped: "
            f"{cohort}."
        )
    expression = Expression.of(read)
    summary = (
        f"{len(cohort.left):,} patients. {len(expression.genes):,} of {len(read.genes):,} genes "
        "pass the expression filter, and are the background."
    )
    say(summary + (f" Patients left out: {cohort}." if cohort.dropped else ""))

    all_genes: Rows = []
    all_terms: Rows = []
    sections = []
    for name, own in by_class.items():
        if len({own[of] for of in cohort.left}) == 1:
            say(f"{target} {name} is the same for every patient, so it is left out.")
            continue
        listed = expression.following(own, top, spearman)
        terms = enrichment([row["gene"] for row in listed], expression.genes, sets)
        all_genes += [{"grade": name} | row for row in listed]
        all_terms += [{"grade": name} | row for row in terms]
        sections.append(grade_section(f"{target.capitalize()} {name}", listed, terms))
    if output is not None:
        dropped = {
            "Patients left out": cohort.dropped,
            "Columns of the counts left out": read.unused,
        }
        with claimed(output, FILES) as (genes_path, terms_path, page):
            write_table(genes_path, all_genes, GENE_COLUMNS)
            write_table(terms_path, all_terms, TERM_COLUMNS)
            write_sections(page, "Genes", summary, [*sections, dropped_section(summary, dropped)])
    return GeneTables(
        pd.DataFrame(all_genes, columns=GENE_COLUMNS), pd.DataFrame(all_terms, columns=TERM_COLUMNS)
    )


def _scores(table: PatientTable, target: str) -> dict[str, dict[str, float]]:
    """Return each class's score for each patient: its probability, or else 1 or 0."""
    if shares := table.probabilities(target):
        return shares
    name = table.table.find([f"p_{target}"], target) or table.table.require(target, "--target")
    values = table.column(name, target).values
    if is_measurement(values.values()):
        return {"high": table.means(name)}
    classes = sorted(set(values.values()), key=class_order)
    return {label: {of: float(own == label) for of, own in values.items()} for label in classes}
