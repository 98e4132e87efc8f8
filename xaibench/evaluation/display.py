"""A Result in words. Terminals, notebooks, failure messages and reports all use these."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from tabulate import tabulate

if TYPE_CHECKING:
    from xaibench.evaluation.result import Counterexample, Coverage, Finding, Result, Value

WORTH_EXPLAINING = 0.99
EXPLAINED_CONDITIONS = 5


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f}"


def plain_table(rows: list[list[str]], style: str = "simple", text_columns: int = 1) -> str:
    """The first row is the header. Columns after the text ones are aligned right."""
    align = ["left" if i < text_columns else "right" for i in range(len(rows[0]))]
    return tabulate(rows[1:], rows[0], style, disable_numparse=True, colalign=align)


def headline(result: Result) -> str:
    if result.gap is None:
        rate = result.specific[result.worst].false_accept_rate
        return f"still accepts {percent(rate)}% of rows that break {result.worst}"
    return f"rationale gap {percent(result.gap)} points, on {result.worst}"


def score_rows(result: Result) -> list[list[str]]:
    scores = result.scores.values()
    columns = {"test set": list(result.scores), "rows": [f"{s.rows:,}" for s in scores]}
    if result.gap is not None:
        columns["accuracy %"] = [percent(s.accuracy) for s in scores]
        columns["balanced %"] = [percent(s.balanced_accuracy) for s in scores]
    columns["false accepts"] = [f"{s.false_accepts:,}" for s in scores]
    if result.gap is None:
        columns["false accepts %"] = [percent(s.false_accept_rate) for s in scores]
    else:
        columns["false rejects"] = [f"{s.false_rejects:,}" for s in scores]
    if result.background_left_out is not None:
        columns["background rows"] = [f"{s.background_rows:,}" for s in scores]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def weak_conditions(result: Result) -> list[str]:
    """The few conditions that the model follows least, worst first."""
    scores = {name: score.followed for name, score in result.specific.items()}
    weak = sorted((n for n in scores if scores[n] < WORTH_EXPLAINING), key=scores.__getitem__)
    return weak[:EXPLAINED_CONDITIONS]


def explanation(result: Result, name: str) -> list[tuple[str, str]]:
    """Labelled lines on one condition: rule, behaviour, boundaries, cause and examples."""
    finding = result.findings.get(name)
    if finding is None:
        return []
    lines = [("rule", finding.rule)]
    if finding.account:
        lines.append(("model", str(finding.account)))
    lines += [("boundary", str(boundary)) for boundary in finding.boundaries]
    if result.coverage:
        lines.append(("cause", cause(result.coverage, name)))
    return lines + [("example", _example(finding, pair)) for pair in finding.counterexamples]


def explanation_text(result: Result, name: str) -> str:
    return "\n".join([name, *(f"  {label:9}{text}" for label, text in explanation(result, name))])


def cause(coverage: Coverage, name: str) -> str:
    evidence = coverage.conditions[name]
    text = f"it alone decides {evidence.decides:,} of {coverage.rows:,} training rows"
    if evidence.accuracy_if_ignored is None:
        return text
    return f"{text}; ignoring it scores {percent(evidence.accuracy_if_ignored)}% there"


def remarks(result: Result) -> list[str]:
    found = _coverage_remarks(result.coverage) if result.coverage else []
    if result.background_left_out:
        found.append(f"{result.background_left_out:,} background rows have an empty cell: left out")
    return found


def result_text(result: Result) -> str:
    return "\n\n".join(
        [
            f"{result.model} on {result.problem}: {headline(result)}",
            plain_table(score_rows(result)),
            *(explanation_text(result, name) for name in weak_conditions(result)),
            *remarks(result),
        ]
    )


def result_html(result: Result) -> str:
    # The classes keep a notebook from reading a user's "$" as mathematics.
    details = [explanation_text(result, name) for name in weak_conditions(result)]
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p>{escape(result.model)} on {escape(result.problem)}: "
        f"<b>{escape(headline(result))}</b></p>{plain_table(score_rows(result), 'html')}"
        + "".join(f"<pre>{escape(text)}</pre>" for text in details + remarks(result))
        + "</div>"
    )


def coverage_text(coverage: Coverage) -> str:
    rows = [["condition", f"alone decides (of {coverage.rows:,})", "accuracy % if ignored"]]
    for name, evidence in coverage.conditions.items():
        rows.append([name, f"{evidence.decides:,}", percent(evidence.accuracy_if_ignored)])
    return "\n\n".join([plain_table(rows), *_coverage_remarks(coverage)])


def _coverage_remarks(coverage: Coverage) -> list[str]:
    found = []
    if coverage.contradictions:
        first = ", ".join(map(repr, coverage.contradicting_rows[:5]))
        found.append(
            f"{coverage.contradictions:,} training labels contradict the rules (first at {first})"
        )
    if coverage.left_out:
        found.append(f"{coverage.left_out:,} training rows have an empty cell: not counted")
    return found


def _example(finding: Finding, pair: Counterexample) -> str:
    row = _values({name: pair.row[name] for name in finding.variables})
    where = "" if pair.background_index is None else f" (on background row {pair.background_index})"
    twin_rule = "" if pair.rule_says[1] is None else f"rule {pair.rule_says[1]}, "
    also = f" (also flips {', '.join(pair.also_changed)})" if pair.also_changed else ""
    return (
        f"{row}{where}: rule {pair.rule_says[0]}, model {pair.model_says[0]}; "
        f"twin with {_values(pair.twin)}{also}: {twin_rule}model {pair.model_says[1]}"
    )


def _values(values: dict[str, Value]) -> str:
    def spell(value: Value) -> str:
        if isinstance(value, float):
            return f"{value:.7g}"
        return str(int(value) if isinstance(value, bool) else value)

    return " ".join(f"{name}={spell(value)}" for name, value in values.items())
