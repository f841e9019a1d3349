import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpath.stats.expression import ease, is_expressed, log_cpm, tmm_factors


def test_factors_and_log_cpm_equal_edgers_and_limmas(real_data):
    counts, factors, logs = (
        pd.read_csv(real_data / "reference" / f"rnaseq_{name}.csv", index_col=0)
        for name in ("counts", "tmm", "voom_logcpm")
    )
    kept = counts[is_expressed(counts.to_numpy())]
    assert list(kept.index) == list(logs.index)
    for ours, theirs in [
        (tmm_factors(counts.to_numpy()), factors.tmm_all),
        (tmm_factors(kept.to_numpy()), factors.tmm_filtered),
        (log_cpm(kept.to_numpy()), logs),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-8, rtol=0)


def test_factors_of_tcga_equal_edgers(real_data):
    counts = pd.read_table(real_data / "tcga-brca" / "counts.tsv.gz", index_col=0).to_numpy()
    expected = pd.read_csv(real_data / "tcga-brca" / "counts-tmm.csv")["norm.factors"]
    np.testing.assert_allclose(
        tmm_factors(counts[is_expressed(counts)]), expected, atol=1e-8, rtol=0
    )


def test_ease_equals_davids_published_rows():
    assert ease([43, 12], 1695, [215, 28], 20199) == pytest.approx([1.888764e-7, 7.838427e-6], 1e-6)


@given(st.integers(0, 9999))
def test_a_few_greedy_genes_do_not_move_the_others(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.integers(5000, 50_000, (200, 1)) * [1, 3])
    counts[:5, 1] *= 50
    assert abs(np.diff(log_cpm(counts)[5:]).mean()) < 0.01
