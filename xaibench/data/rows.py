"""Rows of a problem: picks from a base of real or generated rows, with some values changed."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from xaibench.checks import whole_number
from xaibench.data.frames import MAX_GROUPS, Grouping, UserFrame
from xaibench.logic.expressions import Array, Variable
from xaibench.logic.policy import Policy
from xaibench.logic.variables import Date, Integer, Number

MAX_CELLS = 500_000_000
FEW_NUMBERS = 12
CHUNK_ROWS = 2**18
ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)


class Base:
    """Stored values of every declared variable, and the user's frame if they came from one."""

    def __init__(
        self, policy: Policy, columns: Mapping[str, Array], frame: UserFrame | None = None
    ) -> None:
        self.policy, self.columns, self.frame = policy, columns, frame
        self.size = len(next(iter(columns.values())))

    @property
    def rows(self) -> Rows:
        return Rows(self, None, {})

    @cached_property
    def truths(self) -> dict[str, Array]:
        if self.size <= CHUNK_ROWS:
            return self.policy.truths(self.columns)
        chunks = [  # So that a long rule's intermediate values stay small.
            self.policy.truths({n: c[start : start + CHUNK_ROWS] for n, c in self.columns.items()})
            for start in range(0, self.size, CHUNK_ROWS)
        ]
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    @cached_property
    def constant_truths(self) -> dict[str, Array]:
        """Picking rows from these costs nothing."""
        return {n: np.asarray(t[0]) for n, t in self.truths.items() if (t == t[0]).all()}

    @cached_property
    def undeclared(self) -> list[Any]:
        return (
            [c for c in self.frame.columns if c not in self.columns]
            if self.frame is not None
            else []
        )

    @cached_property
    def hashes(self) -> Array:
        total = np.zeros(self.size, np.uint64)
        if self.frame and self.undeclared:
            total += _mixed(self.frame.row_ids(self.undeclared).view(np.uint64))
        for name, variable in self.policy.variables.items():
            total += _hashed(variable, self.columns[name])
            if self.frame and len(empty := np.flatnonzero(variable.is_empty(self.columns[name]))):
                spellings = self.frame.empty_spellings(name, empty)
                others = (spellings - spellings[0]).astype(np.uint64)
                total[empty] += _mixed(others * _salt(variable))
        return total

    @cached_property
    def groupings(self) -> dict[Any, Grouping]:
        """The columns that sort these rows into two or more groups, and not too many."""
        found = {n: _grouping(v, self.columns[n]) for n, v in self.policy.variables.items()}
        if self.frame:
            found |= {name: self.frame.grouping(name) for name in self.undeclared}
        return {n: g for n, g in found.items() if g and (g.codes != g.codes[0]).any()}

    def holds_whole_numbers(self, name: str) -> bool:
        return bool(self.fitted(name, np.array([0.5]))[0] != 0.5)

    def decimal_type(self, name: str) -> Any:
        return None if self.frame is None else self.frame.decimal_type(name)

    def fitted(self, name: str, values: Array) -> Array:
        """The nearest values that this column can hold, so that rules see what a model will."""
        variable = self.policy.variables[name]
        if not isinstance(variable, Number):
            return values
        real_column = self.frame is not None and not isinstance(variable, Date)
        dtype: Any = self.frame.number_type(name) if self.frame and real_column else np.dtype(float)
        if values.dtype.kind == "f" and (isinstance(variable, Integer) or dtype.kind != "f"):
            values = np.rint(values)
        if decimal := self.decimal_type(name):
            largest = 10.0 ** (decimal.precision - decimal.scale) - 10.0**-decimal.scale
            return values.clip(-largest, largest).round(decimal.scale)
        if dtype.kind == "f":
            return values if dtype == np.float64 else values.astype(dtype)
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return values.clip(low, min(high, 2**62))


