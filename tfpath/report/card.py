"""A model card, in Markdown."""

import re
from pathlib import Path

from tfpath.files import write_text
from tfpath.report.content import Grid

GENERAL_LIMITS = (
    "The scores may not hold for another laboratory's stain or scanner. `predictions.csv` and "
    "`report.html`, where present, can hold slide and patient ids: remove them before you share "
    "this folder."
)


def write_card(
    path: Path,
    *,
    title: str,
    command: str,
    summary: str,
    classes: list[str],
    tables: list[Grid],
    limits: list[str],
    licence: str,
) -> None:
    blocks = [
        f"# {title}",
        f"For research, not diagnosis. Run it with `{command}`.",
        f"{summary} Classes: {', '.join(map(_escape, classes))}.",
        *map(_markdown, tables),
        *("## Limits", *limits, GENERAL_LIMITS),
        *("## Licence", licence),
    ]
    write_text(path, "\n\n".join(blocks) + "\n")


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|])", r"\\\1", text)


def _markdown(table: Grid) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    return f"## {table.caption}\n\n" + "\n".join(
        f"| {' | '.join(map(_escape, row))} |" for row in rows
    )
