"""Random small problems, each with a fitted ensemble and every row of its domain."""

import operator
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xaibench as xb

LIBRARIES = ("tree", "forest", "extra", "boosting", "hist", "xgboost", "lightgbm")
KINDS = ("all", "formula", "necessary", "outcomes", "table", "when")
COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)


class Case(NamedTuple):
    """`rows` is the product of the columns' values, in the order of `shape`."""

    problem: xb.Problem
    model: xb.Model
    rows: pd.DataFrame
    shape: tuple[int, ...]
    background: Any


class RulesFirst(BaseEstimator):
    """The rules decide where they can, and the model elsewhere."""

    def __init__(self, problem, model):
        self.problem, self.model = problem, model

    def rules_and_model(self):
        return self.problem, self.model

    def predict(self, X):
        model = xb.Model.of(self.model)
        said = model.answer_frame(self.problem, X).outcomes
        labels, own = np.take(self.problem.labels, said), self.problem.label(X)
        labels[own.notna().to_numpy()] = own.dropna().to_numpy(labels.dtype)
        return labels


def random_case(seed):
    rng = np.random.default_rng(seed)
    library, kind = LIBRARIES[seed % len(LIBRARIES)], KINDS[seed % len(KINDS)]
    with_background = bool(rng.random() < 0.6)
    variables, values = _columns(rng, with_background)
    shape = tuple(map(len, values.values()))
    picks = np.indices(shape).reshape(len(shape), -1)
    rows = pd.DataFrame({n: v.take(p) for (n, v), p in zip(values.items(), picks, strict=True)})
    while True:
        try:
            problem = _problem(rng, kind, variables, values)
        except ValueError:  # Such as a condition that never decides.
            continue
        if len(set(labels := _labels(rng, problem, rows))) == len(problem.labels):
            break
    model = _fitted(rng, library, problem, rows, labels)
    if rng.random() < 0.15:
        others = problem if rng.random() < 0.5 else _some_rule_of(rng, problem)
        model = xb.Model(RulesFirst(others, model))
    return Case(problem, model, rows, shape, rows if with_background else None)


def pick(rng, options):
    return options[rng.integers(len(options))]


def _columns(rng, with_background):
    """Without a background, the frame has the types that generated rows have."""
    missing = rng.random(4) < 0.25
    low = int(rng.integers(-3, 3))
    wide = rng.random() < 0.1
    count = xb.Integer("n", low, low + (1_200 if wide else 5), missing=missing[0])
    # A real whose whole range is a few floats. At `tie`, they straddle a float32's rounding point.
    dtype = np.float32 if with_background and rng.random() < 0.6 else np.float64
    tie = (float(np.float32(1000.1)) + float(np.nextafter(np.float32(1000.1), np.inf))) / 2
    floats = [dtype(pick(rng, [0.3, 1000.1, -70.7, tie, tie]))]
    for _ in range(1 if wide else 3):
        floats = [np.nextafter(floats[0], -np.inf), *floats, np.nextafter(floats[-1], np.inf)]
    real = xb.Real("x", float(floats[0]), float(floats[-1]), missing=missing[1])
    names = ["c", "a", "é", "b"][: 2 if wide else rng.integers(2, 5)]
    group = xb.Category("group", names, missing=missing[2])
    last = xb.Integer("m", 0, 3, missing=missing[3])
    if wide or rng.random() < 0.5:
        last = xb.Boolean("m", missing=missing[3])

    def listed(variable, cells, dtype):
        return pd.Series([*cells, *[np.nan] * variable.missing], dtype=dtype).array

    values = {
        "n": listed(count, range(count.low, count.high + 1), float if count.missing else int),
        "x": listed(real, floats, dtype),
        "group": listed(group, names, group.dtype),
        "m": listed(
            last, range(last.size), float if last.missing else bool if last.size == 2 else int
        ),
    }
    if with_background and not wide and rng.random() < 0.4:
        values["extra"] = pd.Series(["p", "q"], dtype="category").array  # Undeclared.
    return [count, real, group, last], values


