"""`genes` and `survival` as whole processes, on generated cohorts of the paper's size and more.

Usage: python -m benchmarks.studies
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import measure
from benchmarks.slides import DATA

GENES, SAMPLES, PATIENTS = 20_000, 650, 2000


def main(folder: Path) -> None:
    rng, source = np.random.default_rng(0), DATA / "tcga-brca"
    names = [f"p{number}" for number in range(PATIENTS)]
    columns = {"patient": names, "grade": rng.integers(1, 4, PATIENTS)}
    columns |= {"months": rng.exponential(80, PATIENTS), "dead": rng.integers(0, 2, PATIENTS)}
    columns |= {
        "age": rng.integers(30, 90, PATIENTS),
        "stage": rng.choice(["T1c", "T2", "T4"], PATIENTS),
    }
    pd.DataFrame(columns).to_csv(table := folder / "patients.csv", index=False)
    real = pd.read_table(source / "counts.tsv.gz", index_col=0).iloc[:GENES]
    drawn = rng.poisson(real.sample(SAMPLES, replace=True, axis=1, random_state=0))
    pd.DataFrame(drawn, real.index, names[:SAMPLES]).to_csv(
        counts := folder / "counts.tsv", sep="\t"
    )
    outcome = "--by grade --time months --event dead --adjust age --adjust stage"
    for command in (
        ["genes", counts, "--scores", table, "--gene-sets", source / "go-bp.gmt"],
        ["survival", table, *outcome.split()],
    ):
        run = measure(sys.executable, "-m", "tfpath", *command, "-o", folder / "out")
        print(f"{command[0]}: {run.wall_s:.1f} s, {run.peak_mb:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main(Path(work))
