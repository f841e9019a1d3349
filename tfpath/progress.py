"""Progress bars and notices, on standard error so that standard output carries only results."""

import functools
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

# Messages hold users' file names, which must not be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.speed or 0:,.1f} {task.fields['unit']}/s")


class Screen:
    """Where messages and bars go. A worker process puts one here that passes them to its parent."""

    def __init__(self) -> None:
        self._bars: dict[object, tuple[Progress, TaskID]] = {}

    def say(self, message: str) -> None:
        console.print(message)

    def pulse(self) -> None:
        pass

    def open(self, bar: object, description: str, total: int, unit: str) -> None:
        columns = (
            TextColumn("{task.description}", markup=False),
            *(BarColumn(), MofNCompleteColumn(), RateColumn(), TimeRemainingColumn()),
        )
        visible = console.is_terminal or console.is_jupyter
        # Bars share the first one's display, as workers close theirs in any order.
        progress, _ = next(iter(self._bars.values()), None) or (
            Progress(*columns, console=console, transient=True, disable=not visible),
            None,
        )
        self._bars[bar] = progress, progress.add_task(description, total=total, unit=unit)
        progress.start()

    def advance(self, bar: object, steps: int) -> None:
        progress, task = self._bars[bar]
        progress.advance(task, steps)

    def close(self, bar: object) -> None:
        progress, task = self._bars.pop(bar)
        progress.remove_task(task)
        if not progress.tasks and not progress.disable:
            progress.stop()


screen = Screen()


def say(message: str) -> None:
    screen.say(message)


def pulse() -> None:
    """Show that work is going on, so that it is not taken for a hang."""
    screen.pulse()


@contextmanager
def progress_bar(description: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. Bars may nest, and vanish when done."""
    screen.open(bar := uuid.uuid4().hex, description, total, unit)
    try:
        yield functools.partial(screen.advance, bar)
    finally:
        screen.close(bar)


def listing(names: list[str], limit: int = 5) -> str:
    """Name the first few of many things."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
