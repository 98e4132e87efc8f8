from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from xaibench.models.duplicates import distinct_rows


@settings(derandomize=True, deadline=None)
@given(
    rows=st.integers(1, 200),
    width=st.sampled_from([1, 3, 8, 31, 32, 33, 70]),
    values=st.sampled_from([np.array([False, True]), np.float32([0.0, -0.0, 2.5])]),
    layout=st.sampled_from("CF"),
)
def test_label_counts_agree_with_brute_force(rows, width, values, layout):
    random = np.random.default_rng(rows)
    # Rows differ in their first and last columns, where a packing mistake would lose bits.
    X = np.full((rows, width), values[-1], order=layout)
    X[:, [0, -1]] = random.choice(values, (rows, 2))
    positive = random.random(rows) < 0.5
    keys = [tuple(row) for row in X.tolist()]
    counts = Counter(zip(keys, positive.tolist(), strict=True))

    found = sorted(zip(*distinct_rows(X, positive), strict=True))

    assert found == sorted((keys.index(k), counts[k, False], counts[k, True]) for k in set(keys))
