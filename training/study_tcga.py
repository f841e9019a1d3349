"""The grading paper's study on TCGA-BRCA: train, grade the other patients, survival and genes.

Usage: python -m training.study_tcga TCGA_FOLDER OUTPUT
TCGA_FOLDER holds bags.npz, slides.csv, firehose-clinical.tsv, counts.tsv.gz and go-bp.gmt.
"""

import sys
from pathlib import Path

import tfpath
from tfpath.cli.printing import print_scores, print_survival

OUTCOME = {"time": "Overall Survival (Months)", "event": "Overall Survival Status"}
ADJUSTED = (
    "American Joint Committee on Cancer Tumor Stage Code",
    "ER Status By IHC",
    "PR status by ihc",
    "IHC-HER2",
    "Diagnosis Age",
)


def main(data: Path, output: Path) -> None:
    bags, labels, clinical = (
        data / of for of in ("bags.npz", "slides.csv", "firehose-clinical.tsv")
    )
    if not (model := output / "model").exists():
        tfpath.train_grade(bags, labels=labels, output=model)
    print_scores("test", tfpath.load(model).manifest.metrics["test"])
    tfpath.grade(bags, model=model, labels=labels, output=(graded := output / "graded"))
    tables = [results := graded / "results.csv", clinical]
    for name, options in {
        "age": {"by": "grade", "adjust": ADJUSTED},
        "age-split": {"by": "grade", "adjust": ADJUSTED, "split_at": "Diagnosis Age=median"},
        "pathologists": {"by": ["results.csv:grade", f"{labels}:grade"]},
    }.items():
        print_survival(
            tfpath.survival(tables, output=output / f"survival-{name}", **OUTCOME, **options)
        )
    sets, counts = data / "go-bp.gmt", data / "counts.tsv.gz"
    terms = tfpath.genes(counts, scores=results, gene_sets=sets, output=output / "genes").enrichment
    print(terms.groupby("grade").head(5)[["grade", "term", "fdr"]].to_string(index=False))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
