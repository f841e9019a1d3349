"""How a density model is trained. The schedules are the paper's."""

from pydantic import Field

from tfpath.train.schedule import PictureSettings, Schedule

MOBILENET_SCHEDULE = Schedule(200, 10, batch_size=32, learning_rate=1e-3, decay=0.9, passes=8)
VIT_SCHEDULE = Schedule(75, 15, 64, learning_rate=1e-3, decay=0.7, passes=8, epsilon=1e-8)


class DensitySettings(PictureSettings):
    unfreeze: bool = False
    base_learning_rate: float = Field(default=2e-5, gt=0)

    def schedule(self, arch: str) -> Schedule:
        return self.over(VIT_SCHEDULE if arch.startswith("vit") else MOBILENET_SCHEDULE)
