"""The paper's three figures, from whichever of its cases a run has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xaibench.paper.cases import KINDS
from xaibench.paper.grids import PAIR_FAMILIES
from xaibench.paper.protocols import MODEL_NAMES, PROTOCOLS, Grid, Point, Protocol
from xaibench.reports.drawing import SERIES, Drawing

SINGLES = [(kind,) for kind in KINDS]
SIZES = range(2, 11)


def paper_figures(grid: Grid) -> Iterator[Drawing]:
    if grid.models("single"):
        yield _against_size(grid)
    if grid.models("noise"):
        yield _against_noise(grid)
    for protocol in PROTOCOLS:
        for model in grid.models(protocol.experiment):
            yield _heatmaps(grid, protocol, model)


def _against_size(grid: Grid) -> Drawing:
    models = grid.models("single")
    caption = "Figure 1, as written: one condition, mean over m"
    figure, panels = _row_of_panels(caption, len(models), "general accuracy (%)")
    for axes, model in zip(panels, models, strict=True):
        for style, (kind, name) in zip(SERIES, KINDS.items(), strict=False):
            points = grid.points("single", model, (kind,))
            _plot_means(axes, ((p.case.terms[0].n, p.accuracies[0]) for p in points), name, style)
        title = f"{MODEL_NAMES[model]} ({grid.extent('single', model, *SINGLES)})"
        axes.set(title=title, xlabel="variables, n", xticks=range(2, 19, 2), ylim=(45, 102))
    panels[0].legend(loc="lower left")
    return Drawing("figure1", caption, figure)


def _against_noise(grid: Grid) -> Drawing:
    models = grid.models("noise")
    caption = "Figure 2, as written: noise in the training rows, mean over n and m"
    figure, panels = _row_of_panels(caption, len(KINDS), "specific accuracy (%)")
    for axes, (kind, name) in zip(panels, KINDS.items(), strict=True):
        for style, model in zip(SERIES, models, strict=False):
            pairs = (
                (p.case.noise or 0, p.accuracies[1]) for p in grid.points("noise", model, (kind,))
            )
            label = f"{MODEL_NAMES[model]}\n({grid.extent('noise', model, *SINGLES)})"
            _plot_means(axes, pairs, label, style)
        axes.set(title=name, xlabel="noisy rows (%)", xticks=range(0, 101, 20), ylim=(-3, 103))
    panels[1].legend(loc="lower left")
    return Drawing("figure2", caption, figure)


def _row_of_panels(caption: str, count: int, ylabel: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(8, 3.4))
    figure.suptitle(caption)
    margins = {"left": 0.08, "right": 0.98, "top": 0.82, "bottom": 0.14, "wspace": 0.1}
    panels = list(figure.subplots(1, count, sharey=True, squeeze=False, gridspec_kw=margins)[0])
    panels[0].set_ylabel(ylabel)
    for axes in panels:
        axes.grid(axis="y", alpha=0.3)
    return figure, panels


def _plot_means(
    axes: Axes, pairs: Iterable[tuple[int, float]], label: str, style: tuple[str, str]
) -> None:
    groups = defaultdict(list)
    for x, y in pairs:
        groups[x].append(y)
    xs = sorted(groups)
    axes.plot(xs, [fmean(groups[x]) for x in xs], color=style[0], marker=style[1], label=label)


def _heatmaps(grid: Grid, protocol: Protocol, model: str) -> Drawing:
    caption = f"Figure 3, {MODEL_NAMES[model]}, {protocol.name}"
    extent = grid.extent(protocol, model, *PAIR_FAMILIES)
    figure = Figure(figsize=(8, 7.8))
    figure.suptitle(f"{caption}\nmean accuracy over m, from {extent}")
    margins = {
        "left": 0.07,
        "right": 0.88,
        "top": 0.89,
        "bottom": 0.06,
        "hspace": 0.48,
        "wspace": 0.36,
    }
    rows = figure.subplots(3, 3, gridspec_kw=margins)
    means = {family: _cell_means(grid.points(protocol, model, family)) for family in PAIR_FAMILIES}
    lowest = np.nanmin(list(means.values()), initial=90) // 10 * 10
    for panels, (family, cells) in zip(rows, means.items(), strict=True):
        first, second = (KINDS[kind] for kind in family)
        for axes, name, values in zip(panels, ("general", first, second), cells, strict=True):
            image = axes.imshow(
                values,
                cmap="viridis",
                vmin=lowest,
                vmax=100,
                origin="lower",
                extent=(1.5, 10.5, 1.5, 10.5),
                interpolation="none",
            )
            axes.set(xlabel=f"n of {first}", ylabel=f"n of {second}")
            axes.set(xticks=SIZES[::2], yticks=SIZES[::2])
            axes.set_title(f"{name} set", y=1.0)
    figure.colorbar(image, figure.add_axes((0.905, 0.25, 0.02, 0.45)), label="accuracy (%)")
    return Drawing(f"figure3-{model}-{protocol.slug}", caption, figure)


def _cell_means(points: list[Point]) -> np.ndarray:
    """By test set, second n and first n. NaN, drawn blank, where there is no case."""
    sums, counts = np.zeros((3, len(SIZES), len(SIZES))), np.zeros((len(SIZES), len(SIZES)))
    for point in points:
        column, row = (SIZES.index(term.n) for term in point.case.terms)
        sums[:, row, column] += point.accuracies
        counts[row, column] += 1
    return np.asarray(sums / np.where(counts, counts, np.nan))
