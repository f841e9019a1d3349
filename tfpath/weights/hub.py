"""Published weights from the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from tfpath.errors import UsageError

WEIGHTS_FILE = "model.safetensors"


def fetch_weights(repository: str) -> Path:
    """Return a repository's weights, touching the network only if they are not cached."""
    if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except Exception as error:  # The client's network errors share no narrower base.
        raise UsageError(
            f"{repository}: cannot be downloaded from huggingface.co ({type(error).__name__}). "
            "With no network, use this encoder once on a connected machine, copy its folder from "
            "that machine's tfpath cache (`tfpath --version` prints where that is), and pass the "
            "copy as --encoder."
        ) from error
