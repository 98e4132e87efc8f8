"""The expression tree that operators build: quantities, and the conditions over them.

A node is plain data, so thresholds can be read from it and a solver can be told. A condition is
an atom (a Boolean, a comparison, a membership, a predicate), or a `Symmetric` that joins others.
"""

import hashlib
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from xaibench.checks import finite_number

Array = NDArray[Any]

UNKNOWN = -1
"""A truth or an outcome that empty cells leave open. Truths are bool, or int8 where one is."""
EMPTY_SHARE = 0.1
MAX_DEPTH = 200
LONGEST_TEXT = 4_000
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod}
ARITHMETIC |= {"//": np.floor_divide, "**": np.power}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS |= {"==": operator.eq, "!=": operator.ne}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Columns(Protocol):
    """Rows, as one array of stored values per variable's name."""

    def __getitem__(self, name: str, /) -> Array: ...


class Values:
    """Expressions evaluated on some rows. A part that several of them share is computed once."""

    def __init__(self, columns: Columns, parent: Values | None = None) -> None:
        self.columns, self._parent = columns, parent
        self._values: dict[bytes, Any] = {}
        self._unknown: dict[bytes, Array | None] = {}

    def __getitem__(self, expression: Expression) -> Array:
        value = self._values.get(expression.key)
        if value is None:
            if self._parent is not None and not isinstance(expression, Symmetric):
                return self._parent[expression]
            value = expression.compute(self)
            # Memory that is freed at once is still in the cache when it is next wanted.
            if expression.uses != 1 or not isinstance(expression, Arithmetic):
                self._values[expression.key] = value
        return value  # type: ignore[no-any-return]

    def unknown(self, expression: Expression) -> Array | None:
        """The rows on which an empty cell leaves its value unknown, if there are any."""
        if expression.key not in self._unknown:
            self._unknown[expression.key] = expression.find_unknown(self)
        return self._unknown[expression.key]

    def assuming(self, given: Mapping[Condition, Array | bool]) -> Values:
        """The same rows, with the truth of some conditions taken as given."""
        supposed = Values(self.columns, parent=self)
        supposed._values = {part.key: np.asarray(truth) for part, truth in given.items()}
        return supposed


class Expression:
    """Something computed from variables, for many rows at once.

    Attributes:
        key: Equal for expressions that were written alike. `==` itself builds a condition.
        uses: How many expressions have it as an operand.
    """

    __array_ufunc__ = None  # A NumPy scalar on the left then defers to our operators.
    needs_brackets = False

    def __init__(self, text: str, operands: Sequence[Expression] = (), detail: object = "") -> None:
        """`detail` is whatever tells two nodes of one class apart, other than their operands."""
        # A part that is used twice at each level would double the text at each level.
        half = LONGEST_TEXT // 2
        self.text = text if len(text) <= LONGEST_TEXT else f"{text[:half]} ... {text[-half:]}"
        self.operands = tuple(operands)
        self.detail, self.uses = detail, 0
        for operand in operands:
            operand.uses += 1
        self.variables: dict[str, Variable] = merge_variables(operands)
        self.depth: int = 1 + max((operand.depth for operand in operands), default=0)
        if self.depth > MAX_DEPTH:
            raise ValueError(
                f"a rule may nest {MAX_DEPTH} operators; join a long list with xb.at_least"
            )
        written = f"{type(self).__name__} {detail!r}".encode()
        self.key: bytes = hashlib.sha256(b"".join([written, *(o.key for o in operands)])).digest()

    def evaluate(self, columns: Columns) -> Array:
        return Values(columns)[self]

    def compute(self, values: Values) -> Any:
        raise NotImplementedError

    def find_unknown(self, values: Values) -> Array | None:
        masks = [m for operand in self.operands if (m := values.unknown(operand)) is not None]
        return reduce(operator.or_, masks) if masks else None

    @property
    def bracketed(self) -> str:
        return f"({self.text})" if self.needs_brackets else self.text

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"`{self.text}` has no single truth value. Write & | ~ for and, or, not; "
            "(1 <= x) & (x <= 5) for a chained comparison; and x.isin([...]) for `in`"
        )

    def _not_a_condition(self, other: object = None) -> Any:
        raise TypeError(
            f"& | ^ ~ join conditions, but got `{self.text}` and {other!r}. "
            "Put each comparison in brackets: (age >= 18) & (debt < 500)"
        )

    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = _not_a_condition


