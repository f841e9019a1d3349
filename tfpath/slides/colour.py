"""Applying a scanner's ICC profile."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from tfpath.errors import SlideError
from tfpath.slides.source import WHITE, Rgb


def to_srgb(path: Path, profile: bytes) -> Callable[[Rgb], Rgb]:
    """Return a conversion with the profile's own rendering intent, which any thread may call."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        intent = ImageCms.Intent(ImageCms.getDefaultIntent(source))
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), "RGB", "RGB", intent
        )
    except (OSError, ValueError, ImageCms.PyCMSError) as error:
        raise SlideError(f"{path}: its ICC profile is damaged ({error}).") from None

    def convert(pixels: Rgb) -> Rgb:
        converted = np.array(transform.apply(Image.fromarray(pixels)))
        # Padding must not take on a tint, or it would pass for pale tissue.
        converted[(pixels[..., 0] & pixels[..., 1] & pixels[..., 2]) == WHITE] = WHITE
        return converted

    return convert
