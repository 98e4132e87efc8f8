"""Where an atom changes its truth along one variable, and the values just either side."""

import numpy as np

from xaibench.data.rows import Rows
from xaibench.logic.expressions import (
    Arithmetic,
    Array,
    Comparison,
    Condition,
    Constant,
    Membership,
    Values,
)
from xaibench.logic.variables import Integer, Number

BISECTIONS = 90
PRECISION = 1e-13
DIGITS = 12
# A step is one unit in this digit: so small that no policy means it, and so large that neither
# another spelling of a formula nor a trip through a CSV file can round it away.
STEP_DIGIT = {8: 10, 4: 6, 2: 3}


def crossings(atom: Condition, variable: Number, rows: Rows, rng: np.random.Generator) -> Array:
    """Per row, a value in the declared range at which the atom flips. NaN where none was found."""
    if atom.cuts is not None:
        return np.resize(cuts_in_range(atom, variable) or [np.nan], len(rows))
    columns = {
        name: rows[name].astype(float) if name == variable.name else rows[name]
        for name in atom.variables
    }
    start = columns[variable.name].clip(variable.low, variable.high)
    target = (
        rng.choice(atom.listed, len(rows)) if isinstance(atom, Membership) and atom.listed else None
    )

    def height(spots: Array, picked: Array | slice = slice(None)) -> Array:
        """Its sign tells the two sides apart."""
        if isinstance(variable, Integer) and not isinstance(atom, Comparison):
            spots = variable.at(np.rint(np.nan_to_num(spots, nan=variable.low)) - variable.low)
        values = Values({n: spots if n == variable.name else c[picked] for n, c in columns.items()})
        with np.errstate(all="ignore"):
            if isinstance(atom, Comparison):
                return np.asarray(np.subtract(values[atom.left], values[atom.right], dtype=float))
            if isinstance(atom, Membership) and target is not None:
                return np.asarray(values[atom.subject] - target[picked])
        return np.where(values[atom] < 0, np.nan, values[atom] - 0.5)

    first = np.where(rng.random(len(rows)) < 0.5, variable.low, variable.high).astype(float)
    here, other = height(start), variable.low + variable.high - first
    end = np.where(np.sign(height(first)) * np.sign(here) <= 0, first, other)
    there = height(end)
    found = np.sign(there) * np.sign(here) <= 0
    with np.errstate(all="ignore"):  # Two secant steps settle an atom that is linear.
        slope = (there - here) / (end - start)
        guess = start - here / slope
        guess -= height(guess) / slope
        margin = PRECISION * np.abs(guess)
        settled = np.sign(height(guess - margin)) * np.sign(height(guess + margin)) <= 0
    settled &= isinstance(atom, Comparison) & (guess >= variable.low) & (guess <= variable.high)
    if len(rest := np.flatnonzero(found & ~settled)):
        near, far, side = start[rest], end[rest], np.sign(here[rest])
        for step in range(BISECTIONS):
            middle = (near + far) / 2
            same = np.sign(height(middle, rest)) == side
            near, far = np.where(same, middle, near), np.where(same, far, middle)
            if step % 8 == 7 and (np.abs(far - near) <= PRECISION * np.abs(far)).all():
                break
        guess[rest] = np.where(np.abs(far) <= np.abs(far - near), 0.0, far)
    return rounded(np.where(found, guess, np.nan), DIGITS)


def cuts_in_range(atom: Condition, variable: Number) -> list[float]:
    return [cut for cut in atom.cuts or () if variable.low <= cut <= variable.high]


def either_side(variable: Number, spots: Array, rows: Rows) -> Array:
    """Three rows of values: on each spot, one step below and one step above."""
    if rows.base.holds_whole_numbers(variable.name):
        return np.array([np.rint(spots), np.ceil(spots) - 1, np.floor(spots) + 1])
    if decimal := rows.base.decimal_type(variable.name):
        units = rounded(spots * 10.0**decimal.scale, DIGITS)
        steps = [np.rint(units), np.ceil(units) - 1, np.floor(units) + 1]
        return np.asarray(np.array(steps) / 10.0**decimal.scale)
    digit = STEP_DIGIT[rows.base.fitted(variable.name, np.ones(1)).dtype.itemsize]
    step = 10.0 ** (_magnitude(spots) - digit + 1)
    return np.array([spots, rounded(spots - step, digit + 3), rounded(spots + step, digit + 3)])


def rounded(numbers: Array, digits: int) -> Array:
    """To significant digits. Powers of ten are exact, so this gives the float that a user types."""
    places = (digits - 1 - _magnitude(numbers)).clip(-22, 22)
    scale = 10.0 ** np.abs(places)
    fine, coarse = np.rint(numbers * scale) / scale, np.rint(numbers / scale) * scale
    return np.asarray(np.where(places >= 0, fine, coarse))


def in_doubt(atoms: list[Condition], rows: Rows) -> Array:
    """Rows on which rounding decides some formula, so that a sound model may differ."""
    doubtful, values = np.zeros(len(rows), bool), Values(rows)
    for atom in atoms:
        if isinstance(atom, Comparison) and any(side.operands for side in atom.operands):
            pairs = [(values[atom.left], values[atom.right])]
            ratio = isinstance(atom.left, Arithmetic) and atom.left.symbol == "/"
            with np.errstate(all="ignore"):
                if ratio and isinstance(atom.right, Constant):
                    top, bottom = (values[part] for part in atom.left.operands)
                    pairs.append((top, atom.right.value * bottom))
                for left, right in pairs:
                    gap = np.abs(np.subtract(left, right, dtype=np.result_type(left, right, 0.0)))
                    doubtful |= (gap > 0) & (gap < 4 * np.finfo(gap.dtype).eps * np.abs(left))
    return doubtful


def _magnitude(numbers: Array) -> Array:
    return np.asarray(np.floor(np.log10(np.abs(np.where(numbers, numbers, 1)))))