class Variable(Expression):
    """A column. A discrete one numbers its values from 0 to `size` - 1.

    Attributes:
        missing: Whether generated rows leave it empty at times. Real rows always may.
        empty: How an empty cell is stored.
    """

    size: float
    empty: Any

    def __init__(self, name: str, *arguments: object, missing: bool = False) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"a variable's name must be non-empty text, not {name!r}")
        self.name, self.missing = str(name), bool(missing)  # NumPy's own do not turn into JSON.
        listed = ", ".join([*map(repr, (self.name, *arguments)), *["missing=True"] * self.missing])
        self.declaration = f"{type(self).__name__}({listed})"
        super().__init__(self.name, detail=self.name)
        self.variables = {self.name: self}

    def isna(self) -> Condition:
        """True where the cell is empty. Unlike a comparison, it is never unknown."""
        return IsEmpty(f"{self.name}.isna()", [self])

    def notna(self) -> Condition:
        return Symmetric(f"{self.name}.notna()", "~", [self.isna()], [0])

    def compute(self, values: Values) -> Array:
        return values.columns[self.name]

    def find_unknown(self, values: Values) -> Array | None:
        stored = values[self]
        if stored.dtype == bool or stored.dtype == np.int64:
            return None
        empty = self.is_empty(stored)
        return empty if empty.any() else None

    def is_empty(self, stored: Array) -> Array:
        return np.asarray(stored == self.empty)

    def at(self, positions: Array) -> Array:
        """The values with these numbers."""
        raise NotImplementedError

    def quantile(self, shares: Array) -> Array:
        return self.at(np.minimum(shares * self.size, self.size - 1).astype(np.int64))

    def draw(self, rows: int, rng: np.random.Generator) -> Array:
        if self.size == np.inf:
            drawn = self.quantile(rng.random(rows))
        else:
            drawn = self.at(rng.integers(int(self.size), size=rows))
        return (
            np.where(rng.random(rows) < EMPTY_SHARE, self.empty, drawn) if self.missing else drawn
        )

    def draw_other(self, stored: Array, rng: np.random.Generator) -> Array:
        """A uniform draw among the other values: for a Boolean, the inverse."""
        if self.size == np.inf:
            return self.quantile(rng.random(len(stored)))
        drawn = self.at(rng.integers(int(self.size) - 1, size=len(stored)))
        return np.where(drawn == stored, self.at(np.asarray(self.size - 1)), drawn)

    def show(self, stored: Array) -> Any:
        """Stored values as a model sees them, where no frame of the user's sets their type."""
        return stored

    def plain(self, stored: Any) -> Any:
        """One stored value as a Python one. An empty cell is None."""
        raise NotImplementedError

    def read(self, cells: Any) -> Array:
        """A user's column, which is a pandas Series, as stored values."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.declaration


def merge_variables(expressions: Iterable[Expression]) -> dict[str, Variable]:
    """The variables of several expressions, in order of first use."""
    merged: dict[str, Variable] = {}
    for expression in expressions:
        for name, variable in expression.variables.items():
            known = merged.setdefault(name, variable)
            if known is not variable and known.declaration != variable.declaration:
                raise ValueError(
                    f"two different variables are named {name!r}: {known!r} and {variable!r}"
                )
    return merged


def _arithmetic(symbol: str) -> tuple[Callable[[Any, Any], Quantity], ...]:
    """The operator, and its reflection."""

    def method(self: Quantity, other: Quantity | float) -> Quantity:
        return Arithmetic(symbol, self, self.operand(other))

    def reflected(self: Quantity, other: Quantity | float) -> Quantity:
        return Arithmetic(symbol, self.operand(other), self)

    return method, reflected


def _comparison(symbol: str) -> Callable[[Any, Any], Condition]:
    def method(self: Quantity, other: Quantity | float) -> Condition:
        return Comparison(symbol, self, self.operand(other))

    return method


class Quantity(Expression):
    """A number per row."""

    __add__, __radd__ = _arithmetic("+")
    __sub__, __rsub__ = _arithmetic("-")
    __mul__, __rmul__ = _arithmetic("*")
    __truediv__, __rtruediv__ = _arithmetic("/")
    __floordiv__, __rfloordiv__ = _arithmetic("//")
    __mod__, __rmod__ = _arithmetic("%")
    __pow__, __rpow__ = _arithmetic("**")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Quantity:
        return -1 * self

    def __abs__(self) -> Quantity:
        return Magnitude(f"abs({self.text})", [self])

    def isin(self, values: Iterable[Any]) -> Condition:
        listed = [self.constant(value) for value in values]
        listed.sort(key=lambda constant: constant.value)
        text = f"{self.bracketed}.isin([{', '.join(constant.text for constant in listed)}])"
        return Membership(text, self, [constant.value for constant in listed])

    def operand(self, value: object) -> Quantity:
        """What this is compared or combined with."""
        return value if isinstance(value, Quantity) else self.constant(value)

    def constant(self, value: object) -> Constant:
        return Constant(finite_number(f"a value combined with `{self.text}`", value))


class Constant(Quantity):
    def __init__(self, value: float, text: str | None = None) -> None:
        super().__init__(text or repr(value).removesuffix(".0"), detail=value)
        self.value = value

    def compute(self, values: Values) -> float:
        return self.value  # Beside a float32 column, a Python float is a float32, as in pandas.


class Arithmetic(Quantity):
    needs_brackets = True

    def __init__(self, symbol: str, left: Quantity, right: Quantity) -> None:
        super().__init__(f"{left.bracketed} {symbol} {right.bracketed}", [left, right], symbol)
        self.symbol, self.left, self.right = symbol, left, right

    def compute(self, values: Values) -> Array:
        left, right = values[self.left], values[self.right]
        # As floats, Booleans add up and integers do not wrap around.
        dtype = np.result_type(left, right, 0.0)
        with np.errstate(all="ignore"):
            return np.asarray(ARITHMETIC[self.symbol](left, right, dtype=dtype))


class Magnitude(Quantity):
    def compute(self, values: Values) -> Array:
        return np.asarray(np.abs(values[self.operands[0]]))


class Condition(Quantity):
    """True or false per row, or unknown for want of a cell. Join with `&`, `|`, `^` and `~`."""

    def _join(self, symbol: str, other: object, counts: Iterable[int]) -> Condition:
        if not isinstance(other, Condition):
            self._not_a_condition(other)
        assert isinstance(other, Condition)
        text = f"{self.bracketed} {symbol} {other.bracketed}"
        return Symmetric(text, symbol, [self, other], counts)

    def __and__(self, other: Condition) -> Condition:  # type: ignore[override]
        return self._join("&", other, [2])

    def __or__(self, other: Condition) -> Condition:  # type: ignore[override]
        return self._join("|", other, [1, 2])

    def __xor__(self, other: Condition) -> Condition:  # type: ignore[override]
        return self._join("^", other, [1])

    def __invert__(self) -> Condition:  # type: ignore[override]
        return Symmetric(f"~{self.bracketed}", "~", [self], [0])

    def find_unknown(self, values: Values) -> Array | None:
        truth = values[self]
        return None if truth.dtype == bool else truth == UNKNOWN

    def walk(self) -> Iterator[Condition]:
        """This condition, then each different one that it joins, outermost first."""
        waiting, seen = [self], set()
        while waiting:
            part = waiting.pop()
            if part.key not in seen:
                seen.add(part.key)
                yield part
                waiting += reversed(part.parts) if isinstance(part, Symmetric) else ()

    @cached_property
    def atoms(self) -> list[Condition]:
        return [part for part in self.walk() if not isinstance(part, Symmetric)]

    @property
    def cuts(self) -> tuple[float, ...] | None:
        """For an atom that only holds one variable against constants, those constants."""
        return None


class Atom(Condition):
    """A condition on its operands' values. It is unknown where one of them is."""

    def holds(self, values: Values) -> Array:
        raise NotImplementedError

    def compute(self, values: Values) -> Array:
        truth, unknown = self.holds(values), Expression.find_unknown(self, values)
        return truth if unknown is None else np.where(unknown, np.int8(UNKNOWN), truth)


