"""Overlays on a slide's overview."""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.files import atomic_file
from tfpath.slides.source import Rgb, resize

PICTURE_PX = 1200
INK_RGB = (20, 20, 20)
PAPER_RGB = (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
HEAT_OPACITY = 0.55


def fit(image: Rgb, long_side_px: int = PICTURE_PX) -> Rgb:
    scale = long_side_px / max(image.shape[:2])
    height_px, width_px = (max(round(side * scale), 1) for side in image.shape[:2])
    return resize(image, width_px, height_px).copy()


def blend(image: Rgb, colours: Rgb, where: NDArray[np.bool_], opacity: float) -> Rgb:
    mixed = cv2.addWeighted(image, 1 - opacity, colours, opacity, 0)
    return np.asarray(cv2.copyTo(mixed, where.view(np.uint8), image.copy()), np.uint8)


def heat_colours(levels: NDArray[np.uint8]) -> Rgb:
    """Colour levels so that higher is brighter, also in grey and for colour-blind readers."""
    return np.ascontiguousarray(
        cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1], np.uint8
    )


def heat_legend() -> str:
    stops = heat_colours(np.linspace(0, 255, 6).astype(np.uint8)[None])[0]
    return f"linear-gradient(90deg, {', '.join(map(css_colour, stops))})"


def css_colour(rgb: tuple[int, int, int]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*rgb)


def draw_label(image: Rgb, text: str, x_px: int, y_px: int) -> None:
    """Write on a white plate, centred on a point but inside the picture."""
    (width_px, height_px), _ = cv2.getTextSize(text, FONT, 0.9, 2)
    left = max(min(x_px - width_px // 2, image.shape[1] - width_px - 6), 6)
    base = max(min(y_px + height_px // 2, image.shape[0] - 8), height_px + 6)
    cv2.rectangle(
        image, (left - 6, base - height_px - 4), (left + width_px + 6, base + 8), PAPER_RGB, -1
    )
    cv2.putText(image, text, (left, base), FONT, 0.9, INK_RGB, 2, cv2.LINE_AA)


def save_picture(path: Path, image: Rgb, width_um: float | None = None) -> None:
    """Write a PNG or JPEG, with a scale bar if its true width is known."""
    if width_um is not None:
        image = _with_scale_bar(image, width_um)
    _, encoded = cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    with atomic_file(path) as temporary:
        temporary.write_bytes(encoded.tobytes())


def _with_scale_bar(image: Rgb, width_um: float) -> Rgb:
    decade_um = 10 ** math.floor(math.log10(width_um / 4))
    length_um = max(step * decade_um for step in (1, 2, 5) if step * decade_um <= width_um / 4)
    length_px = round(image.shape[1] * length_um / width_um)
    image, base = image.copy(), image.shape[0] - 20
    cv2.rectangle(image, (16, base - 12), (24 + length_px, base + 4), PAPER_RGB, -1)
    cv2.rectangle(image, (20, base - 8), (19 + length_px, base), INK_RGB, -1)
    text = f"{length_um / 1000:g} mm" if length_um >= 1000 else f"{length_um:g} µm"
    draw_label(image, text, 20 + length_px // 2, base - 34)
    return image
