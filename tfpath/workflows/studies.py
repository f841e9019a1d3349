"""What `survival` and `genes` share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfpath.batch.folder import TABLE_FILE, ResultsFolder
from tfpath.files import PathLike
from tfpath.report.content import Grid, Section


def table_path(path: PathLike) -> Path:
    return Path(path) / TABLE_FILE if Path(path).is_dir() else Path(path)


@contextmanager
def claimed(output: PathLike, names: Sequence[str]) -> Iterator[list[Path]]:
    paths = [Path(output) / name for name in names]
    with ResultsFolder(Path(output)).claiming(paths):
        yield paths


def dropped_section(kept: str, dropped: Mapping[str, Mapping[str, int]]) -> Section:
    """`dropped` has counts by reason, for each kind of thing. Each is counted once."""
    tables = [
        Grid(
            caption=caption,
            header=["Reason", "Count"],
            rows=[[why, f"{n:,}"] for why, n in counts.items()],
        )
        for caption, counts in dropped.items()
        if counts
    ]
    return Section(title="Who was analysed", text=[kept], tables=tables)