class Rows:
    """Index it by a variable's name for that variable's stored values.

    Attributes:
        changed: Values that replace the base's, one for each of these rows.
    """

    def __init__(self, base: Base, origin: Array | None, changed: Mapping[str, Array]) -> None:
        self.base, self.policy, self.changed, self._origin = base, base.policy, changed, origin

    def __len__(self) -> int:
        return self.base.size if self._origin is None else len(self._origin)

    def __getitem__(self, name: str) -> Array:
        return self.changed[name] if name in self.changed else self._pick(self.base.columns[name])

    @property
    def origin(self) -> Array:
        """Each row's position in the base."""
        return np.arange(len(self), dtype=np.int32) if self._origin is None else self._origin

    def take(self, picked: Array) -> Rows:
        """By position, or by a mask."""
        picked = np.flatnonzero(picked) if picked.dtype == bool else picked
        origin = picked.astype(np.int32) if self._origin is None else self._origin[picked]
        return Rows(self.base, origin, {name: v[picked] for name, v in self.changed.items()})

    def head(self, count: int) -> Rows:
        return self if len(self) <= count else self.take(np.arange(count))

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        """Exactly `count` rows in random order. None repeats before all have come."""
        return self.take(np.resize(rng.choice(len(self), min(count, len(self)), False), count))

    def with_values(self, values: Mapping[str, Array]) -> Rows:
        fitted = {name: self.base.fitted(name, each) for name, each in values.items()}
        return Rows(self.base, self._origin, {**self.changed, **fitted})

    def unchanged(self) -> Rows:
        return Rows(self.base, self._origin, {})

    def truths(self) -> dict[str, Array]:
        """A truth that is the same on every row may come as a single value."""
        if self._origin is None and not self.changed:
            return self.base.truths
        found = self.policy.truths(self, self.policy.readers(self.changed))
        if len(found) == len(self.policy.conditions):
            return found
        found = self.base.constant_truths | found
        return {n: found[n] if n in found else self._pick(t) for n, t in self.base.truths.items()}

    @cached_property
    def outcomes(self) -> Array:
        """The rules' outcome for each row."""
        return np.broadcast_to(self.policy.outcomes(self), len(self))

    def hashes(self) -> Array:
        """64 bits per row, equal where a model would see equal rows."""
        total = self._pick(self.base.hashes)
        for name, values in self.changed.items():
            variable, before = self.policy.variables[name], self._pick(self.base.columns[name])
            total = total + _hashed(variable, values) - _hashed(variable, before)
        return total

    def grouping(self, name: Any) -> Grouping | None:
        """`name` is one of the base's groupings."""
        if name in self.changed:
            return _grouping(self.policy.variables[name], self.changed[name])
        codes, labels = self.base.groupings[name]
        return Grouping(self._pick(codes), labels)

    def frame(self) -> Any:
        """The rows as a model sees them. It is a copy, so a model may write to it."""
        variables = self.policy.variables
        if self.base.frame is None:
            return pd.DataFrame({name: v.show(self[name]) for name, v in variables.items()})
        return self.base.frame.take(self.origin, {variables[n]: v for n, v in self.changed.items()})

    def _pick(self, values: Array) -> Array:
        return values if self._origin is None else values.take(self._origin)


def generated(policy: Policy, columns: Mapping[str, Array], rng: np.random.Generator) -> Rows:
    """Draws of the rules' variables, with the irrelevant ones added."""
    count = len(next(iter(columns.values())))
    return Base(policy, {**columns, **{v.name: v.draw(count, rng) for v in policy.irrelevant}}).rows


def concatenate(parts: Iterable[Rows]) -> Rows:
    """Rows on different bases can be joined only if they are generated ones."""
    first, *others = parts = list(parts)
    if not others:
        return first
    shared = all(part.base is first.base for part in others)
    names = dict.fromkeys(n for p in parts for n in p.changed) if shared else first.policy.variables
    columns = {name: np.concatenate([part[name] for part in parts]) for name in names}
    if shared:
        return Rows(first.base, np.concatenate([part.origin for part in parts]), columns)
    return Base(first.policy, columns).rows


def checked_rows(name: str, rows: object, policy: Policy, minimum: int) -> int:
    count = whole_number(name, rows)
    if count < minimum:
        raise ValueError(
            f"{name}={count} is too few for {len(policy.conditions)} condition(s): "
            f"ask for at least {minimum}"
        )
    if count * len(policy.variables) > MAX_CELLS:
        raise ValueError(
            f"{name}={count:,} with {len(policy.variables)} columns is past the limit of "
            f"{MAX_CELLS:,} cells in one set"
        )
    return count


def _grouping(variable: Variable, stored: Array) -> Grouping | None:
    """A wide number makes two groups: empty, and not."""
    empty = variable.is_empty(stored)
    if variable.size > (FEW_NUMBERS if isinstance(variable, Number) else MAX_GROUPS):
        return Grouping((~empty).view(np.int8), [None, "any value"]) if empty.any() else None
    positions = np.where(empty, -1, stored - getattr(variable, "low", 0))
    labels = map(variable.plain, variable.at(np.arange(variable.size)))
    codes = np.where(
        ~empty & ((positions < 0) | (positions >= variable.size)), variable.size, positions
    )
    return Grouping(codes.astype(np.int16) + 1, [None, *labels, "out of range"])


def _hashed(variable: Variable, stored: Array) -> Array:
    """A row's hash is the sum of its cells', so that changing a cell needs no other."""
    salt = _salt(variable)
    if not isinstance(variable, Number):
        return np.asarray(np.multiply(stored, salt, dtype=np.uint64, casting="unsafe"))
    # Adding zero turns -0.0 into 0.0.
    return _mixed(np.add(stored, 0.0, dtype=np.float64).view(np.uint64) ^ salt)


def _salt(variable: Variable) -> Array:
    return _mixed(np.array([crc32(variable.name.encode()) + 1], np.uint64)) | np.uint64(1)


def _mixed(bits: Array) -> Array:
    for shift in (32, 29):
        bits = bits ^ (bits >> np.uint64(shift))
        bits *= ODD_NUMBER
    return np.asarray(bits ^ (bits >> np.uint64(32)))
