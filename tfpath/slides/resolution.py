"""The size of a pixel, and which statements of it to believe."""

from dataclasses import dataclass
from typing import Literal

UM_PER_INCH = 25_400
UM_PER_CM = 10_000
# Image editors write 72 to 2,400 dpi (353 to 10.6 µm) into the general-purpose tags.
COARSEST_TAG_MPP = 10.0
# Microscopy metadata can be coarser, but converters copy 600 dpi (42 µm) and less into it.
COARSEST_SCANNER_MPP = 40.0
FINEST_MPP = 0.02
# Scanners call 0.5 µm/px "20×" and 0.25 µm/px "40×".
MPP_AT_POWER_ONE = 10.0


@dataclass(frozen=True)
class Resolution:
    """Microns per level-0 pixel, and where the figure came from."""

    x_mpp: float
    y_mpp: float
    origin: Literal["metadata", "objective power", "user"] = "metadata"


def stated_resolution(
    x_mpp: float | None, y_mpp: float | None, *, coarsest_mpp: float = COARSEST_SCANNER_MPP
) -> Resolution | None:
    """Return what a file states, unless no microscope could have produced it."""
    if x_mpp is None:
        return None
    y_mpp = y_mpp or x_mpp
    if all(FINEST_MPP <= mpp < coarsest_mpp for mpp in (x_mpp, y_mpp)):
        return Resolution(x_mpp, y_mpp)
    return None


def tag_resolution(x_per_unit: float, y_per_unit: float, unit_um: float) -> Resolution | None:
    """Read the dots-per-unit tags that every image format has."""
    if not (x_per_unit > 0 and y_per_unit > 0):
        return None
    return stated_resolution(
        unit_um / x_per_unit, unit_um / y_per_unit, coarsest_mpp=COARSEST_TAG_MPP
    )


def objective_resolution(power: float | None) -> Resolution | None:
    if power is None or not 1 <= power <= 150:
        return None
    return Resolution(MPP_AT_POWER_ONE / power, MPP_AT_POWER_ONE / power, "objective power")


def number(text: object) -> float | None:
    """Read a metadata value. Scanners in some locales write a decimal comma."""
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        return None
