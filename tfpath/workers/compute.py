"""Where, and with how much of the machine, slides are worked on."""

from dataclasses import dataclass

import psutil

from tfpath.errors import UsageError
from tfpath.parallel import worker_count
from tfpath.settings import DEFAULT_TIMEOUT_S

PROCESS_BYTES = 1 << 30


@dataclass(frozen=True)
class Compute:
    """`workers` is the number of cores to use: in all, or with a `scheduler` for each slide."""

    workers: int | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S
    scheduler: str | None = None

    def __post_init__(self) -> None:
        worker_count(self.workers)
        if not self.timeout_s > 0:
            raise UsageError(f"--timeout is {self.timeout_s:g}, but must be seconds above 0.")

    @property
    def cores(self) -> int:
        return worker_count(self.workers)

    def processes(self, items: int, cores_each: int = 1) -> int:
        affordable = psutil.virtual_memory().available // PROCESS_BYTES
        return max(min(self.cores // cores_each, items, affordable), 1)
