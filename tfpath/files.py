"""Writing files so that whatever exists under its final name is complete."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

type PathLike = str | os.PathLike[str]
type Paths = PathLike | Iterable[PathLike]


def as_paths(paths: Paths) -> list[Path]:
    if isinstance(paths, str | os.PathLike):
        return [Path(paths)]
    return [Path(path) for path in paths]


def _hidden_sibling(path: Path) -> Path:
    # Writers choose a format by the name's end, such as `.weights.h5`.
    return path.with_name(f".tfpath-{uuid.uuid4().hex}-{path.name[-16:]}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _hidden_sibling(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block succeeds.

    `path` must be absent or empty: a folder with files in it is never replaced.
    """
    temporary = _hidden_sibling(path.absolute())
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if path.exists():
            path.rmdir()
        temporary.rename(path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def is_vacant(folder: Path) -> bool:
    """Say whether `folder` is absent or empty."""
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def sha256_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_key(*parts: object) -> str:
    """Digest everything that affects a result."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def fingerprint(path: Path) -> str:
    """Tell a file from its earlier versions without reading gigabytes."""
    status = path.stat()
    with path.open("rb") as file:
        head_sha256 = hashlib.sha256(file.read(1 << 16)).hexdigest()
    return cache_key(status.st_size, status.st_mtime_ns, head_sha256)


def walk_files(folder: Path) -> list[Path]:
    """List a folder's files at any depth, without hidden ones such as macOS's `._*`."""
    found: list[Path] = []
    for parent, folders, names in folder.walk(follow_symlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [parent / name for name in names if not name.startswith(".")]
    return sorted(found)


def strip_suffix(name: str, suffixes: Iterable[str]) -> str:
    """Remove the longest matching format suffix, in any letter case. Other dots stay."""
    matches = [suffix for suffix in suffixes if name.lower().endswith(suffix)]
    return name[: -len(max(matches, key=len))] if matches else name
