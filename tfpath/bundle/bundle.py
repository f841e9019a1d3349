"""Opening a bundle and checking that it is what was written. No code in it is ever run."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpath.bundle.manifest import (
    ENCODER_FILE,
    FORMAT_VERSION,
    MANIFEST_FILE,
    MODEL_FILE,
    PREDICTIONS_FILE,
    Manifest,
)
from tfpath.bundle.runtime import Network
from tfpath.errors import BundleError, validated
from tfpath.files import PathLike, cache_key, sha256_of_file, walk_files, write_text

SEAL = "manifest_sha256"
MAX_MANIFEST_BYTES = 16 << 20


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @property
    def key(self) -> str:
        """Differs between any two bundles that could give different answers."""
        return cache_key(self.manifest.model_dump())

    @property
    def network_files(self) -> list[str]:
        encoders = [ENCODER_FILE] if (self.path / ENCODER_FILE).exists() else []
        return [f"{family}.onnx" for family in self.manifest.inputs] or [*encoders, MODEL_FILE]

    def model(self, file_name: str = MODEL_FILE, signature: str | None = None) -> Network:
        """Return one of the bundle's networks, to call with NumPy arrays."""
        return Network(self, file_name, signature)

    def checked(self, name: str) -> Path:
        """Return one of the bundle's files, if it is as it was written."""
        file = self.path / name
        if not file.is_relative_to(self.path) or ".." in Path(name).parts or not file.is_file():
            raise BundleError(f"{file}: is missing from the bundle. Copy the bundle again.")
        if sha256_of_file(file) != self.manifest.sha256.get(name):
            raise BundleError(
                f"{file}: was changed or cut short; its checksum is not the one in "
                f"{MANIFEST_FILE}. Copy the bundle again."
            )
        return file

    def info(self) -> dict[str, Any]:
        return self.manifest.model_dump(mode="json")

    def require(self, task: str) -> Bundle:
        if self.manifest.task != task:
            raise BundleError(
                f"{self.path}: is a bundle for the task '{self.manifest.task}', and one for "
                f"'{task}' is needed here."
            )
        return self

    def __repr__(self) -> str:
        return (
            f"Bundle({str(self.path)!r}, task={self.manifest.task!r}, arch={self.manifest.arch!r})"
        )


def load(path: PathLike | Bundle) -> Bundle:
    """Open a bundle. It needs only `bundle.json` and its `.tflite` or `.onnx` files."""
    if isinstance(path, Bundle):
        return path
    bundle = Bundle(Path(path), read_manifest(Path(path) / MANIFEST_FILE))
    for name in sorted({*bundle.network_files, *bundle.manifest.sha256}):
        is_kept = name == PREDICTIONS_FILE and (bundle.path / name).exists()
        if is_kept or name.endswith((".tflite", ".onnx")):
            bundle.checked(name)
    return bundle


def seal(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, with the checksum of every other file in the folder."""
    files = {path.relative_to(folder).as_posix(): path for path in walk_files(folder)}
    files.pop(MANIFEST_FILE, None)
    sha256 = {name: sha256_of_file(path) for name, path in files.items()}
    fields = json.loads(manifest.model_copy(update={"sha256": sha256}).model_dump_json())
    fields[SEAL] = _digest(fields)
    write_text(folder / MANIFEST_FILE, json.dumps(fields, indent=2, ensure_ascii=False))


def _digest(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise BundleError(
            f"{path.parent}: is not a bundle, as it has no {MANIFEST_FILE}. "
            "Give the folder that `tfpath train` wrote."
        )
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise BundleError(f"{path}: is over the limit of {MAX_MANIFEST_BYTES:,} bytes.")
    try:
        fields = json.loads(path.read_bytes())
        is_newer = fields["format_version"] > FORMAT_VERSION
        seal = fields.pop(SEAL, None)
        is_edited = seal not in (None, _digest(fields))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise BundleError(f"{path}: is damaged ({error}). Copy the bundle again.") from None
    if is_newer:
        raise BundleError(
            f"{path}: has format version {fields['format_version']}, and this tfpath reads up to "
            f"{FORMAT_VERSION}. Upgrade tfpath."
        )
    manifest = validated(lambda: Manifest.model_validate(fields), path, BundleError)
    if is_edited:
        raise BundleError(f"{path}: was changed after it was written. Copy the bundle again.")
    return manifest
