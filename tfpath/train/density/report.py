"""A density model's card and report."""

from pathlib import Path

from tfpath.bundle import Manifest
from tfpath.report.card import write_card
from tfpath.report.content import Section
from tfpath.report.pages import write_sections
from tfpath.tasks.density.model import MEASURED_LABELS
from tfpath.train.report import card_tables


def write_density_report(path: Path, manifest: Manifest, sections: list[Section]) -> None:
    summary, synthetic = " ".join(_limits(manifest)), manifest.data["synthetic"]
    write_sections(path, _title(manifest), summary, sections, synthetic=synthetic)


def write_density_card(path: Path, manifest: Manifest) -> None:
    write_card(
        path,
        title=_title(manifest),
        command="tfpath density SLIDE --model THIS_FOLDER",
        summary=f"Takes a whole section, on white glass, squeezed to {manifest.tile_size} px. "
        f"{manifest.parameters.total:,} parameters.",
        classes=manifest.classes,
        tables=card_tables(manifest),
        limits=_limits(manifest),
        licence=manifest.licence,
    )


def _title(manifest: Manifest) -> str:
    return f"Density model ({manifest.arch})"


def _limits(manifest: Manifest) -> list[str]:
    measured = [MEASURED_LABELS] if manifest.data.get("measured_labels") else []
    return ["Its classes are histological, not BI-RADS.", *measured]
