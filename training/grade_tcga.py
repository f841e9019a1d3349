"""Nottingham grade from TCGA-BRCA's HIPT features, cross-validated with tfpath's defaults.

Usage: python -m training.grade_tcga TCGA_FOLDER OUTPUT
TCGA_FOLDER holds bags.npz, with an array per slide, and slides.csv, with slide, patient and grade.
"""

import sys
from pathlib import Path

import tfpath
from tfpath.report.scores import score_table

if __name__ == "__main__":
    folder, output = map(Path, sys.argv[1:])
    bundle = tfpath.train_grade(
        folder / "bags.npz", labels=folder / "slides.csv", output=output, folds=5, seed=0
    )
    for row in score_table("", {"test": bundle.manifest.metrics["test"]}).rows:
        print(*row, sep=" | ")
