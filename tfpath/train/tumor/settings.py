"""How a tumour model is trained."""

from typing import Literal

from pydantic import Field

from tfpath.slides.tiles import Tiling
from tfpath.train.schedule import PictureSettings, Schedule

SCHEDULES = {
    "mobilenet": Schedule(14, 8, batch_size=32, learning_rate=1e-3, decay=0.78, passes=1),
    "vgg19": Schedule(50, 5, batch_size=8, learning_rate=1e-4, decay=1, passes=1),
}
# For slides. Both are the paper's field of about 190 µm.
TILINGS = {"mobilenet": Tiling.of(192, 1.0), "vgg19": Tiling.of(750, 0.25)}
# How many quarter turns of a tile are averaged. Four add 0.005 to the validation AUC on PCam.
TURNS = {"mobilenet": 4, "vgg19": 1}
# An epoch has at least this many tiles, so that a small set is not left half learnt.
MIN_EPOCH_TILES = 1000


class TumorSettings(PictureSettings):
    tile_size: int | None = None
    tile_mpp: float | None = None
    stain: Literal["macenko", "reinhard", "none"] = "macenko"
    stain_jitter: float = Field(default=0.25, ge=0, le=1)
    # Of each class.
    max_tiles_per_slide: int = Field(default=200, ge=1)

    def schedule(self, arch: str, tiles: int) -> Schedule:
        return self.over(SCHEDULES[arch]._replace(passes=min(-(-MIN_EPOCH_TILES // tiles), 8)))
