"""A slide-level class, such as Nottingham grade, from a multiple-instance model."""

from tfpath.tasks.grade.grader import Grader
from tfpath.tasks.grade.task import GradeTask

__all__ = ["GradeTask", "Grader"]
