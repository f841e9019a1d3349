"""The bundle: the folder in which a trained model travels from Keras to a device."""

from tfpath.bundle.bundle import Bundle, load
from tfpath.bundle.manifest import Manifest

__all__ = ["Bundle", "Manifest", "load"]
