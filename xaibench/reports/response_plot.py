"""One condition's response: where the rule accepts, and where the model does."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from xaibench.diagnosis.findings import Response
from xaibench.reports.drawing import SERIES
from xaibench.reports.overview import shortened


def response_plot(response: Response) -> Figure:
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
