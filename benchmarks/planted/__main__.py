"""How many planted faults a gate with no tolerance catches: python -m benchmarks.planted."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from statistics import fmean
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st
from tabulate import tabulate

import xaibench as xb
from benchmarks.planted.faults import faults
from benchmarks.planted.policies import Policy, Span

BACKGROUND_ROWS, BUDGET, UNIFORM_ROWS, EXAMPLES = 3_000, 2_000, 100_000, 500

Method = Callable[[Policy, Callable[[Any], Any]], bool]
"""Whether it finds the model at fault."""


def gate(*, real: bool, budget: int | None = None, specific_only: bool = False) -> Method:
    def fails(policy: Policy, model: Callable[[Any], Any]) -> bool:
        seen = []

        def counted(rows: Any) -> Any:
            seen.append(len(rows))
            return model(rows)

        background = policy.realistic(BACKGROUND_ROWS, np.random.default_rng(0)) if real else None
        result = xb.audit(
            policy.problem(), counted, background=background, budget=budget, explain=bool(budget)
        )
        assert budget is None or sum(seen) <= budget
        if specific_only:
            return any(score.errors for score in result.specific.values())
        try:
            result.require(floor=1)
        except AssertionError:
            return True
        return False

    return fails


def uniform_rows(policy: Policy, model: Callable[[Any], Any]) -> bool:
    rows = policy.uniform(UNIFORM_ROWS, np.random.default_rng(0))
    return bool(np.any(model(rows) != policy.accepts(rows)))


def with_hypothesis(policy: Policy, model: Callable[[Any], Any]) -> bool:
    columns = {
        name: (st.integers if c.whole else st.floats)(c.low, c.high)
        if isinstance(c, Span)
        else st.sampled_from(c)
        for name, c in policy.columns.items()
    }

    @hypothesis.settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
    )
    @hypothesis.given(st.fixed_dictionaries(columns))
    def agrees(row: dict[str, Any]) -> None:
        assert model(row) == policy.accepts(row)

    try:
        agrees()
    except AssertionError:
        return True
    return False


METHODS = {
    "audit": gate(real=False),
    "audit, background": gate(real=True),
    f"budget {BUDGET:,}": gate(real=False, budget=BUDGET),
    f"budget {BUDGET:,}, background": gate(real=True, budget=BUDGET),
    "specific sets alone": gate(real=False, specific_only=True),
    f"{UNIFORM_ROWS:,} uniform rows": uniform_rows,
    f"Hypothesis, {EXAMPLES} examples": with_hypothesis,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=520)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--methods", type=int, default=len(METHODS), help="run the first few only")
    given = parser.parse_args()
    planted = list(islice(faults(given.seed), given.faults))
    table = []
    for name, method in islice(METHODS.items(), given.methods):
        caught = defaultdict(list)
        for fault in planted:
            found = method(fault.policy, fault.model)
            for column in ("all", fault.kind, *["in one group"] * bool(fault.group)):
                caught[column].append(found)
        # A peer that compares with the policy itself cannot fail a sound model.
        is_peer = method in (uniform_rows, with_hypothesis)
        alarms = "-" if is_peer else sum(method(f.policy, f.policy.accepts) for f in planted)
        shares = {column: f"{100 * fmean(found):.1f}" for column, found in caught.items()}
        table.append({"% caught by": name, **shares, "sound models failed": alarms})
    print(tabulate(table, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
