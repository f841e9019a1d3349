"""Tile features, written to `<slide>.h5` beside the slide's folder."""

from pathlib import Path

from tfpath.cohort.features import write_bag
from tfpath.files import cache_key
from tfpath.report.content import Section
from tfpath.tasks.embed.encoder import Encoder
from tfpath.tasks.job import Job, Outcome, Task

__all__ = ["EmbedTask", "Encoder", "feature_path"]


def feature_path(slide_folder: Path) -> Path:
    return slide_folder.with_name(f"{slide_folder.name}.h5")


class EmbedTask(Task):
    name = "embed"

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.key, self.icc = cache_key(vars(encoder.origin)), encoder.tiling.icc

    def run(self, job: Job) -> Outcome:
        bag, notes = self.encoder.embed(job)
        count, width = bag.features.shape
        outcome = Outcome(values={"tiles": count}, notes=notes)
        if job.folder is not None:
            path = feature_path(job.folder)
            write_bag(path, bag, slide=job.name, slide_mpp=job.slide.mpp or 0)
            outcome.files = [f"../{path.name}"]
            text = f"From {bag.origin}; stored in {path.name}."
            outcome.section = Section(
                title="Features", answer=f"{count:,} tiles × {width:,}", text=[text]
            )
        return outcome
