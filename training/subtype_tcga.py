"""Ductal against lobular carcinoma, on the HIPT authors' ten folds, with tfpath's defaults.

Usage: python -m training.subtype_tcga TCGA_FOLDER OUTPUT
TCGA_FOLDER holds bags.npz, slides.csv and subtype-splits/. Run it again to resume.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import tfpath


def fold_labels(slides: pd.DataFrame, fold: Path) -> pd.DataFrame:
    """The folds put some patients in two sets. Such a patient stays in the later one."""
    listed = pd.read_csv(fold).melt(value_vars=["train", "val", "test"], var_name="split")
    rows = listed.merge(slides, left_on="value", right_on="slide")
    latest = rows.groupby("patient")["split"].transform("last")
    return rows.loc[rows["split"] == latest, ["slide", "patient", "subtype", "split"]]


def main(folder: Path, output: Path) -> None:
    slides = pd.read_csv(folder / "slides.csv").query("subtype in ['IDC', 'ILC']")
    output.mkdir(parents=True, exist_ok=True)
    aucs = []
    for fold in sorted((folder / "subtype-splits").glob("*.csv")):
        if not (bundle := output / fold.stem).exists():
            fold_labels(slides, fold).to_csv(labels := output / fold.name, index=False)
            tfpath.train_grade(folder / "bags.npz", labels=labels, target="subtype", output=bundle)
        metrics = tfpath.load(bundle).manifest.metrics
        aucs.append([metrics[part]["auc"] for part in ("validation", "test")])
        print("{}: validation AUC {:.3f}, test {:.3f}".format(fold.stem, *aucs[-1]), flush=True)
    print("Mean: validation AUC {:.3f}, test {:.3f}".format(*np.mean(aucs, axis=0)))
    print(f"Standard deviation of the test AUC: {np.std(aucs, axis=0, ddof=1)[1]:.3f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