def _atom(rng, variables, values):
    count, real, group, last = variables
    compare, number = pick(rng, COMPARISONS), int(rng.integers(count.low, count.high + 1))
    spot = float(pick(rng, values["x"].dropna()))
    spot = pick(rng, [spot, spot, float(f"{spot:.7g}")])
    weight = pick(rng, [1, 2, 0.1, -0.7])
    makers = [
        lambda: compare(count, number + pick(rng, [0, 0, 0.5])),
        lambda: compare(count, number),
        lambda: compare(real, spot),
        lambda: compare(real, spot),
        lambda: real.isin([spot, float(real.low)]),
        lambda: count.isin([number, number + 2]),
        lambda: group.isin(list(rng.choice(group.values, 2))),
        lambda: last if last.size == 2 else compare(last, 1),
        lambda: v.notna() if (v := pick(rng, variables)).missing else count >= count.low + 1,
        lambda: compare(count + weight * last, number + weight),
        lambda: compare(count / 10 - (group == "a"), 0.1 * last),
        lambda: compare(real + last * weight, spot + weight),
        lambda: compare(3 * real, 3 * spot),
        lambda: count % 2 == 0,
        lambda: xb.predicate(lambda n, m: n * m > 1, count, last),
    ]
    return pick(rng, makers)()


def _condition(rng, variables, values):
    a, b, c = (_atom(rng, variables, values) for _ in range(3))
    return pick(rng, [a, a, a, ~a, a | b, a & b, a ^ b, xb.at_least(2, [a, b, c])])


def _problem(rng, kind, variables, values):
    count, real, group, last = variables
    if kind == "table":
        tests = {
            "n": ["-", f"< {count.low + 2}", f"[{count.low + 1}..{count.low + 3}]"],
            "group": ["-", '"a"', 'not("c")'],
            "outcome": ["no", "maybe", "yes"],
        }
        table = pd.DataFrame({name: rng.choice(cells, 4) for name, cells in tests.items()})
        return xb.from_table(
            table,
            outcome="outcome",
            variables=[count, group],
            hit_policy="first",
            otherwise=pick(rng, [None, "no"]),
            irrelevant=[real, last],
        )
    a, b = (_condition(rng, variables, values) for _ in range(2))
    rules = {"a": a, "b": b}
    arguments = {
        "formula": {"decision": pick(rng, [a | b, a ^ b, a & ~b])},
        "necessary": {"sufficient": False},
        "outcomes": {"decision": {0: ~a, 1: ~b}, "otherwise": 2, "labels": (0, 1, 2)},
    }.get(kind, {})
    if kind != "outcomes":
        arguments["labels"] = pick(rng, [None, (1, 0), ("refuse", "accept")])
    if kind == "when":
        outcomes = arguments["labels"] or (False, True)
        rules = {"a": xb.when(a, outcomes[1]), "b": xb.when(b & ~a, outcomes[0])}
    if kind in ("when", "necessary") or rng.random() < 0.5:
        ordered = pick(rng, [real, last] if count.size > 6 else [count, real, last])
        rules["order"] = pick(rng, [xb.increasing, xb.decreasing])(ordered)
        rules["blind"] = xb.invariant(*pick(rng, [[group], [last], [group, last]]))
    used = {name for rule in rules.values() for name in rule.variables}
    return xb.Problem(rules, irrelevant=[v for v in variables if v.name not in used], **arguments)


def _some_rule_of(rng, problem):
    """Other rules than the problem's own, for a wrapper."""
    conditions = [rule.condition for rule in problem.rules.values() if rule.condition is not None]
    rule = xb.when(pick(rng, conditions), pick(rng, problem.labels))
    try:
        return xb.Problem({"first": rule}, labels=problem.labels)
    except ValueError:
        return problem


def _labels(rng, problem, rows):
    """The rules' own, and elsewhere the best or a random one. A few may be wrong."""
    own = problem.label(rows)
    random = rng.choice(problem.labels, len(rows))
    labels = np.where(rng.random(len(rows)) < pick(rng, [0, 0.3]), random, problem.labels[-1])
    labels[own.notna().to_numpy()] = own.dropna().to_numpy(labels.dtype)
    return np.where(rng.random(len(rows)) < pick(rng, [0, 0, 0.02]), random, labels)


