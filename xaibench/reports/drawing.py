"""Figures: the look that all share, their way to bytes, and the plot of one rule's response."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from xaibench.diagnosis.findings import Response
from xaibench.reports.tables import shortened

# Okabe and Ito's colours. Markers differ too, so that colour is never the only sign.
SERIES = [("#D55E00", "o"), ("#0072B2", "s"), ("#009E73", "^"), ("#CC79A7", "D")]
STYLE = {
    "font.size": 10,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "savefig.dpi": 130,
    "svg.fonttype": "none",  # Text stays text, and the viewer's fonts cover every script.
    "svg.hashsalt": "xaibench",
    "text.parse_math": False,
}


class Drawing(NamedTuple):
    slug: str
    caption: str
    figure: Figure


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def render(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()


def response_plot(response: Response) -> Figure:
    """Where a rule accepts, and where the model does."""
    figure = Figure(figsize=(4.4, 2.9))
    axes = figure.add_axes((0.14, 0.16, 0.83, 0.64))
    handles = [Line2D([], [], color="0.4", linestyle="--")]
    labels = ["rule"]
    for curve, (colour, marker) in zip(response.curves, SERIES, strict=False):
        rule_colour = colour if curve.label else "0.4"
        axes.plot(curve.x, [100 * y for y in curve.rule], "--", color=rule_colour, linewidth=1.2)
        handles += axes.plot(curve.x, [100 * y for y in curve.model], color=colour, marker=marker)
        labels.append(shortened(f"model, {curve.label}" if curve.label else "model", 28))
    whole = all(x.is_integer() for curve in response.curves for x in curve.x)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole))
    axes.set(xlabel=shortened(response.axis, 50), ylabel="accepted (%)")
    axes.set(ylim=(-5, 105), yticks=(0, 50, 100))
    figure.legend(handles, labels, loc="upper center", ncols=2, fontsize=8.5, labelspacing=0.2)
    return figure
