"""The expression tree that operators build: quantities, and the conditions over them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from xaibench.rules.checks import finite_number

if TYPE_CHECKING:
    from xaibench.rules.variables import Variable

Array = NDArray[Any]
Columns = dict[str, Array]
"""Rows, as one array per variable. A category is held as its position in the declared list."""

MAX_DEPTH = 200
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod}
ARITHMETIC |= {"//": np.floor_divide, "**": np.power}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS |= {"==": operator.eq, "!=": operator.ne}


class Expression:
    """Something computed from variables, for many rows at once."""

    __array_ufunc__ = None  # A NumPy scalar on the left then defers to our operators.
    needs_brackets = False

    def __init__(self, text: str, operands: Sequence[Expression] = ()) -> None:
        self.text = text
        self.operands = tuple(operands)
        self.variables: dict[str, Variable] = merge_variables(operands)
        self.depth: int = 1 + max((operand.depth for operand in operands), default=0)
        if self.depth > MAX_DEPTH:
            raise ValueError(
                f"a rule may nest {MAX_DEPTH} operators; join a long list with xb.at_least"
            )

    def evaluate(self, columns: Columns) -> Array:
        raise NotImplementedError

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for expressions that were written alike. `==` itself builds a condition."""
        return (self.text, *(operand.key for operand in self.operands))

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


def merge_variables(expressions: Iterable[Expression]) -> dict[str, Variable]:
    """The variables of several expressions, in order of first use."""
    merged: dict[str, Variable] = {}
    for expression in expressions:
        for name, variable in expression.variables.items():
            known = merged.setdefault(name, variable)
            if known is not variable and repr(known) != repr(variable):
                raise ValueError(
                    f"two different variables are named {name!r}: {known!r} and {variable!r}"
                )
    return merged


def _arithmetic(symbol: str, *, reflected: bool = False) -> Callable[[Any, Any], Quantity]:
    def method(self: Quantity, other: Quantity | float) -> Quantity:
        pair = (self, _as_quantity(other, beside=self))
        return Arithmetic(symbol, *(pair[::-1] if reflected else pair))

    return method


def _comparison(symbol: str) -> Callable[[Any, Any], Condition]:
    def method(self: Quantity, other: Quantity | float) -> Condition:
        return Comparison(symbol, self, _as_quantity(other, beside=self))

    return method


def _as_quantity(value: object, beside: Expression) -> Quantity:
    if isinstance(value, Quantity):
        return value
    return Constant(finite_number(f"a value combined with `{beside.text}`", value))


class Quantity(Expression):
    """A number per row."""

    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", reflected=True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", reflected=True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("/"), _arithmetic("/", reflected=True)
    __floordiv__, __mod__, __pow__ = _arithmetic("//"), _arithmetic("%"), _arithmetic("**")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Quantity:
        return -1 * self

    def __abs__(self) -> Quantity:
        return Magnitude(f"abs({self.text})", [self])

    def isin(self, values: Iterable[float]) -> Condition:
        listed = sorted(finite_number(f"a value of `{self.text}`", value) for value in values)
        text = f"{self.bracketed}.isin([{', '.join(Constant(value).text for value in listed)}])"
        return Test(text, [self], lambda numbers: np.isin(numbers, listed))


class Constant(Quantity):
    def __init__(self, value: float) -> None:
        super().__init__(repr(value).removesuffix(".0"))
        self.value = value

    def evaluate(self, columns: Columns) -> Array:
        return np.asarray(self.value)


class Arithmetic(Quantity):
    needs_brackets = True

    def __init__(self, symbol: str, left: Quantity, right: Quantity) -> None:
        super().__init__(f"{left.bracketed} {symbol} {right.bracketed}", [left, right])
        self.symbol, self.left, self.right = symbol, left, right

    def evaluate(self, columns: Columns) -> Array:
        left, right = self.left.evaluate(columns), self.right.evaluate(columns)
        # In float64, Booleans add up and integers do not wrap around.
        with np.errstate(all="ignore"):
            return np.asarray(ARITHMETIC[self.symbol](left, right, dtype=np.float64))


class Magnitude(Quantity):
    def evaluate(self, columns: Columns) -> Array:
        return np.asarray(np.abs(self.operands[0].evaluate(columns)))


class Condition(Quantity):
    """True or false per row. Join conditions with `&`, `|`, `^` and `~`."""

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

    def walk(self) -> Iterator[Condition]:
        """This condition, then every condition that it joins, outermost first."""
        yield self

    def evaluate_with(self, columns: Columns, given: Mapping[Condition, Array]) -> Array:
        """Evaluate, taking the truth of some parts (found by identity) as given."""
        return given[self] if self in given else self.evaluate(columns)


class Comparison(Condition):
    needs_brackets = True

    def __init__(self, symbol: str, left: Quantity, right: Quantity) -> None:
        super().__init__(f"{left.text} {symbol} {right.text}", [left, right])
        self.symbol, self.left, self.right = symbol, left, right

    def evaluate(self, columns: Columns) -> Array:
        compare = COMPARISONS[self.symbol]
        return np.asarray(compare(self.left.evaluate(columns), self.right.evaluate(columns)))


class Test(Condition):
    """A condition that a function of its operands' values decides."""

    def __init__(
        self, text: str, operands: Sequence[Expression], function: Callable[..., Array]
    ) -> None:
        super().__init__(text, operands)
        self.function = function
        self.needs_brackets = not text.endswith(")")

    def evaluate(self, columns: Columns) -> Array:
        return self.function(*(operand.evaluate(columns) for operand in self.operands))


class Symmetric(Condition):
    """True when the number of true parts is one of `counts`. And, or and not are such, too."""

    def __init__(
        self, text: str, kind: str, parts: Sequence[Condition], counts: Iterable[int]
    ) -> None:
        super().__init__(text, parts)
        self.kind, self.parts, self.counts = kind, tuple(parts), tuple(counts)
        self.needs_brackets = kind in ("&", "|", "^")

    def count(self, columns: Columns, given: Mapping[Condition, Array]) -> Array:
        return count_true([part.evaluate_with(columns, given) for part in self.parts])

    def evaluate(self, columns: Columns) -> Array:
        return self.evaluate_with(columns, {})

    def evaluate_with(self, columns: Columns, given: Mapping[Condition, Array]) -> Array:
        if self in given:
            return given[self]
        return among(self.count(columns, given), self.counts)

    def walk(self) -> Iterator[Condition]:
        yield self
        for part in self.parts:
            yield from part.walk()


def count_true(truths: Sequence[Array]) -> Array:
    total = np.zeros((), np.min_scalar_type(len(truths)))
    for truth in truths:
        total = total + truth.view(np.uint8)
    return total


def among(numbers: Array, wanted: Iterable[int]) -> Array:
    """`np.isin` for a few small integers, many times faster."""
    found = np.zeros(np.shape(numbers), bool)
    for number in wanted:
        found |= numbers == number
    return found
