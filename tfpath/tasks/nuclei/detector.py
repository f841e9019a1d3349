"""Running a nuclei network over a slide, window by window."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.slides.slide import Slide
from tfpath.slides.source import Mask, Rgb
from tfpath.slides.tiles import TileBatch, Tiling, map_tiles
from tfpath.tasks.nuclei.found import Nuclei
from tfpath.tasks.nuclei.windows import Seams, Windows, plan_windows


@dataclass(frozen=True)
class Detector:
    """`network` takes `images`, a batch of one window, and gives `MaskRCNN`'s outputs."""

    network: Callable[..., Mapping[str, NDArray]]
    tiling: Tiling
    margin_px: int
    classes: list[str]

    @classmethod
    def of(cls, bundle: Bundle) -> Detector:
        manifest = bundle.require("nuclei").manifest
        tiling = Tiling.of(manifest.tile_size or 0, manifest.mpp or 0)
        return cls(bundle.model(), tiling, manifest.margin_px or 0, manifest.classes)

    def plan(self, slide: Slide, wanted: Mask | None = None) -> Windows:
        return plan_windows(slide, self.tiling, self.margin_px, wanted)

    def in_window(self, image: Rgb, corner_px: NDArray, scale: NDArray) -> Nuclei:
        outputs = {name: np.asarray(x) for name, x in self.network(images=image[None]).items()}
        low, high = outputs["frames"][:, [1, 0]], outputs["frames"][:, [3, 2]]
        columns = (outputs[name] for name in ("masks", "scores", "classes"))
        return Nuclei.measured(corner_px + low * scale, (high - low) * scale, *columns)

    def stream(
        self, slide: Slide, windows: Windows, workers: int | None = None
    ) -> Iterator[tuple[NDArray, Nuclei]]:
        """Yield each sound window's corner, and the nuclei that no other window yields."""

        def detect(batch: TileBatch) -> Nuclei:
            return self.in_window(batch.images[0], batch.coords[0], windows.scale)

        seams = Seams(windows)
        for coords, found in map_tiles(detect, slide, windows.grid, workers=workers, batch_tiles=1):
            yield coords[0], found[seams.own(coords[0], found.centres_px)]

    def everywhere(self, slide: Slide, workers: int | None = None) -> Nuclei:
        """Search a whole image, tissue or not."""
        return Nuclei.joined([found for _, found in self.stream(slide, self.plan(slide), workers)])
