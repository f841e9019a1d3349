"""The genes that follow each grade, and the gene sets that they fall in."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from tfpath.cohort.expression import Counts, gene_key
from tfpath.report.content import Figure, Grid, Section, p_value
from tfpath.report.study_plots import dot_plot
from tfpath.stats.expression import correlations, ease, is_expressed, log_cpm

GENE_COLUMNS = ("grade", "rank", "gene", "correlation", "p", "fdr")
TERM_COLUMNS = ("grade", "term", "p", "fdr", "fold", "hits", "size", "genes")
# As DAVID lists them.
MIN_HITS, MAX_P = 2, 0.1
SHOWN_TERMS, SHOWN_GENES = 15, 12
ALPHA = 0.05

type Rows = list[dict[str, Any]]


class Expression(NamedTuple):
    """Log-CPM of the genes that pass the filter, with a column per patient."""

    genes: list[str]
    patients: list[str]
    values: NDArray

    @classmethod
    def of(cls, counts: Counts) -> Expression:
        kept = is_expressed(counts.values)
        patients, owners = np.unique(counts.patients, return_inverse=True)
        shares = (owners[:, None] == np.arange(len(patients))) / np.bincount(owners)
        genes = [gene for gene, passes in zip(counts.genes, kept, strict=True) if passes]
        return cls(genes, patients.tolist(), log_cpm(counts.values[kept]) @ shares)

    def following(self, scores: Mapping[str, float], top: int, ranked: bool) -> Rows:
        """List the genes that rise most with a score."""
        strengths, plain = correlations(
            self.values, np.array([scores[of] for of in self.patients]), ranked
        )
        corrected = stats.false_discovery_control(plain)
        return [
            {
                "rank": rank,
                "gene": self.genes[at],
                "correlation": float(strengths[at]),
                "p": float(plain[at]),
                "fdr": float(corrected[at]),
            }
            for rank, at in enumerate(np.argsort(-strengths, kind="stable")[:top], start=1)
            if strengths[at] > 0
        ]


def enrichment(
    listed: Sequence[str], background: Sequence[str], sets: Mapping[str, set[str]]
) -> Rows:
    """Genes that are in no set count neither in the list nor in the background."""
    known = set(map(gene_key, background)).intersection(set().union(*sets.values()))
    chosen = known.intersection(map(gene_key, listed))
    members = {term: genes for term, whole in sets.items() if (genes := whole & known)}
    hits = [sorted(genes & chosen) for genes in members.values()]
    if not chosen:
        return []
    plain = ease(list(map(len, hits)), len(chosen), list(map(len, members.values())), len(known))
    rows = zip(
        members.items(),
        hits,
        plain.tolist(),
        stats.false_discovery_control(plain.clip(0, 1)).tolist(),
        strict=True,
    )
    found = [
        {
            "term": term,
            "p": p,
            "fdr": fdr,
            "fold": len(own) / len(chosen) * len(known) / len(genes),
            "hits": len(own),
            "size": len(genes),
            "genes": " ".join(own),
        }
        for (term, genes), own, p, fdr in rows
        if len(own) >= MIN_HITS and p <= MAX_P
    ]
    return sorted(found, key=lambda row: (row["p"], row["term"]))


def grade_section(title: str, genes: Rows, terms: Rows) -> Section:
    sure_genes, sure_terms = (sum(row["fdr"] < ALPHA for row in of) for of in (genes, terms))
    section = Section(
        title=title,
        answer=f"{sure_terms:,} sets at FDR < {ALPHA}",
        text=[
            f"Of its top {len(genes):,} genes, {sure_genes:,} correlate at a false discovery rate "
            f"below {ALPHA}. The first are {', '.join(row['gene'] for row in genes[:SHOWN_GENES])}."
        ],
    )
    if genes and not sure_genes:
        section.text.append(
            "Genes of one set vary together, so sets may seem enriched in such a list by chance."
        )
    if shown := terms[:SHOWN_TERMS]:
        rows = [
            [
                of["term"].replace("_", " "),
                f"{of['hits']} of {of['size']}",
                f"{of['fold']:.1f}",
                p_value(of["p"]),
                p_value(of["fdr"]),
            ]
            for of in shown
        ]
        header = ["Gene set", "Hits", "Fold", "EASE p", "FDR"]
        section.tables.append(Grid(caption="The most enriched sets", header=header, rows=rows))
        section.figures.append(Figure(file=dot_plot(shown), caption="A dot grows with its hits."))
    return section
