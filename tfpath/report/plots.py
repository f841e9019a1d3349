"""Plots, as data addresses, so that a page that shows them is one file."""

import base64
import io
from collections.abc import Mapping, Sequence


def learning_curves(
    history: Mapping[str, Sequence[float]], panels: Mapping[str, Mapping[str, str]], best_epoch: int
) -> str:
    """`panels` gives each panel's title, and its curves' labels by their keys in `history`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for (key, label), colour in zip(curves.items(), ("#0072b2", "#e69f00"), strict=False):
            axes.plot(
                range(1, len(history[key]) + 1), history[key], ".-", label=label, color=colour
            )
        axes.axvline(best_epoch, color="grey", linestyle=":", label="kept epoch")
        axes.set(xlabel="Epoch", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
