"""Overlays on a slide's overview."""

import base64
import html
import math
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.files import atomic_file
from tfpath.slides.source import Rgb, resize

PICTURE_PX, NOTEBOOK_PX = 1200, 320
INK_RGB = (20, 20, 20)
PAPER_RGB = (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
HEAT_OPACITY = 0.55
# Okabe and Ito's palette for colour-blind readers, with white for its black, which nuclei hide.
CLASS_COLOURS = (
    *((0, 158, 115), (240, 228, 66), (86, 180, 233), (213, 94, 0)),
    *((255, 255, 255), (230, 159, 0), (0, 114, 178), (204, 121, 167)),
)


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


def class_colour(index: int) -> tuple[int, int, int]:
    return CLASS_COLOURS[index % len(CLASS_COLOURS)]


def css_colour(rgb: tuple[int, int, int]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*rgb)


def draw_label(image: Rgb, text: str, x_px: int, y_px: int, zoom: int = 1) -> None:
    """Write on a white plate, centred on a point but inside the picture."""
    (width_px, height_px), _ = cv2.getTextSize(text, FONT, 0.9 * zoom, 2 * zoom)
    left = max(min(x_px - width_px // 2, image.shape[1] - width_px - 6), 6)
    base = max(min(y_px + height_px // 2, image.shape[0] - 8), height_px + 6)
    cv2.rectangle(
        image, (left - 6, base - height_px - 4), (left + width_px + 6, base + 8), PAPER_RGB, -1
    )
    cv2.putText(image, text, (left, base), FONT, 0.9 * zoom, INK_RGB, 2 * zoom, cv2.LINE_AA)


def save_picture(path: Path, image: NDArray, width_um: float | None = None) -> None:
    """Write a PNG or JPEG, with a scale bar if its true width is known."""
    with atomic_file(path) as temporary:
        temporary.write_bytes(_encode(path.suffix, image, width_um))


def data_address(image: Rgb, width_um: float | None = None) -> str:
    """Return a picture in the form that stands inside a page."""
    return "data:image/jpeg;base64," + base64.b64encode(_encode(".jpg", image, width_um)).decode()


def as_html(pictures: Mapping[str, str]) -> str:
    """Lay out data addresses, by caption, for a notebook."""
    figures = (
        f'<figure style="margin:0"><img src="{address}" alt="" style="max-width:{NOTEBOOK_PX}px">'
        f"<figcaption>{html.escape(caption)}</figcaption></figure>"
        for caption, address in pictures.items()
    )
    return f'<div style="display:flex;flex-wrap:wrap;gap:1rem">{"".join(figures)}</div>'


def _encode(suffix: str, image: NDArray, width_um: float | None) -> bytes:
    if width_um is not None:
        image = _with_scale_bar(image, width_um)
    if image.ndim == 3:
        image = cv2.cvtColor(
            image, cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR
        )
    return cv2.imencode(suffix, image)[1].tobytes()


def _with_scale_bar(image: Rgb, width_um: float) -> Rgb:
    decade_um = 10 ** math.floor(math.log10(width_um / 4))
    length_um = max(step * decade_um for step in (1, 2, 5) if step * decade_um <= width_um / 4)
    length_px = round(image.shape[1] * length_um / width_um)
    image, base = image.copy(), image.shape[0] - 20
    cv2.rectangle(image, (16, base - 12), (24 + length_px, base + 4), PAPER_RGB, -1)
    cv2.rectangle(image, (20, base - 8), (19 + length_px, base), INK_RGB, -1)
    text = f"{length_um / 1000:g} mm" if length_um >= 1000 else f"{length_um:g} µm"
    zoom = max(round(max(image.shape) / PICTURE_PX), 1)  # A page shrinks a larger picture.
    draw_label(image, text, 20 + length_px // 2, base - 22 - 12 * zoom, zoom)
    return image
