"""What the verbs that learn from labels or score against them read first."""

import re
import tempfile
import tomllib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfpath.bundle import Bundle
from tfpath.cohort.labels import Labels, SlideLabel, read_labels
from tfpath.cohort.splits import split_by_patient
from tfpath.errors import TableError, UsageError
from tfpath.files import PathLike, is_vacant, locked, remove_temporaries, writing_to
from tfpath.progress import listing, say
from tfpath.tasks.seen import seen_by

type Names = str | Iterable[str]


def labelled(
    path: PathLike, slides: Collection[str], patient: str | None, target: str, where: Names
) -> dict[str, SlideLabel]:
    """Return the rows of the slides that have a class, and say what was left out."""
    labels = read_labels(path, slides, patient=patient, target=target, where=as_list(where))
    _say_left_out(labels, slides, target)
    return {name: row for name, row in labels.by_slide.items() if row.label}


def split_unseen(
    rows: dict[str, SlideLabel], seed: int, init: Bundle | None, held_out_share: float
) -> dict[str, SlideLabel]:
    """State each row's split. Patients that `init` has seen could not be scored, so they train."""
    if unnamed := [name for name, row in rows.items() if not row.patient]:
        raise UsageError(
            f"Nothing gives the patient of {listing(unnamed, 3)}, and one patient must not be in "
            "both training and test. Pass --patient slide if each is from a different patient. "
            "Otherwise give patients in --labels, or use folders such as CLASS/PATIENT/."
        )
    seen = seen_by(init, rows)
    if not (fresh := {name: row for name, row in rows.items() if name not in seen}):
        raise UsageError("The --init model has seen all these patients, so none could be scored.")
    split = split_by_patient(fresh, seed, held_out_share)
    return {name: replace(row, split=split.get(name, "train")) for name, row in rows.items()}


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def split_names(names: Names) -> list[str]:
    """Take names as a list, as text with commas, or as both."""
    text = names if isinstance(names, str) else ",".join(names)
    return list(dict.fromkeys(re.findall(r"[^,\s]+", text)))


def architectures(
    arch: Names | None, init: Bundle | None, known: Sequence[str], default: str
) -> list[str]:
    names = split_names(arch or (init.manifest.arch if init else default))
    if init and not init.manifest.training:
        raise UsageError(f"{init.path}: --init needs a bundle from `tfpath train`.")
    if init and names != [init.manifest.arch]:
        raise UsageError(f"{init.path}: is a {init.manifest.arch}, so leave out --arch.")
    if unknown := set(names) - {"all", *known}:
        raise UsageError(
            f"No model is called '{min(unknown)}'. Choose from all, {', '.join(known)}."
        )
    return list(known) if "all" in names else names


def with_config(path: PathLike | None, settings: dict[str, Any]) -> dict[str, Any]:
    """Lay the settings that were given over those in a TOML file."""
    try:
        stored = tomllib.loads(Path(path).read_text(encoding="utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot be read as TOML ({error}).") from None
    return stored | {name: value for name, value in settings.items() if value is not None}


def new_bundle_path(output: PathLike) -> Path:
    if not is_vacant(path := Path(output)):
        raise UsageError(f"{path}: already exists. Choose another name with -o, or delete it.")
    with writing_to(path):  # Better now than after hours of training.
        tempfile.TemporaryFile(dir=next(filter(Path.exists, path.absolute().parents))).close()
    return path


@contextmanager
def sole_writer(bundle: Path) -> Iterator[None]:
    """Keep a second training away from this one's checkpoints."""
    path = bundle.absolute()
    with locked(lock_path := path.with_name(f".{path.name}.lock"), bundle):
        remove_temporaries(path.parent, path.name)
        try:
            yield
        finally:
            with suppress(PermissionError):  # Windows removes it as it is released.
                lock_path.unlink(missing_ok=True)


def stated_rows(
    table: PathLike | None, names: Collection[str], patient: str | None, where: Names
) -> dict[str, SlideLabel] | None:
    """Return the patient and split that a table gives each file, and say which it leaves out."""
    if table is None:
        if where or patient not in (None, "slide"):
            raise UsageError("--where and --patient COLUMN need a table: pass --labels.")
        return None
    labels = read_labels(table, names, patient=patient, splits=True, where=as_list(where))
    _say_left_out(labels, names)
    if not labels.by_slide:
        raise TableError(f"{table}: no row that --where chooses has a file.")
    return labels.by_slide


def _say_left_out(labels: Labels, slides: Collection[str], target: str | None = None) -> None:
    listed = {*labels.by_slide, *labels.filtered_out}
    left_out = {
        "Rows without a file": labels.rows_without_file,
        "Files without a row": [name for name in slides if name not in listed],
        f"Slides without a {target}": [
            name for name, row in labels.by_slide.items() if target and not row.label
        ],
    }
    for reason, names in left_out.items():
        if names:
            say(f"{reason}, left out: {len(names):,} ({listing(names, 3)}).")
