"""Running a nuclei network over a slide, window by window."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import FROM_PIXELS
from tfpath.slides.slide import Slide
from tfpath.slides.source import Mask, Rgb
from tfpath.slides.tiles import TileBatch, Tiling, map_tiles
from tfpath.tasks.nuclei.found import Nuclei
from tfpath.tasks.nuclei.windows import Seams, Windows, plan_windows

# Suppression compares all the boxes of a batch, so a larger one would be slower.
GPU_BATCH_WINDOWS = 8


@dataclass(frozen=True)
class Detector:
    """`network` takes a batch of windows, and gives `MaskRCNN`'s outputs."""

    network: Callable[..., Mapping[str, NDArray]]
    tiling: Tiling
    margin_px: int
    classes: list[str]

    @classmethod
    def of(cls, bundle: Bundle) -> Detector:
        manifest = bundle.require("nuclei").manifest
        tiling = Tiling.of(manifest.tile_size or 0, manifest.mpp or 0)
        return cls(
            bundle.model(signature=FROM_PIXELS), tiling, manifest.margin_px or 0, manifest.classes
        )

    def plan(self, slide: Slide, wanted: Mask | None = None) -> Windows:
        return plan_windows(slide, self.tiling, self.margin_px, wanted)

    def in_window(self, image: Rgb, corner_px: NDArray, scale: NDArray) -> Nuclei:
        return self._in_windows(TileBatch(image[None], corner_px[None]), scale)[0]

    def _in_windows(self, batch: TileBatch, scale: NDArray) -> list[Nuclei]:
        outputs = {name: np.asarray(x) for name, x in self.network(batch.images).items()}
        found = []
        for index, corner_px in enumerate(batch.coords):
            rows = outputs["image_indices"] == index if len(batch.coords) > 1 else slice(None)
            frames, *columns = (
                outputs[of][rows] for of in ("frames", "masks", "scores", "classes")
            )
            low, high = frames[:, [1, 0]], frames[:, [3, 2]]
            found.append(Nuclei.measured(corner_px + low * scale, (high - low) * scale, *columns))
        return found

    def stream(
        self, slide: Slide, windows: Windows, workers: int | None = None
    ) -> Iterator[tuple[NDArray, Nuclei]]:
        """Yield each sound window's corner, and the nuclei that no other window yields."""
        detect, seams = functools.partial(self._in_windows, scale=windows.scale), Seams(windows)
        count = GPU_BATCH_WINDOWS if getattr(self.network, "is_batched", False) else 1
        for batch in map_tiles(detect, slide, windows.grid, workers=workers, batch_tiles=count):
            for corner_px, found in zip(*batch, strict=True):
                yield corner_px, found[seams.own(corner_px, found.centres_px)]

    def everywhere(self, slide: Slide, workers: int | None = None) -> Nuclei:
        """Search a whole image, tissue or not."""
        return Nuclei.joined([found for _, found in self.stream(slide, self.plan(slide), workers)])
