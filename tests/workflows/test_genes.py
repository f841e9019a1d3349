import numpy as np
import pandas as pd
import pytest

import tfpath
from tests.helpers import cli, read_rows

PATIENTS = [f"TCGA-AA-{n:04d}" for n in range(30)]
GENES = [f"G{n}" for n in range(400)]


@pytest.fixture
def counts():
    """The first twenty genes rise with grade 3."""
    rng = np.random.default_rng(0)
    means = np.outer(rng.lognormal(8, 1, 400), rng.uniform(0.5, 2, 30))
    means[:20, 2::3] *= 4
    return pd.DataFrame(rng.poisson(means), GENES, [f"{name}-01A-11R" for name in PATIENTS])


@pytest.fixture
def run(tmp_path):
    sets = {f"set {n}": GENES[20 * n : 20 * n + 20] for n in range(20)}
    (tmp_path / "a.gmt").write_text(
        "".join("\t".join([name, "", *of]) + "\n" for name, of in sets.items())
    )
    scores = pd.DataFrame(0.8 * np.eye(3)[np.arange(30) % 3] + 0.1, columns=["p_1", "p_2", "p_3"])
    scores.assign(slide=PATIENTS, seen_in_training=np.arange(30) < 3).to_csv(
        tmp_path / "results.csv"
    )

    def run(table, **options):
        table.to_csv(tmp_path / "counts.txt", **options)
        return tfpath.genes(
            tmp_path / "counts.txt", scores=tmp_path, gene_sets=tmp_path / "a.gmt", top=20
        )

    return run


def test_it_finds_the_planted_set_however_the_counts_are_saved(run, counts):
    clean = run(counts)
    best = clean.enrichment.query("grade == '3'").iloc[0]
    assert (best.term, best.hits, best.fold) == ("set 0", 20, 20)
    messy = counts.rename(
        columns=lambda name: name.replace("-", "."), index=lambda gene: f"{gene}|1"
    )
    messy[f"{PATIENTS[5]}-11A"] = messy[f"{PATIENTS[6]}-06A"] = messy.iloc[:, 0] = 12345
    messy.loc["__no_feature"] = 10**7
    for options in ({"sep": "\t", "index_label": False}, {"sep": ";", "encoding": "utf-16"}):
        pd.testing.assert_frame_equal(run(messy, **options).genes, clean.genes)
    assert (
        run(counts + 0.37, sep=";", decimal=",").enrichment.query("grade == '3'").iloc[0].hits == 20
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda of: 1e6 * of / of.sum(), "same sum"),
        (lambda of: np.log2(of + 1), "logarithms"),
        (lambda of: 1000 * of**2 / (of**2).quantile(0.75), "same upper quartile"),
        (lambda of: of.rename(index=lambda gene: f"ENS{gene}"), "do not match"),
        (lambda of: of.T, "a column per patient"),
        (lambda of: of.where(of != of.iloc[3, 9]), "no count for"),
    ],
)
def test_counts_that_would_mislead_are_refused(run, counts, change, message):
    with pytest.raises(tfpath.TableError, match=message):
        run(change(counts))


def test_grade_three_has_the_papers_terms(real_data, tmp_path):
    folder = real_data / "tcga-brca"
    options = "--scores", folder / "grades.csv", "--gene-sets", folder / "go-bp.gmt"
    assert cli("genes", folder / "counts.tsv.gz", *options, "-o", tmp_path).returncode == 0
    terms = [row["term"] for row in read_rows(tmp_path / "enrichment.csv") if row["grade"] == "3"]
    assert {"GO_CELL_DIVISION", "GO_CHROMOSOME_SEGREGATION", "GO_MITOTIC_CELL_CYCLE"} <= {
        *terms[:10]
    }
