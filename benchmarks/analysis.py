"""`analyze` with every task on a resection that is all tumour, and its time inside the models.

Usage: python -m benchmarks.analysis [--mm2 100] [--workers N]
"""

import argparse
import json
import sys
import tempfile
import time

from benchmarks.measure import measure
from tfpath.bundle.lite import LiteModel
from tfpath.parallel import worker_count
from tfpath.tasks.job import Job, Outcome, Task
from tfpath.workflows.analysis import analysis_tasks
from tfpath.workflows.slides import run_tasks


class Stopwatch(Task):
    """Runs in the worker, before and after the other tasks, and adds up every network's calls."""

    def __init__(self, name: str) -> None:
        self.name = name

    def run(self, job: Job) -> Outcome:
        if spans_s := job.shared.get("spans_s"):
            return Outcome(values={"models_s": sum(spans_s)})
        spans_s, call = job.shared.setdefault("spans_s", [0.0]), LiteModel.__call__

        def timed(*arguments: object) -> object:
            start_s = time.perf_counter()
            outputs = call(*arguments)
            spans_s.append(time.perf_counter() - start_s)
            return outputs

        LiteModel.__call__ = timed
        return Outcome()


def analyse(slide: str, workers: str, *models: str) -> None:
    tasks = [Stopwatch("start"), *analysis_tasks(models, None), Stopwatch("stop")]
    with tempfile.TemporaryDirectory() as output:
        print(run_tasks(slide, tasks, output=output, workers=int(workers)).iloc[0].to_json())


def main() -> None:
    from benchmarks.models import bundles
    from benchmarks.slides import dense_pyramid

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mm2", type=float, default=100)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    slide, cores = dense_pyramid(round(4000 * options.mm2**0.5)), worker_count(options.workers)
    code = "import sys; from benchmarks.analysis import analyse; analyse(*sys.argv[1:])"
    run = measure(sys.executable, "-c", code, slide, cores, *bundles())
    row = json.loads(run.last_line)
    assert row["p_high_grade"] is not None, row["message"]
    print(
        f"{row['tissue_mm2']:.0f} mm², {row['nuclei']:,} nuclei, {cores} cores: "
        f"{run.wall_s:.0f} s, {row['models_s'] / cores / run.wall_s:.0%} in the models, "
        f"{run.peak_mb:,.0f} MB"
    )


if __name__ == "__main__":
    main()
