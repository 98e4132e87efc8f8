"""The figure of the explanations experiment: which measures tell the two models apart."""

from collections.abc import Iterable, Iterator

from matplotlib.figure import Figure

from xaibench.evaluation.result import Result
from xaibench.paper.explanations import EXPERIMENT, EXPLAINERS, by_case, measured
from xaibench.reports.drawing import SERIES, Drawing

PANELS = {
    "general": ("Accuracy on\nordinary rows", 45.0, 104),
    "worst specific": ("Accuracy on the\nworst specific set", 45.0, 104),
    "true top reasons": ("True top reasons\non ordinary rows", 45.0, 104),
    "least weight": ("Least weight that\nany condition gets", -3.0, 53),
}
APART = 0.16  # Each model's dots lie this far from the middle of their line.


def explanation_figures(results: Iterable[Result]) -> Iterator[Drawing]:
    if not (found := by_case(results)):
        return
    lines = list(dict.fromkeys((case.conditions, case.explainer) for case in found))
    figure = Figure(figsize=(10, 1.5 + 0.36 * len(lines)), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    legend = {}
    for axes, (measure, (title, left, right)) in zip(panels, PANELS.items(), strict=True):
        for case, seeds in found.items():
            colour, marker = SERIES[case.sound]
            height = lines.index((case.conditions, case.explainer)) + APART * (-1) ** case.sound
            values = measured(seeds, measure)
            [legend[f"{case.soundness} model"]] = axes.plot(
                values, [height] * len(values), marker, color=colour, alpha=0.6, markersize=5
            )
            left = min([left, *(value - 3 for value in values)])
        for line in range(0, len(lines), 2):
            axes.axhspan(line - 0.5, line + 0.5, color="0.95", zorder=0)
        axes.set(title=title, xlim=(left, right), xlabel="%", ylim=(len(lines) - 0.5, -0.5))
    panels[0].set_yticks(range(len(lines)), [f"{c}, {EXPLAINERS[e]}" for c, e in lines])
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=2)
    caption = "A sound and an unsound model under four measures. Each dot is one seed."
    yield Drawing(EXPERIMENT, caption, figure)
