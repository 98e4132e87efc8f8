"""Results and runs made by hand, for the gate and the reports."""

from xaibench.evaluation.result import Result
from xaibench.reports.results import Closing, Opening, Run
from xaibench.rules.scores import Confusion, Fraction, Refusals


def confusion(accepts=0, rejects=0, each=1_000):
    return Confusion(
        rows=2 * each, confusion=((each - accepts, accepts), (rejects, each - rejects))
    )


def refusals(accepts=0, breaches=1_000, **more):
    return Refusals(**{"rows": breaches, "breaches": Fraction(accepts, breaches), **more})


def result_of(general=None, **fields):
    """A set that is given a score, and not a dict, is that of the one rule, "adult"."""
    sets = {"specific": confusion()} | fields
    for name in sets.keys() & {"specific", "near", "real", "edges"}:
        sets[name] = sets[name] if isinstance(sets[name], dict) else {"adult": sets[name]}
    known = {"problem": "loans", "identity": "id", "stream_key": "key", "model": "m", "seed": 0}
    return Result(general=general or confusion(), **known | sets)


def run_of(*records):
    return Run(Opening.now(0, "quick", None, (1, 1)), {r.id: r for r in records}, Closing(0, 1))
