"""Draw the README's picture: python -m benchmarks.paradox."""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier

import xaibench as xb
from xaibench.reports.drawing import SERIES, house_style, render

PICTURE = Path(__file__).parents[1] / "docs/figures/paradox.png"
LEARNED = 90


def main() -> None:
    result = xb.evaluate(xb.catalog.welfare(), HistGradientBoostingClassifier(), rows=2_400)
    shares = {name: 100 * score.balanced_accuracy for name, score in result.scores.items()}
    general = shares.pop("general")
    rules = sorted(shares, key=shares.get, reverse=True)
    (orange, _), (blue, _) = SERIES[:2]
    with house_style():
        figure = Figure(figsize=(6.4, 2.9), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(
            [-0.5, *range(1, len(rules) + 1)],
            [general, *map(shares.get, rules)],
            color=["0.45", *(blue if shares[name] > LEARNED else orange for name in rules)],
            tick_label=["the usual test set", *(f"where {name} decides" for name in rules)],
        )
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.axvline(50, color="0.1", linestyle=":", linewidth=1)
        axes.set(xlim=(0, 110), xticks=(0, 50, 100), xticklabels=("0", "50 (chance)", "100"))
        axes.set_xlabel("balanced accuracy (%)")
        axes.invert_yaxis()
        figure.suptitle("One model, tested as usual and then rule by rule")
        PICTURE.write_bytes(render(figure, "png"))


if __name__ == "__main__":
    main()
