"""Loading a bundle's Keras model."""

import zipfile

import keras

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import KERAS_FILE
from tfpath.errors import BundleError

MAX_UNPACKED_BYTES = 1 << 33


def load_keras(bundle: Bundle) -> keras.Model:
    """Safe mode refuses the layers that carry code."""
    path = bundle.checked(KERAS_FILE)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over the limit of {MAX_UNPACKED_BYTES:,} bytes")
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras passes on whatever a layer's constructor raises.
        cause = str(error).strip().splitlines()[-1][:300]
        raise BundleError(f"{path}: is not a model that tfpath can load ({cause}).") from None
