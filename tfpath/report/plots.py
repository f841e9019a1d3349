"""Plots, as data addresses, so that a page that shows them is one file."""

import base64
import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfpath.stats.classification import reliability, roc_auc, roc_curve

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
SLIDES_PER_BIN = 25
BOX_COLUMNS = 5


def learning_curves(
    history: Mapping[str, Sequence[float]], panels: Mapping[str, Mapping[str, str]], best_epoch: int
) -> str:
    """`panels` gives each panel's title, and its curves' labels by their keys in `history`."""
    figure, all_axes = new_panels(len(panels), width_in=9)
    for axes, (title, curves) in zip(all_axes, panels.items(), strict=True):
        for (key, label), colour in zip(curves.items(), COLOURS, strict=False):
            axes.plot(
                range(1, len(history[key]) + 1), history[key], ".-", label=label, color=colour
            )
        axes.axvline(best_epoch, color="grey", linestyle=":", label="kept epoch")
        axes.set(xlabel="Epoch", ylabel=title)
        axes.locator_params("x", integer=True)
        axes.legend(frameon=False)
    return figure_address(figure)


def class_plots(
    labels: NDArray, probabilities: NDArray, classes: Sequence[str], confusion: NDArray
) -> str:
    """Draw the confusion matrix, and each class's ROC and calibration curves."""
    figure, (matrix, roc, calibration) = new_panels(3, width_in=10)
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(confusion):
        colour = "white" if shares[row, column] > 0.55 else "black"
        matrix.text(column, row, str(count), ha="center", va="center", color=colour)
    matrix.set_xticks(range(len(classes)), classes)
    matrix.set_yticks(range(len(classes)), classes)
    matrix.set(xlabel="Predicted", ylabel="True")
    bins = min(max(len(labels) // SLIDES_PER_BIN, 2), 10)
    for index, (name, colour) in enumerate(zip(classes, itertools.cycle(COLOURS))):
        is_class, scores = labels == index, probabilities[:, index]
        if is_class.any() and not is_class.all():
            roc.plot(*roc_curve(is_class, scores), color=colour)
        calibration.plot(*reliability(is_class, scores, bins), ".-", color=colour, label=f" {name}")
    roc.set(xlabel="False positive rate", ylabel="True positive rate")
    calibration.set(xlabel="Stated probability", ylabel="Observed frequency")
    calibration.legend(frameon=False)
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set_aspect("equal")
    return figure_address(figure)


def roc_plot(is_positive: NDArray, scores: Mapping[str, NDArray]) -> str:
    figure, (axes,) = new_panels(1, width_in=4.5)
    for (name, values), colour in zip(scores.items(), COLOURS, strict=False):
        label = f"{name}: {roc_auc(is_positive, values):.3f}"
        axes.plot(*roc_curve(is_positive, values), color=colour, label=label)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    axes.legend(frameon=False, loc="lower right", fontsize="small")
    return figure_address(figure)


def box_plots(panels: Mapping[str, Sequence[NDArray]], classes: Sequence[str]) -> str:
    columns = min(len(panels), BOX_COLUMNS)
    figure, all_axes = new_panels(columns, 2 * columns + 1, rows=-(-len(panels) // columns))
    for axes, panel in itertools.zip_longest(all_axes, panels.items()):
        axes.set_visible(panel is not None)
        if panel:
            axes.boxplot(panel[1], tick_labels=classes, showfliers=False, widths=0.6)
            axes.set_title(panel[0], fontsize="medium")
    return figure_address(figure)


def new_panels(
    count: int, width_in: float, rows: int = 1, height_in: float | None = None
) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width_in, height_in or 0.8 + 2.4 * rows), layout="constrained")
    all_axes = figure.subplots(rows, count, squeeze=False).ravel()
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, all_axes


def figure_address(figure: Any) -> str:
    png = io.BytesIO()
    for text in figure.findobj(lambda artist: hasattr(artist, "set_parse_math")):
        text.set_parse_math(False)  # A user's dollar signs would otherwise start a formula.
    figure.savefig(png, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