class Comparison(Atom):
    needs_brackets = True

    def __init__(self, symbol: str, left: Quantity, right: Quantity) -> None:
        super().__init__(f"{left.text} {symbol} {right.text}", [left, right], symbol)
        self.symbol, self.left, self.right = symbol, left, right

    def holds(self, values: Values) -> Array:
        return np.asarray(COMPARISONS[self.symbol](values[self.left], values[self.right]))

    @property
    def cuts(self) -> tuple[float, ...] | None:
        # A constant on the left has been moved to the right by Python's reflection.
        direct = isinstance(self.left, Variable) and isinstance(self.right, Constant)
        return (self.right.value,) if direct else None  # type: ignore[attr-defined]


class Membership(Atom):
    """Whether a value is listed. A category's values are listed by their numbers."""

    def __init__(self, text: str, subject: Expression, listed: Iterable[float]) -> None:
        self.subject, self.listed = subject, tuple(sorted(set(listed)))
        super().__init__(text, [subject], self.listed)
        self.needs_brackets = not text.endswith(")")

    def holds(self, values: Values) -> Array:
        found = values[self.subject]
        if found.dtype.kind == "i" and len(self.listed) < 8:
            return among(found, self.listed)
        return np.isin(found, self.listed)

    @property
    def cuts(self) -> tuple[float, ...] | None:
        return self.listed if isinstance(self.subject, Variable) else None


