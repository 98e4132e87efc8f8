"""Random small problems, each with a plain-Python twin that shares no code with xaibench."""

from dataclasses import dataclass
from itertools import product

from hypothesis import assume
from hypothesis import strategies as st

import xaibench as xb

DOMAINS = {
    **{name: [False, True] for name in "abcd"},
    "x": [0, 1, 2, 3],
    "y": [1, 2, 3],
    "k": ["p", "q", "r"],
}
a, b, c, d = map(xb.Boolean, "abcd")
x, y, k = xb.Integer("x", 0, 3), xb.Integer("y", 1, 3), xb.Category("k", ["p", "q", "r"])

ATOMS = [
    *[(v, lambda row, name=v.name: row[name]) for v in (a, b, c, d)],
    (x >= 2, lambda row: row["x"] >= 2),
    (x != 1, lambda row: row["x"] != 1),
    (y < 3, lambda row: row["y"] < 3),
    (x <= 0.5 * y, lambda row: row["x"] <= row["y"] / 2),
    (abs(x - y) > a, lambda row: abs(row["x"] - row["y"]) > row["a"]),
    (y.isin([1, 3]), lambda row: row["y"] != 2),
    (k == "p", lambda row: row["k"] == "p"),
    (k.isin(["p", "r"]), lambda row: row["k"] != "q"),
    (
        xb.predicate(lambda x, k: (x == 0) | (k == "q"), x, k),
        lambda r: r["x"] == 0 or r["k"] == "q",
    ),
]


@st.composite
def joined(draw, parts):
    conditions, functions = zip(*parts, strict=True)
    m = draw(st.integers(1, len(parts)))
    every, some = conditions[0], conditions[0]
    for other in conditions[1:]:
        every, some = every & other, some | other
    condition, accepts = draw(
        st.sampled_from(
            [
                (every, lambda count: count == len(parts)),
                (some, lambda count: count > 0),
                (~some, lambda count: count == 0),
                (xb.parity(conditions), lambda count: count % 2 == 1),
                (xb.at_least(m, conditions), lambda count: count >= m),
                (xb.exactly(m, conditions), lambda count: count == m),
            ]
        )
    )
    return condition, lambda row: accepts(sum(function(row) for function in functions))


rules = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.lists(inner, min_size=2, max_size=3).flatmap(joined),
    max_leaves=4,
)


@dataclass
class Truth:
    """A problem's meaning, by brute force. Rows are dicts."""

    problem: xb.Problem
    conditions: dict
    formula: object

    @property
    def rows(self):
        names = list(self.problem.variables)
        return [dict(zip(names, v, strict=True)) for v in product(*(DOMAINS[n] for n in names))]

    def truths(self, row):
        return {name: bool(function(row)) for name, function in self.conditions.items()}

    def accepts(self, row, **fixed):
        return bool(self.formula(self.truths(row) | fixed))

    def decides(self, name, row):
        return self.accepts(row, **{name: True}) != self.accepts(row, **{name: False})

    def model(self, **fixed):
        def predict(frame):
            return [self.accepts(row, **fixed) for row in frame.to_dict("records")]

        return predict


@st.composite
def problems(draw, conjunction=None):
    parts = draw(st.lists(rules, min_size=2, max_size=3, unique_by=lambda part: part[0].text))
    named = {f"c{i}": part for i, part in enumerate(parts)}
    decision, formula = None, lambda truths: all(truths.values())
    if not (draw(st.booleans()) if conjunction is None else conjunction):
        leaves = [(part[0], lambda truths, n=name: truths[n]) for name, part in named.items()]
        nested = len(leaves) == 3 and draw(st.booleans())
        decision, formula = draw(
            joined([leaves[0], draw(joined(leaves[1:]))] if nested else leaves)
        )
    try:
        problem = xb.Problem({name: part[0] for name, part in named.items()}, decision=decision)
    except ValueError:
        assume(False)
    return Truth(problem, {name: part[1] for name, part in named.items()}, formula)
