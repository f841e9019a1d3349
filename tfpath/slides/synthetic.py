"""Generated pictures that resemble H&E breast sections, for the demo and for tests."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.slides.source import Mask, Rgb

GLASS_RGB = (243, 242, 244)
MEMBRANE_RGB = (205, 165, 195)
STROMA_RGB = (230, 150, 190)
CYTOPLASM_RGB = (190, 125, 190)
NUCLEUS_RGB = (85, 50, 135)
PEN_RGB = (25, 130, 105)
FAT_CELL_UM = 75
# By grade: the nuclei's mean radius in µm, and its relative spread.
NUCLEI = {1: (2.6, 0.08), 2: (4.0, 0.18), 3: (5.8, 0.3)}
NUCLEAR_COVER = 0.33


class SyntheticSection(NamedTuple):
    image: Rgb
    tissue: Mask
    fibroglandular: Mask


def synthetic_section(
    *,
    width_um: float,
    height_um: float,
    mpp: float = 0.5,
    dense_share: float = 0.5,
    grade: int = 2,
    pen: bool = False,
    seed: int = 0,
) -> SyntheticSection:
    """Draw fat, stroma and nests of tumour, whose nuclei grow and vary with `grade`."""
    rng = np.random.default_rng(seed)
    shape = round(height_um / mpp), round(width_um / mpp)
    across, down = (np.linspace(-1, 1, side, dtype=np.float32) for side in shape[::-1])
    tissue = np.hypot(across[None], down[:, None]) + 0.04 * _field(rng, shape, 4, 4) < 0.85
    relief = _field(rng, shape, 4, 4)
    dense = tissue & (relief <= np.quantile(relief[::8, ::8][tissue[::8, ::8]], dense_share))
    nests = dense & (_field(rng, shape, width_um / 110, height_um / 110) > -0.1)

    image: NDArray = np.full((*shape, 3), GLASS_RGB, np.uint8)
    image[_membranes(rng, shape, mpp) & tissue] = MEMBRANE_RGB
    image[dense] = STROMA_RGB
    image[nests] = CYTOPLASM_RGB
    fibres = 13 * _field(rng, shape, width_um / 14, height_um / 4) * dense
    image = cv2.add(image, cv2.merge([0.5 * fibres, fibres, 0.7 * fibres]), dtype=cv2.CV_8U)
    _draw_nuclei(image, rng, nests, grade, mpp)
    if pen:
        centre, axes = (shape[1] // 2, shape[0] // 2), (int(0.45 * shape[1]), int(0.45 * shape[0]))
        cv2.ellipse(image, centre, axes, 0, 195, 275, PEN_RGB, shape[0] // 30)
    return SyntheticSection(np.asarray(cv2.GaussianBlur(image, (3, 3), 0), np.uint8), tissue, dense)


def _field(rng: np.random.Generator, shape: tuple[int, int], across: float, down: float) -> NDArray:
    """Smooth noise with about this many bumps in each direction."""
    knots = rng.standard_normal((max(round(down), 2), max(round(across), 2)), np.float32)
    return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _membranes(rng: np.random.Generator, shape: tuple[int, int], mpp: float) -> Mask:
    step_px = FAT_CELL_UM / mpp
    corners = np.mgrid[0 : shape[1] : step_px, 0 : shape[0] : step_px].reshape(2, -1).T
    centres = corners + rng.uniform(0.1, 0.9, corners.shape) * step_px
    cells = cv2.Subdiv2D((0, 0, int(shape[1] + step_px) + 1, int(shape[0] + step_px) + 1))
    cells.insert(centres.tolist())
    outlines = [np.rint(facet).astype(np.int32) for facet in cells.getVoronoiFacetList([])[0]]
    return cv2.polylines(np.zeros(shape, np.uint8), outlines, True, 1, max(round(1.5 / mpp), 1)) > 0


def _draw_nuclei(
    image: NDArray, rng: np.random.Generator, nests: Mask, grade: int, mpp: float
) -> None:
    radius_um, spread = NUCLEI[grade]
    radius_px = radius_um / mpp
    count = round(NUCLEAR_COVER * nests.size / (np.pi * radius_px**2))
    centres = rng.integers(0, nests.shape, (count, 2))
    for y_px, x_px in centres[nests[*centres.T]].tolist():
        long_px = 2 * radius_px * rng.lognormal(0, spread)
        outline = (x_px, y_px), (long_px, long_px * rng.uniform(0.7, 1)), rng.uniform(0, 180)
        cv2.ellipse(image, outline, np.multiply(NUCLEUS_RGB, rng.uniform(0.8, 1.3)).tolist(), -1)