class IsEmpty(Condition):
    def compute(self, values: Values) -> Array:
        [variable] = self.variables.values()
        return variable.is_empty(values[variable])

    @property
    def cuts(self) -> tuple[float, ...]:
        return ()


class Symmetric(Condition):
    """True when the number of true parts is one of `counts`. And, or and not are such, too."""

    def __init__(
        self, text: str, kind: str, parts: Sequence[Condition], counts: Iterable[int]
    ) -> None:
        self.kind, self.parts, self.counts = kind, tuple(parts), tuple(counts)
        super().__init__(text, parts, (kind, self.counts))
        self.needs_brackets = kind in ("&", "|", "^")

    def count(self, values: Values) -> Array:
        return count_true([values[part] == 1 for part in self.parts])

    def compute(self, values: Values) -> Array:
        return truth_of_count([values[part] for part in self.parts], self.counts)


def always(variable: Variable) -> Condition:
    """True of every row. A condition must read something."""
    return Symmetric("anything", "or", [variable.isna(), variable.notna()], [1, 2])


def truth_of_count(truths: Sequence[Array], counts: Sequence[int]) -> Array:
    """Whether the number of true ones is among `counts`; unknown if unknown ones could tip it."""
    if all(truth.dtype == bool for truth in truths):
        if len(varying := [truth for truth in truths if truth.ndim]) < len(truths):
            # NumPy is slow to join an array with a single value.
            given = sum(bool(truth) for truth in truths if not truth.ndim)
            truths, counts = varying, [n - given for n in counts if 0 <= n - given <= len(varying)]
        if len(counts) in (0, len(truths) + 1):
            return np.full(truths[0].shape if truths else (), bool(counts))
        if len(counts) == 1 and counts[0] in (0, len(truths)):
            return reduce(operator.and_, truths) if counts[0] else ~reduce(operator.or_, truths)
        if len(counts) == len(truths) and counts[0]:
            return reduce(operator.or_, truths)
        return among(count_true(truths), counts)
    fewest = count_true([truth == 1 for truth in truths]).astype(np.intp)
    beyond = count_true([truth != 0 for truth in truths]).astype(np.intp) + 1
    accepted_below = np.searchsorted(counts, np.arange(len(truths) + 2))
    accepted = accepted_below[beyond] - accepted_below[fewest]
    return np.where((accepted > 0) & (accepted < beyond - fewest), np.int8(UNKNOWN), accepted > 0)


def count_true(truths: Sequence[Array]) -> Array:
    total = np.zeros((), np.min_scalar_type(len(truths)))
    for truth in truths:
        total = total + np.asarray(truth).view(np.uint8)
    return total


def among(numbers: Array, wanted: Iterable[float]) -> Array:
    """`np.isin` for a few integers, many times faster."""
    found = np.zeros(np.shape(numbers), bool)
    for number in wanted:
        found |= numbers == number
    return found
