"""Published weights from the Hugging Face Hub."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError

from tfpath.errors import UsageError

WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")


def fetch_weights(repository: str) -> Path:
    """Return a repository's weights, touching the network only if they are not cached."""
    for name in WEIGHTS_FILES:
        if isinstance(cached := try_to_load_from_cache(repository, name), str):
            return Path(cached)
    for name in WEIGHTS_FILES:
        with _downloading(repository):
            return Path(hf_hub_download(repository, name))
    raise UsageError(f"{repository}: has neither {' nor '.join(WEIGHTS_FILES)}.")


def fetch_side_files(repository: str, weights: Path, names: Iterable[str]) -> None:
    """Put beside the weights those of these files that the repository has."""
    # The cache has a folder for each commit, and the repository may have moved on from this one.
    revision = weights.parent.name
    for name in names:
        if try_to_load_from_cache(repository, name, revision=revision) is None:
            with _downloading(repository):
                hf_hub_download(repository, name, revision=revision)


@contextmanager
def _downloading(repository: str) -> Iterator[None]:
    """Pass over a file that the repository lacks, and explain any other failure."""
    try:
        with suppress(RemoteEntryNotFoundError):
            yield
    except RepositoryNotFoundError as error:  # A gated repository raises a subclass.
        raise UsageError(
            f"{repository}: is no file here, and on huggingface.co it is absent or gated. If it is "
            "gated, ask for access on its page and run `hf auth login`; or download its weights, "
            "and pass that file as --encoder."
        ) from error
    except Exception as error:  # The client's network errors share no narrower base.
        raise UsageError(
            f"{repository}: cannot be downloaded from huggingface.co ({type(error).__name__}). "
            "With no network, use this encoder once on a connected machine, copy its folder from "
            "that machine's tfpath cache (`tfpath --version` prints where that is), and pass the "
            "copy as --encoder. A vision transformer's weights file serves too."
        ) from error
