"""The resolution of a TIFF, from whichever dialect it speaks."""

from xml.etree import ElementTree

import tifffile

from tfpath.slides.resolution import (
    UM_PER_CM,
    UM_PER_INCH,
    Resolution,
    number,
    objective_resolution,
    stated_resolution,
    tag_resolution,
)

UM_PER_NAMED_UNIT = {
    "nm": 1e-3,
    **dict.fromkeys(("µm", "\N{GREEK SMALL LETTER MU}m", "\\u00B5m", "um", "micron"), 1.0),
    "mm": 1e3,
    "cm": UM_PER_CM,
    "m": 1e6,
}
UM_PER_TIFF_UNIT = {2: UM_PER_INCH, 3: UM_PER_CM, 4: 1e3, 5: 1.0}


def is_aperio(page: tifffile.TiffPage) -> bool:
    """This is OpenSlide's test. tifffile's also wants a space after the word."""
    return page.description.startswith("Aperio")


def tiff_resolution(
    tiff: tifffile.TiffFile, page: tifffile.TiffPage, series: int
) -> Resolution | None:
    stated, power = None, None
    if is_aperio(page):
        fields = dict(_aperio_field(field) for field in page.description.split("|")[1:])
        stated = stated_resolution(number(fields.get("MPP")), None)
        power = number(fields.get("AppMag"))
    elif tiff.ome_metadata:
        stated, power = _ome_resolution(ElementTree.fromstring(tiff.ome_metadata), series)
    named_unit = (tiff.imagej_metadata or {}).get("unit", "")
    unit_um = UM_PER_NAMED_UNIT.get(named_unit) or UM_PER_TIFF_UNIT.get(page.resolutionunit)
    tagged = tag_resolution(*page.resolution, unit_um) if unit_um else None
    return stated or tagged or objective_resolution(power)


def _aperio_field(field: str) -> tuple[str, str]:
    key, _, value = field.partition("=")
    return key.strip(), value.strip()


def _ome_resolution(
    ome: ElementTree.Element, series: int
) -> tuple[Resolution | None, float | None]:
    images = ome.findall("{*}Image/{*}Pixels")
    attributes = images[series].attrib if series < len(images) else {}

    def mpp(axis: str) -> float | None:
        size = number(attributes.get(f"PhysicalSize{axis}"))
        unit_um = UM_PER_NAMED_UNIT.get(attributes.get(f"PhysicalSize{axis}Unit", "µm"))
        return size * unit_um if size and unit_um else None

    objectives = ome.findall("{*}Instrument/{*}Objective")
    power = number(objectives[0].get("NominalMagnification")) if len(objectives) == 1 else None
    return stated_resolution(mpp("X"), mpp("Y")), power
