"""Time tables of 200 rows and 12 inputs: python -m benchmarks.speed.tables.

It needs `pip install pyDMNrules`, which is the peer for `label` and must agree with it.
"""

import resource
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pyDMNrules
from tabulate import tabulate

import xaibench as xb
from benchmarks.speed.measure import best_times

ROWS, LABELLED_ROWS, PEER_ROWS = 200, 100_000, 50
WORDS = ["north", "south", "east", "west", "abroad"]
VARIABLES = [
    *(xb.Integer(f"count{letter}", 0, 100) for letter in "ABCD"),
    *(xb.Real(f"amount{letter}", 0, 100) for letter in "ABCD"),
    *(xb.Category(f"region{letter}", WORDS) for letter in "ABC"),
    xb.Boolean("member"),
]
TYPES = {xb.Integer: "number", xb.Real: "number", xb.Category: "string", xb.Boolean: "boolean"}


def main() -> None:
    lines = [_measured(cells, np.random.default_rng(cells)) for cells in (2, 3, 4, 6, 12)]
    header = ["cells per row", "rules", "read", "audit", "label, per row", "pyDMNrules", "ratio"]
    print(tabulate(lines, header, "github", disable_numparse=True))
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


def _measured(cells: int, rng: np.random.Generator) -> list[object]:
    text = _dmn(cells, rng)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "table.dmn")).write_text(text)
        started = time.process_time()
        table = xb.from_dmn(path, variables=VARIABLES)
    read = time.process_time()
    # A model with mistakes, so that every rule needs a diagnosis.
    xb.audit(table, lambda X: table.label(X).where(X.countA % 10 != 3, "refer"), progress=False)
    audited = time.process_time()

    frame, labels = xb.training_set(table, LABELLED_ROWS)
    peer, records = pyDMNrules.DMN(), frame.head(PEER_ROWS).to_dict("records")
    peer.useXML(text)

    def ask_peer() -> list[str]:
        return [peer.decide(dict(record))[1]["Result"]["verdict.verdict"] for record in records]

    assert ask_peer() == labels.head(PEER_ROWS).tolist()
    ours, theirs = best_times(lambda: table.label(frame), ask_peer, repeats=2)
    ours, theirs = ours / LABELLED_ROWS, theirs / PEER_ROWS
    seconds = [f"{read - started:.1f} s", f"{audited - read:.1f} s"]
    per_row = [f"{1e6 * ours:.2f} µs", f"{1e3 * theirs:.1f} ms", f"{theirs / ours:,.0f}"]
    return [cells, len(table.rules), *seconds, *per_row]


def _dmn(cells: int, rng: np.random.Generator) -> str:
    """Random rows that overlap freely, under the hit policy FIRST. The last matches anything."""
    inputs = "".join(
        f'<input label="{v.name}"><inputExpression typeRef="{TYPES[type(v)]}">'
        f"<text>{v.name}</text></inputExpression></input>"
        for v in VARIABLES
    )
    rules = ""
    for row in range(ROWS):
        tested = rng.permutation(len(VARIABLES)) < (cells if row < ROWS - 1 else 0)
        tests = [_cell(v, rng) if t else "-" for v, t in zip(VARIABLES, tested, strict=True)]
        entries = "".join(f"<inputEntry><text>{escape(test)}</text></inputEntry>" for test in tests)
        outcome = rng.choice(["approve", "refer", "decline"])
        rules += f'<rule>{entries}<outputEntry><text>"{outcome}"</text></outputEntry></rule>'
    return (
        '<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/" name="speed">'
        '<decision id="d" name="verdict"><variable name="verdict" typeRef="string"/>'
        f'<decisionTable hitPolicy="FIRST">{inputs}<output name="verdict" typeRef="string"/>'
        f"{rules}</decisionTable></decision></definitions>"
    )


def _cell(variable: object, rng: np.random.Generator) -> str:
    if isinstance(variable, xb.Boolean):
        return rng.choice(["true", "false"])
    if isinstance(variable, xb.Category):
        return ",".join(f'"{word}"' for word in rng.choice(WORDS, rng.integers(1, 4), False))
    low, high = sorted(rng.choice(np.arange(1, 100), 2, replace=False))
    return rng.choice([f"< {low}", f">= {high}", f"[{low}..{high})"])


if __name__ == "__main__":
    main()
