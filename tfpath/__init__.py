"""Breast H&E slide analysis with Keras, exported to SavedModel and TFLite. For research only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfpath.errors import BundleError, OutputError, SlideError, TableError, TfpathError, UsageError

if TYPE_CHECKING:
    from tfpath.bundle import Bundle, load
    from tfpath.cohort.features import read_features
    from tfpath.slides.normalization import StainTarget
    from tfpath.slides.slide import Slide, open_slide
    from tfpath.slides.tissue import map_tissue
    from tfpath.stats.cell_graphs import spatial_features
    from tfpath.workflows.annotations import read_nuclei, train_nuclei
    from tfpath.workflows.checking import check
    from tfpath.workflows.demonstration import demo
    from tfpath.workflows.density import train_density
    from tfpath.workflows.evaluation import evaluate
    from tfpath.workflows.exporting import export
    from tfpath.workflows.genes import genes
    from tfpath.workflows.high_grade import train_spatial
    from tfpath.workflows.plans import Plan
    from tfpath.workflows.saving import save_bundle
    from tfpath.workflows.slides import analyze, density, embed, grade, info, nuclei, spatial, tile
    from tfpath.workflows.survival import survival
    from tfpath.workflows.training import train_grade
    from tfpath.workflows.tumor import train_tumor
    from tfpath.workflows.watching import watch

__all__ = [
    "Bundle",
    "BundleError",
    "OutputError",
    "Plan",
    "Slide",
    "SlideError",
    "StainTarget",
    "TableError",
    "TfpathError",
    "UsageError",
    "analyze",
    "check",
    "demo",
    "density",
    "embed",
    "evaluate",
    "export",
    "genes",
    "grade",
    "info",
    "load",
    "map_tissue",
    "nuclei",
    "open_slide",
    "read_features",
    "read_nuclei",
    "save_bundle",
    "spatial",
    "spatial_features",
    "survival",
    "tile",
    "train_density",
    "train_grade",
    "train_nuclei",
    "train_spatial",
    "train_tumor",
    "watch",
]

# Imported on first use, so that `import tfpath` and `tfpath --help` are instant.
_HOMES = {
    "bundle": ("Bundle", "load"),
    "cohort.features": ("read_features",),
    "slides.slide": ("Slide", "open_slide"),
    "slides.tissue": ("map_tissue",),
    "workflows.annotations": ("read_nuclei", "train_nuclei"),
    "workflows.density": ("train_density",),
    "workflows.evaluation": ("evaluate",),
    "workflows.plans": ("Plan",),
    "workflows.checking": ("check",),
    "workflows.exporting": ("export",),
    "workflows.watching": ("watch",),
    "workflows.genes": ("genes",),
    "workflows.survival": ("survival",),
    "workflows.saving": ("save_bundle",),
    "workflows.demonstration": ("demo",),
    "workflows.slides": (
        "analyze",
        "density",
        "embed",
        "grade",
        "info",
        "nuclei",
        "spatial",
        "tile",
    ),
    "workflows.high_grade": ("train_spatial",),
    "workflows.tumor": ("train_tumor",),
    "slides.normalization": ("StainTarget",),
    "stats.cell_graphs": ("spatial_features",),
    "workflows.training": ("train_grade",),
}
_KERAS_PACKAGES = ("data", "layers", "models")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("tfpath")
    if name in _KERAS_PACKAGES:
        import_module("tfpath.extras").require_train(f"tfpath.{name}")
        return import_module(f"tfpath.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tfpath.{module}"), name)
    raise AttributeError(f"module 'tfpath' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
