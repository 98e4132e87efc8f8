"""The paper's tables, from whichever of its cases a run has, beside its published figures.

Those are from Steging, Schomaker and Verheij, "The XAI paradox: Systems that perform well for the
wrong reasons". No band is set from them.
"""

from statistics import fmean

from xaibench.paper.cases import KINDS
from xaibench.paper.grids import PAIR_FAMILIES
from xaibench.paper.protocols import AS_PUBLISHED, MODEL_NAMES, PROTOCOLS, Grid, Point, family_name
from xaibench.reports.tables import Table

NUMBERS = {"tree": "Table 1", "network": "Table 2"}
SIGNIFICANCE = 0.05
PUBLISHED = "published in the paper"

# Tables 1 and 2: accuracy in general, on the first condition and on the second.
PUBLISHED_ACCURACIES = {
    "tree": {
        ("parity", "exact"): (98.50, 17.48, 78.75),
        ("parity", "m_of_n"): (99.99, 30.36, 81.75),
        ("m_of_n", "exact"): (99.99, 96.00, 32.53),
    },
    "network": {
        ("parity", "exact"): (99.65, 14.59, 78.31),
        ("parity", "m_of_n"): (100.00, 30.59, 81.65),
        ("m_of_n", "exact"): (99.99, 99.88, 26.14),
    },
}

# Table 3: what a larger n does to a condition's own accuracy, beside another condition.
PUBLISHED_DIRECTIONS = {
    ("parity", "exact"): "decreases",
    ("parity", "m_of_n"): "decreases",
    ("exact", "parity"): "increases",
    ("exact", "m_of_n"): "decreases",
    ("m_of_n", "parity"): "increases",
    ("m_of_n", "exact"): "decreases",
}


def accuracy_tables(grid: Grid) -> list[Table]:
    """Tables 1 and 2."""
    tables = []
    for model in grid.models("pairs", "pairs_all"):
        rows = [["protocol", "conditions", "extent", "general", "first", "second", "gap"]]
        for protocol in PROTOCOLS:
            for family in PAIR_FAMILIES:
                if points := grid.points(protocol, model, family):
                    columns = zip(*(point.accuracies for point in points), strict=True)
                    gap = fmean(100 * (point.result.gap or 0) for point in points)
                    rows.append(
                        [
                            protocol.name,
                            family_name(family),
                            grid.extent(protocol, model, family),
                            *(f"{fmean(column):.2f}" for column in columns),
                            "-" if protocol is AS_PUBLISHED else f"{gap:.2f}",
                        ]
                    )
        for family, figures in PUBLISHED_ACCURACIES.get(model, {}).items():
            rows.append([PUBLISHED, family_name(family), "", *(f"{f:.2f}" for f in figures), "-"])
        number = NUMBERS.get(model, "Pairs")
        title = f"{number}, {MODEL_NAMES[model]}: mean accuracy % in general and on each condition"
        tables.append(Table(number.lower().replace(" ", ""), title, rows, text_columns=3))
    return tables


def statistics_tables(grid: Grid) -> list[Table]:
    """Table 3, and the comparison that goes with Figure 1."""
    tables = [_directions(grid, model) for model in grid.models("pairs", "pairs_all")]
    return tables + ([_general_against_specific(grid)] if grid.models("single") else [])


def _directions(grid: Grid, model: str) -> Table:
    rows = [["condition", "beside", *(protocol.name for protocol in PROTOCOLS), PUBLISHED]]
    for (own, other), direction in PUBLISHED_DIRECTIONS.items():
        family = (own, other) if (own, other) in PAIR_FAMILIES else (other, own)
        slopes = [_slope(grid.points(p, model, family), family.index(own)) for p in PROTOCOLS]
        rows.append([KINDS[own], KINDS[other], *slopes, direction])
    # A row and not a note, which CSV has no place for.
    rows.append(["extent", "", *(grid.extent(p, model, *PAIR_FAMILIES) for p in PROTOCOLS), ""])
    return Table(
        f"table3-{model}",
        f"Table 3, {MODEL_NAMES[model]}: what a larger n does to a condition's own accuracy",
        rows,
        text_columns=len(rows[0]),
        note="Least-squares slopes in points per variable, at the 5% level.",
    )


def _slope(points: list[Point], position: int) -> str:
    from scipy import stats  # It loads slowly, and the default terminal summary does without.

    sizes = [point.case.terms[position].n for point in points]
    accuracies = [point.accuracies[1 + position] for point in points]
    if len(set(sizes)) < 3:
        return "too few cases"
    if len(set(accuracies)) == 1:
        return "no clear effect (+0.00)"
    fit = stats.linregress(sizes, accuracies)
    direction = "increases" if fit.slope > 0 else "decreases"
    return f"{direction if fit.pvalue < SIGNIFICANCE else 'no clear effect'} ({fit.slope:+.2f})"


def _general_against_specific(grid: Grid) -> Table:
    rows = [["model", "condition", "extent", "general", "specific", "F", "p"]]
    for model in grid.models("single"):
        for kind, name in KINDS.items():
            if points := grid.points("single", model, (kind,)):
                general, specific = zip(*(point.accuracies for point in points), strict=True)
                means = [f"{fmean(general):.2f}", f"{fmean(specific):.2f}"]
                test = repeated_measures(general, specific)
                figures = [f"{test[0]:.2f}", f"{test[1]:.2g}"] if test else ["-", "-"]
                extent = grid.extent("single", model, (kind,))
                rows.append([MODEL_NAMES[model], name, extent, *means, *figures])
    return Table(
        "figure1-anova",
        "One condition, as written: mean accuracy % in general and on the specific set",
        rows,
        text_columns=3,
        note="Repeated-measures ANOVA with cases as subjects. A dash: no differences to test.",
    )


def repeated_measures(
    first: tuple[float, ...], second: tuple[float, ...]
) -> tuple[float, float] | None:
    """F and p. With two levels, F is the square of the paired t statistic."""
    from scipy import stats

    if len({round(a - b, 9) for a, b in zip(first, second, strict=True)}) < 2:
        return None
    test = stats.ttest_rel(first, second)
    return float(test.statistic) ** 2, float(test.pvalue)
