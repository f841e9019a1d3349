"""RNA-seq counts to log-CPM, as edgeR and limma do it, and DAVID's test of enrichment."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

MIN_CPM, MIN_SAMPLE_SHARE = 1, 0.25
RATIO_TRIM, LEVEL_TRIM = 0.3, 0.05


def is_expressed(counts: NDArray) -> NDArray[np.bool_]:
    """Counts have a row per gene, and a column per sample."""
    return (1e6 * counts / counts.sum(axis=0) > MIN_CPM).mean(axis=1) > MIN_SAMPLE_SHARE


def tmm_factors(counts: NDArray) -> NDArray:
    """Return the trimmed mean of M values (Robinson and Oshlack, 2010) of each sample."""
    samples = np.ascontiguousarray(counts[counts.any(axis=1)].T, float)
    sizes = samples.sum(axis=1)
    quartiles = np.quantile(samples, 0.75, axis=1) / sizes
    typical = (
        np.abs(quartiles - quartiles.mean()).argmin()
        if np.median(quartiles) > 0
        else np.sqrt(samples).sum(axis=1).argmax()
    )
    logs = np.array([_log_factor(sample, samples[typical]) for sample in samples])
    return 2 ** (logs - logs.mean())


def log_cpm(counts: NDArray) -> NDArray:
    """Return voom's values, with TMM's factors."""
    return np.log2(1e6 * (counts + 0.5) / (counts.sum(axis=0) * tmm_factors(counts) + 1))


def correlations(values: NDArray, scores: NDArray, ranked: bool = False) -> tuple[NDArray, NDArray]:
    """Return each row's Pearson or, if `ranked`, Spearman correlation with `scores`, and its p."""
    if ranked:
        values, scores = stats.rankdata(values, axis=1), stats.rankdata(scores)
    result = stats.pearsonr(values, scores, axis=1)
    return np.nan_to_num(result.statistic), np.nan_to_num(result.pvalue, nan=1)


def ease(hits: ArrayLike, listed: int, members: ArrayLike, background: int) -> NDArray:
    """Return Fisher's one-sided p with one hit taken out, which is DAVID's EASE score."""
    return stats.hypergeom.sf(np.subtract(hits, 2), background, members, max(listed - 1, 0))


def _log_factor(sample: NDArray, reference: NDArray) -> float:
    both, sizes = (sample > 0) & (reference > 0), np.array([[sample.sum()], [reference.sum()]])
    pair = np.stack([sample[both], reference[both]])
    ours, theirs = pair / sizes
    ratios, levels = np.log2(ours / theirs), (np.log2(ours) + np.log2(theirs)) / 2
    if not both.any() or np.abs(ratios).max() < 1e-6:
        return 0.0
    kept = np.ones(len(ratios), bool)
    for values, trim in ((ratios, RATIO_TRIM), (levels, LEVEL_TRIM)):
        ranks, cut = stats.rankdata(values), int(trim * len(values))
        kept &= (ranks >= cut + 1) & (ranks <= len(values) - cut)
    weights = 1 / (1 / pair - 1 / sizes).sum(axis=0)[kept]
    return float(np.average(ratios[kept], weights=weights)) if kept.any() else 0.0
