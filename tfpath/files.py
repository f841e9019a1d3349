"""Writing files so that whatever exists under its final name is complete."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import xxhash

from tfpath.errors import OutputError, UsageError
from tfpath.progress import pulse, say

type PathLike = str | os.PathLike[str]
type Paths = PathLike | Iterable[PathLike]

TEMPORARY_PREFIX = ".tfpath-"
FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
UNWRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST, errno.EISDIR)


def as_paths(paths: Paths) -> list[Path]:
    if isinstance(paths, str | os.PathLike):
        return [Path(paths)]
    return [Path(path) for path in paths]


def _prefix(name: str) -> str:
    return f"{TEMPORARY_PREFIX}{cache_key(name)[:8]}"


def _hidden_sibling(path: Path) -> Path:
    # Writers choose a format by the name's end, such as `.weights.h5`.
    return path.with_name(f"{_prefix(path.name)}{uuid.uuid4().hex}-{path.name[-16:]}")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_temporaries(folder: Path, name: str | None = None) -> None:
    """Clear what a killed writer left, of one name or of all. Only a lock's holder may."""
    for path in folder.glob(f"{_prefix(name) if name else TEMPORARY_PREFIX}*"):
        remove(path)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` if the block succeeds."""
    with writing_to(path):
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
    with writing_to(path):
        temporary.mkdir(parents=True)
        try:
            yield temporary
            if path.exists():
                path.rmdir()
            temporary.rename(path)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Word the faults of a disk for users."""
    try:
        yield
    except OSError as error:
        if error.errno not in (*FULL, *UNWRITABLE):
            raise
        remedy = (
            "Free some space, and run this again" if error.errno in FULL else "Choose another -o"
        )
        raise OutputError(
            f"{path}: cannot be written: {os.strerror(error.errno)}. {remedy}."
        ) from None


@contextmanager
def locked(lock_path: Path, subject: Path) -> Iterator[None]:
    """Refuse while another process holds the lock. The system frees it when that process ends."""
    try:
        with writing_to(subject):
            lock = filelock.FileLock(lock_path).acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(
            f"{subject}: another run is writing here. Wait for it, or choose another folder."
        ) from None
    with lock:
        yield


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


def stamp(*paths: Path) -> str:
    """Digest what the file system says of some files. Any write changes it, and so may a copy."""
    found = map(Path.stat, paths)
    return cache_key([(of.st_size, of.st_mtime_ns, of.st_ctime_ns, of.st_ino) for of in found])


def fingerprint(*paths: Path) -> str:
    """Digest some files' content, as fast as they can be read."""
    digest = xxhash.xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
                pulse()
    return digest.hexdigest()


def walk_files(folder: Path) -> list[Path]:
    """List a folder's files at any depth, without hidden ones such as macOS's `._*`."""

    def complain(error: OSError) -> None:
        say(f"{error.filename}: cannot be listed ({error.strerror}), and was passed over.")

    found: list[Path] = []
    for parent, folders, names in folder.walk(on_error=complain, follow_symlinks=True):
        # A link back to a folder above would be followed for ever.
        above = {of.resolve() for of in (parent, *parent.parents) if of.is_relative_to(folder)}
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and (parent / name).resolve() not in above
        ]
        found += [parent / name for name in names if not name.startswith(".")]
    return sorted(found)


def printable(text: object) -> str:
    """Spell out the bytes of a file name that are not UTF-8, which no page or table could hold."""
    return os.fsencode(str(text)).decode(errors="backslashreplace")


def strip_suffix(name: str, suffixes: Iterable[str]) -> str:
    """Remove the longest matching format suffix, in any letter case. Other dots stay."""
    matches = [suffix for suffix in suffixes if name.lower().endswith(suffix)]
    return name[: -len(max(matches, key=len))] if matches else name
