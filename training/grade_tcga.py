"""Nottingham grade from TCGA-BRCA's HIPT features, with tfpath's defaults.

Usage: python -m training.grade_tcga TCGA_FOLDER OUTPUT
TCGA_FOLDER holds bags.npz, with an array per slide, and slides.csv, with slide, patient and grade.
"""

import sys
from pathlib import Path

import tfpath


def main(folder: Path, output: Path) -> None:
    bundle = tfpath.train_grade(folder / "bags.npz", labels=folder / "slides.csv", output=output)
    for part, scores in bundle.manifest.metrics.items():
        print(f"{part}: AUC {scores['auc']:.3f}, F1 {scores['f1']:.3f}, {scores['slides']} slides")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
