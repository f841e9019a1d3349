"""A table of RNA-seq counts, and a file of gene sets."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.names import comparable
from tfpath.cohort.table_files import read_text
from tfpath.cohort.tables import Table, read_table
from tfpath.errors import TableError
from tfpath.files import PathLike
from tfpath.progress import listing

# R writes a barcode's dashes as dots.
BARCODE = re.compile(r"(tcga)[-.](\w{2})[-.](\w{4})(?:[-.](\d\d)|$)")
PRIMARY, FIRST_NORMAL_TYPE = 1, 10
# HTSeq and STAR list the reads that they could not assign among the genes.
NOT_GENES = re.compile(r"__|N_(unmapped|multimapping|nofeature|ambiguous)$|$", re.I)
VERSION = re.compile(r"(?<=^ENSG\d{11})\.\d+$")
MIN_SHARED_GENES = 0.2
MAX_ID_COLUMNS = 6
# Reads are whole for any gene that shares none, and their sums and quartiles differ by sample.
MAX_FRACTION_SHARE, MIN_READS, MIN_VARIATION = 0.9, 1.5e6, 0.01


class Counts(NamedTuple):
    """A row per gene, and a column per tumour sample. `unused` counts the others, by reason."""

    genes: list[str]
    patients: list[str]
    values: NDArray
    unused: dict[str, int]


def read_gene_sets(path: Path) -> dict[str, set[str]]:
    """Read a GMT file: on each line a name, a description, and genes, with tabs between them."""
    sets: dict[str, set[str]] = defaultdict(set)
    for line in read_text(path).splitlines():
        if len(cells := line.split("\t")) > 2:
            sets[cells[0].strip()] |= {gene_key(gene) for gene in cells[2:] if gene.strip()}
    if not any(sets.values()):
        raise TableError(
            f"{path}: is not a GMT file, whose lines have a name, a description and genes, with "
            "tabs between them."
        )
    return sets


def gene_key(gene: str) -> str:
    return VERSION.sub("", gene.strip().upper())


def read_counts(path: PathLike, patients: Collection[str], annotated: set[str]) -> Counts:
    """Keep the samples of `patients`, and name genes by the column that `annotated` knows best."""
    table = read_table(path, None, patients)
    samples, unused = _samples(table, patients)
    ids = _gene_ids(table, [at for at in range(len(table.header)) if at not in samples], annotated)
    rows = [at for at, gene in enumerate(ids) if not NOT_GENES.match(gene)]
    table = replace(table, rows=[table.rows[at] for at in rows])
    values = table.matrix([table.header[at] for at in samples])
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        raise TableError(
            f"{path}: has no count for {ids[rows[row]]} in {table.header[list(samples)[column]]}."
        )
    _refuse_normalised(path, values)
    genes, owners = np.unique([ids[at] for at in rows], return_inverse=True)
    summed = np.zeros((len(genes), len(samples)))
    np.add.at(summed, owners, values)  # Several ids may share one symbol.
    has_reads = summed.any(axis=0)
    unused |= {} if has_reads.all() else {"no reads": int((~has_reads).sum())}
    kept = [
        patient for patient, has_some in zip(samples.values(), has_reads, strict=True) if has_some
    ]
    return Counts(genes.tolist(), kept, summed[:, has_reads], unused)


def _samples(table: Table, patients: Collection[str]) -> tuple[dict[int, str], dict[str, int]]:
    """Return each usable column's patient. A metastasis counts only if there is no primary."""
    found, unused = {}, defaultdict[str, int](int)
    for at, name in enumerate(map(comparable, table.header)):
        match = BARCODE.match(name)
        patient = "-".join(match.groups()[:3]) if match and name not in patients else name
        kind = int(match[4]) if match and match[4] else PRIMARY
        if kind >= FIRST_NORMAL_TYPE:
            unused["normal tissue"] += 1
        elif patient in patients:
            found[at] = patient, kind
        elif at:
            unused["no patient with a usable score"] += 1
    if not found:
        raise TableError(
            f"{table.path}: none of its columns, such as {listing(table.header[1:], 2)}, is a "
            "tumour "
            f"sample of a scored patient, such as {listing(sorted(patients), 2)}. It needs a row "
            "per gene, and a column per patient."
        )
    if len({table.header[at] for at in found}) < len(found):
        raise TableError(f"{table.path}: has two columns of one name. Rename or remove one.")
    primaries = {patient for patient, kind in found.values() if kind == PRIMARY}
    samples = {at: of for at, (of, kind) in found.items() if kind == PRIMARY or of not in primaries}
    unused["not the primary tumour"] = len(found) - len(samples)
    return samples, {reason: count for reason, count in unused.items() if count}


def _gene_ids(table: Table, columns: list[int], annotated: set[str]) -> list[str]:
    def shared(ids: list[str]) -> int:
        return len(annotated.intersection(map(gene_key, ids)))

    # A later column of numbers is a sample or a length, whatever Entrez ids it may hold.
    candidates = [
        at
        for at in columns[:MAX_ID_COLUMNS]
        if not at or re.search("gene|symbol|entrez", table.header[at], re.I)
    ]
    options = [[row[at] if at < len(row) else "" for row in table.rows] for at in candidates]
    # TCGA's older files name a gene SYMBOL|ENTREZ.
    options += [[gene.split("|")[part] for gene in ids] for ids in options[:1] for part in (0, -1)]
    best = max(options, key=shared, default=[])
    if shared(best) < max(MIN_SHARED_GENES * min(len(annotated), len(best)), 1):
        raise TableError(
            f"{table.path}: its gene ids, such as {listing(best, 2)}, do not match those of the "
            f"gene sets, such as {listing(sorted(annotated), 2)}. Use one kind of id in both."
        )
    return best


def _refuse_normalised(path: PathLike, values: NDArray) -> None:
    def is_even(of_samples: NDArray) -> bool:
        return len(of_samples) > 2 and of_samples.std() < MIN_VARIATION * of_samples.mean()

    sums, positive = values.sum(axis=0), values[values > 0]
    is_scaled = positive.size and (positive % 1 > 0).mean() > MAX_FRACTION_SHARE
    if values.min() < 0:
        cause = "some are negative"
    elif is_even(sums) and (is_scaled or abs(sums.mean() / 1e6 - 1) < 0.05):
        cause = "every sample has the same sum"
    elif (
        is_scaled
        and np.median(sums) < MIN_READS
        and (np.median(positive) < 20 or values.max() < 30)
    ):
        cause = "they are small fractions, as logarithms and FPKM are"
    elif is_scaled and is_even(np.nanquantile(np.where(values > 0, values, np.nan), 0.75, axis=0)):
        cause = "every sample has the same upper quartile"
    else:
        return
    raise TableError(f"{path}: holds normalised values, as {cause}. Give raw or estimated counts.")
