"""Survival curves, a forest plot, and a dot plot of gene sets."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfpath.report.plots import COLOURS, figure_address, new_panels

MAX_LABEL_CHARACTERS = 48


def survival_plot(
    times: NDArray, curves: Mapping[str, Mapping[str, NDArray]], time_title: str, groups_title: str
) -> str:
    figure, (axes,) = new_panels(1, width_in=6, height_in=3.8)
    for (name, curve), colour in zip(curves.items(), itertools.cycle(COLOURS)):
        axes.step(times, curve["survival"], where="post", color=colour, label=f" {name}")
        axes.fill_between(
            times,
            curve["lower"],
            curve["upper"],
            step="post",
            color=colour,
            alpha=0.15,
            linewidth=0,
        )
    axes.set(
        xlabel=time_title, ylabel="Share without the event", ylim=(0, 1.02), xlim=(0, times[-1])
    )
    axes.legend(title=groups_title, frameon=False, loc="lower left")
    return figure_address(figure)


def forest_plot(terms: Sequence[Mapping[str, Any]]) -> str:
    from matplotlib import ticker

    figure, (axes,) = new_panels(1, width_in=6, height_in=1 + 0.35 * len(terms))
    for row, term in enumerate(terms):
        if term["hr"] is None:
            axes.text(1, row, " no estimate", va="center", color="grey")
        else:
            axes.plot([term["hr_lower"], term["hr_upper"]], [row, row], color=COLOURS[0])
            axes.plot(term["hr"], row, "s", color=COLOURS[0])
    axes.axvline(1, color="grey", linestyle=":")
    axes.set(
        xscale="log", xlabel="Hazard ratio, with its 95 % interval", ylim=(len(terms) - 0.5, -0.5)
    )
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.45), max(high, 2.2))
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axes.xaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
    axes.set_yticks(range(len(terms)), [_short(term["term"]) for term in terms])
    return figure_address(figure)


def dot_plot(terms: Sequence[Mapping[str, Any]]) -> str:
    figure, (axes,) = new_panels(1, width_in=8, height_in=max(1.2 + 0.28 * len(terms), 2.6))
    folds, hits, fdrs = (np.array([term[key] for term in terms]) for key in ("fold", "hits", "fdr"))
    strengths = -np.log10(np.maximum(fdrs, 1e-300))
    dots = axes.scatter(
        folds,
        range(len(terms)),
        15 + 200 * hits / hits.max(),
        strengths,
        vmin=0,
        vmax=max(strengths.max(), 2),
    )
    figure.colorbar(dots, label="−log10 FDR")
    names = [_short(term["term"].replace("_", " ").lower()) for term in terms]
    axes.set_yticks(range(len(terms)), names, fontsize="small")
    axes.set(xlabel="Fold enrichment", ylim=(len(terms) - 0.4, -0.6), xlim=(0, 1.1 * folds.max()))
    return figure_address(figure)


def _short(text: str) -> str:
    lines = textwrap.wrap(text, MAX_LABEL_CHARACTERS) or [""]
    return lines[0] + "…" * (len(lines) > 1)
