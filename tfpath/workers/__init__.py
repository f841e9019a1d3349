"""Processes for work on users' files, so that a reader that crashes or hangs costs one file."""

from tfpath.workers.compute import Compute
from tfpath.workers.pool import Lost, map_isolated, start_early
from tfpath.workers.reading import read_each

__all__ = ["Compute", "Lost", "map_isolated", "read_each", "start_early"]
