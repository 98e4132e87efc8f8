"""The same queries for Veritas, and for CP-SAT with the textbook encoding.

Both get the trees ready loaded, and neither checks or replays anything.
"""

import math
import time
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from ortools.sat.python import cp_model

from benchmarks.proofs.queries import Query
from xaibench.proof.ensembles import LEAF, Ensemble, Tree
from xaibench.proof.pipelines import Parts

SCALE = 10**6


class Trees:
    def __init__(self, estimator: Any, frame: pd.DataFrame) -> None:
        self.frame, self.columns = frame, list(frame)
        self.ensemble: Ensemble = Parts(estimator, self.columns).ensemble(frame)
        row = frame.dropna()[:1]
        features, scores = self.ensemble.read(row)[0], self.ensemble.scores(row)[0]
        leaves = sum(_lead(tree, _leaf(tree, features)) for tree in self.ensemble.trees)
        self._base = scores[1] - scores[0] - leaves

    def needed(self, query: Query) -> float:
        """The sum of leaves at which a row is accepted."""
        return float(self.ensemble.lead_at(query.cutoff) - self._base)


def veritas(trees: Trees, query: Query, seconds: float) -> str | None:
    """None for what its own search cannot state."""
    if query.kind != "box" or trees.frame.isna().any(axis=None):
        return None
    import veritas

    started, added = time.perf_counter(), veritas.AddTree(1, veritas.AddTreeType.REGR)
    for tree in trees.ensemble.trees:
        copy = added.add_tree()
        waiting = [(0, copy.root())]
        while waiting:
            node, own = waiting.pop()
            if tree.left[node] == LEAF:
                copy.set_leaf_value(own, 0, _lead(tree, node))
            else:
                copy.split(own, int(tree.feature[node]), _after(tree.threshold[node]))
                waiting += [(tree.left[node], copy.left(own)), (tree.right[node], copy.right(own))]
    lows = trees.frame.min().to_dict() | {name: _after(limit) for name, limit in query.above}
    box = [veritas.Interval(lows[name], _after(c.max())) for name, c in trees.frame.items()]
    # As in its own search for adversarial examples.
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = trees.needed(query)
    config.stop_when_num_solutions_exceeds, config.focal_eps = 1, 0.2
    search = config.get_search(added, box)
    reason = search.step_for(seconds - (time.perf_counter() - started), 100)
    if search.num_solutions():
        return "refuted"
    return "proved" if reason == veritas.StopReason.NO_MORE_OPEN else "unknown"


def plain_cp_sat(trees: Trees, query: Query, seconds: float) -> str:
    """A literal for each split, and one leaf for each tree. One worker, and default settings."""
    started, model = time.perf_counter(), cp_model.CpModel()
    row = [_Column(model, cells) for _, cells in trees.frame.items()]
    named = dict(zip(trees.columns, row, strict=True))
    needed = round(SCALE * trees.needed(query))
    model.add(_score(model, trees, row) >= needed)
    for name, limit in query.above:
        model.add_bool_and([~named[name].empty, ~named[name].at_most(limit)])
    if query.kind == "linear":
        model.add(named["LOAN"].number() > named["VALUE"].number())
    elif query.column:
        own, other = named[query.column], _Column(model, trees.frame[query.column])
        model.add(_score(model, trees, [other if c is own else c for c in row]) < needed)
        if query.kind == "decreasing":
            model.add_bool_and([~own.empty, ~other.empty])
            for threshold, literal in own.splits.items():
                model.add_implication(literal, other.at_most(threshold))
        row.append(other)
    for column in row:
        for low, high in pairwise(sorted(column.splits)):
            model.add_implication(column.splits[low], column.splits[high])
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_time_in_seconds = max(0, seconds - (time.perf_counter() - started))
    verdicts = {cp_model.INFEASIBLE: "proved", cp_model.UNKNOWN: "unknown"}
    return verdicts.get(solver.solve(model), "refuted")


class _Column:
    def __init__(self, model: Any, cells: pd.Series) -> None:
        self._model, self.splits = model, {}
        self.empty = model.new_bool_var("")
        if not cells.hasnans:
            model.add(self.empty == 0)
        if cells.dtype == "category":
            self.codes = [model.new_bool_var("") for _ in cells.cat.categories]
            model.add_exactly_one([self.empty, *self.codes])
        else:
            self._ends = float(cells.min()), float(cells.max())
        self._lefts: dict[Any, Any] = {}

    def at_most(self, threshold: float) -> Any:
        threshold = _after(min(threshold, self._ends[1]))  # One literal for each float32.
        if threshold not in self.splits:
            self.splits[threshold] = literal = self._model.new_bool_var("")
            if not self._ends[0] < threshold <= self._ends[1]:
                self._model.add(literal == (threshold > self._ends[1]))
        return self.splits[threshold]

    def goes_left(self, test: Any, missing_left: bool) -> Any:
        if (test, missing_left) not in self._lefts:
            self._lefts[test, missing_left] = left = self._model.new_bool_var("")
            listed = isinstance(test, frozenset)
            filled = sum(self.codes[code] for code in test) if listed else self.at_most(test)
            self._model.add(left == filled).only_enforce_if(~self.empty)
            self._model.add(left == missing_left).only_enforce_if(self.empty)
        return self._lefts[test, missing_left]

    def number(self) -> Any:
        """In whole units."""
        number = self._model.new_int_var(math.ceil(self._ends[0]), math.floor(self._ends[1]), "")
        self._model.add(self.empty == 0)
        for threshold, literal in self.splits.items():
            self._model.add(number < math.ceil(threshold)).only_enforce_if(literal)
            self._model.add(number >= math.ceil(threshold)).only_enforce_if(~literal)
        return number


def _score(model: Any, trees: Trees, row: list[_Column]) -> Any:
    literals, weights = [], []
    for tree in trees.ensemble.trees:
        leaves, below, waiting = [], defaultdict(list), [(0, [])]
        while waiting:
            node, path = waiting.pop()
            if tree.left[node] == LEAF:
                leaves.append(model.new_bool_var(""))
                weights.append(round(SCALE * _lead(tree, node)))
                for branch in path:
                    below[branch].append(leaves[-1])
            else:
                waiting.append((tree.left[node], [*path, (node, True)]))
                waiting.append((tree.right[node], [*path, (node, False)]))
        for (node, is_left), under in below.items():
            test = tree.listed.get(node, float(tree.threshold[node]))
            left = row[tree.feature[node]].goes_left(test, bool(tree.missing_left[node]))
            model.add_at_most_one([~left if is_left else left, *under])
        model.add_exactly_one(leaves)
        literals += leaves
    return cp_model.LinearExpr.weighted_sum(literals, weights)


def _leaf(tree: Tree, features: np.ndarray) -> int:
    node = 0
    while tree.left[node] != LEAF:
        own = features[tree.feature[node]]
        left = own in tree.listed[node] if node in tree.listed else own <= tree.threshold[node]
        node = int((tree.left if left else tree.right)[node])
    return node


def _lead(tree: Tree, node: int) -> float:
    return float(tree.values[node, 1] - tree.values[node, 0])


def _after(number: float) -> float:
    """The first float32 above it."""
    near = np.float32(number)
    return float(near if float(near) > number else np.nextafter(near, np.float32(np.inf)))
