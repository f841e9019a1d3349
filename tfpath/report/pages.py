"""HTML pages that need no server and no network."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from tfpath.files import write_text
from tfpath.report.content import Section


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("tfpath.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_page(path: Path, template: str, **context: Any) -> None:
    write_text(path, _templates().get_template(template).render(**context))


def write_sections(
    path: Path,
    title: str,
    subtitle: str,
    sections: list[Section],
    message: str = "",
    *,
    synthetic: bool = False,
    cohort_link: str | None = None,
) -> None:
    write_page(
        path,
        "sections.html",
        title=title,
        subtitle=subtitle,
        sections=sections,
        message=message,
        synthetic=synthetic,
        cohort_link=cohort_link,
    )