def _fitted(rng, library, problem, rows, labels):
    classes, codes = np.unique(labels, return_inverse=True)
    trees, depth = int(rng.integers(1, 9)), int(pick(rng, [2, 4, 8, 8]))
    sizes = {"n_estimators": trees, "max_depth": depth, "random_state": 0}
    order = problem.rules.get("order")
    signs = {}
    if order is not None and len(classes) == 2 and rng.random() < 0.5:
        signs = {order.variable.name: order.sign * (1 if classes[1] == problem.labels[1] else -1)}
    steps = _steps(rng, library, problem, rows)
    monotone = None if steps or not signs else [signs.get(name, 0) for name in rows]
    estimator = {
        "tree": lambda: DecisionTreeClassifier(max_depth=depth, random_state=0),
        "forest": lambda: RandomForestClassifier(**sizes | pick(rng, [{}, {"max_depth": None}])),
        "extra": lambda: ExtraTreesClassifier(**sizes),
        "boosting": lambda: GradientBoostingClassifier(
            learning_rate=0.8,
            loss=pick(rng, ["log_loss", "exponential"][: 4 - len(classes)]),
            **sizes,
        ),
        "hist": lambda: HistGradientBoostingClassifier(
            max_iter=trees,
            max_depth=depth,
            learning_rate=0.8,
            min_samples_leaf=1,
            early_stopping=False,
            monotonic_cst=signs if monotone else None,
        ),
        "xgboost": lambda: XGBClassifier(
            learning_rate=0.8,
            min_child_weight=0,
            enable_categorical=True,
            max_cat_to_onehot=pick(rng, [1, 4]),
            monotone_constraints=monotone and tuple(monotone),
            n_jobs=1,
            **sizes | pick(rng, [{}, {}, {"booster": "dart"}, {"num_parallel_tree": 2}]),
        ),
        "lightgbm": lambda: LGBMClassifier(
            learning_rate=0.8,
            min_child_samples=1,
            min_data_in_bin=1,
            min_data_per_group=1,
            zero_as_missing=bool(rng.random() < 0.2),
            monotone_constraints=monotone,
            verbose=-1,
            n_jobs=1,
            **sizes | pick(rng, [{}, {}, {"boosting_type": "rf", "colsample_bytree": 0.7}]),
        ),
    }[library]()
    fitted = make_pipeline(*steps, estimator) if steps else estimator
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted.fit(rows, codes)
        cutoff = None
        if len(classes) == 2 and problem.ordered and rng.random() < 0.5:
            # Some row's very score, or the next float.
            score = pick(rng, fitted.predict_proba(rows)[:, list(classes).index(problem.labels[1])])
            cutoff = float(pick(rng, [score, score, np.nextafter(score, score.dtype.type(1))]))
    return xb.Model(fitted, classes=classes.tolist(), cutoff=cutoff)


def _steps(rng, library, problem, rows):
    takes_categories = library in ("hist", "xgboost", "lightgbm")
    style = pick(rng, ["encoder", "columns", "columns", *["none"] * 3 * takes_categories])
    imputer = SimpleImputer(strategy="most_frequent", add_indicator=bool(rng.random() < 0.5))
    imputing = [imputer] * (library == "boosting" or rng.random() < 0.3)
    if style != "columns":
        return [problem.encoder(), *imputing] if style == "encoder" else []
    scaler = pick(rng, [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler])()
    encoder = pick(rng, [OneHotEncoder(), OrdinalEncoder(encoded_missing_value=-1)])
    sparse = library in ("xgboost", "lightgbm") and rng.random() < 0.4
    columns = make_column_transformer(
        (encoder, list(rows.select_dtypes("category"))),
        (pick(rng, [scaler, "passthrough"]), ["x"]),
        (pick(rng, ["passthrough", StandardScaler()]), ["n"]),
        remainder="passthrough",
        sparse_threshold=float(sparse),
    )
    return [columns, *imputing * (not sparse)]
