"""The user's labelled rows, set against the rules."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.reading import Labelled, label_series, read_labelled
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.repairs.deciders import deciders
from xaibench.rules.problem import Problem

PLAIN_SHARE, PLAIN_ROWS = 0.2, 10


class History:
    """Rows with their real labels.

    Attributes:
        outcomes: What the labels say.
        demanded: What the rules say, or UNKNOWN.
        corrected: The rules' outcome where there is one, and the label's elsewhere.
    """

    def __init__(self, problem: Problem, labelled: Labelled, argument: str) -> None:
        if not isinstance(labelled, tuple | list) or len(labelled) != 2:
            raise TypeError(f"{argument} must be a pair (X, y)")
        self.problem = problem
        self.rows, self.outcomes = read_labelled(problem, labelled)
        self.demanded = problem.demanded(self.rows)
        self.corrected = np.where(self.demanded == UNKNOWN, self.outcomes, self.demanded)
        self.label_type = np.asarray(labelled[1]).dtype
        if problem.gives_labels:
            self._require_sufficient(argument)

    @property
    def fair(self) -> Array:
        """The rows on which a model that follows the rules can be held to the real labels."""
        left_open = self.demanded == UNKNOWN
        if not self.problem.gives_labels and len(set(self.outcomes[left_open])) > 1:
            return np.asarray(left_open)
        # Rules may be stricter than the past was. Where they are laxer, the labels know better.
        return np.asarray((self.corrected >= self.outcomes) | (not self.problem.ordered))

    def relabelled(self) -> pd.DataFrame:
        """The rows whose label the rules overrule, by the user's index."""
        changed, frame = np.flatnonzero(self.corrected != self.outcomes), self.rows.base.frame
        assert frame is not None
        columns: dict[str, Any] = {
            "was": label_series(self.problem.labels, self.outcomes[changed]).to_numpy(),
            "now": label_series(self.problem.labels, self.corrected[changed]).to_numpy(),
            "rule": deciders(self.problem, self.rows)[changed],
        }
        return pd.DataFrame(columns, index=frame.index_labels(changed))

    def _require_sufficient(self, argument: str) -> None:
        """Labels that are often worse than the rules' outcome hold something the rules lack."""
        labels, known = self.problem.labels, self.demanded != UNKNOWN
        for ruled, real in permutations(range(len(labels)), 2):
            by_rules, by_labels = self.demanded == ruled, known & (self.outcomes == real)
            clashes = int(np.count_nonzero(by_rules & by_labels))
            plain = max(PLAIN_ROWS, PLAIN_SHARE * min(by_rules.sum(), by_labels.sum()))
            if clashes >= plain and (ruled > real or not self.problem.ordered):
                raise ValueError(
                    f"the rules are declared sufficient, but the labels of {argument}= contradict "
                    f"them: {clashes:,} of the {by_labels.sum():,} rows labelled {labels[real]!r} "
                    f"get {labels[ruled]!r} from the rules. If a row that passes the rules may "
                    "still be refused, declare them with sufficient=False, or with xb.when. If the "
                    "labels are out of date, use problem.label(X) in their place"
                )
