"""One benchmark case: a problem, a model, and how the training rows are made."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import xaibench as xb

if TYPE_CHECKING:
    from xaibench.rules.expressions import Condition
    from xaibench.rules.problem import Problem

KINDS = {"parity": "Parity", "m_of_n": "M-of-N", "exact": "Exact"}
CUSTOM = "custom"
REPAIR = "repair"


class Term(NamedTuple):
    """A symmetric function of n Booleans."""

    kind: str
    n: int
    m: int = 0

    def __str__(self) -> str:
        if self.kind == "parity":
            return f"parity{self.n}"
        return f"{'exact' if self.kind == 'exact' else 'atleast'}{self.m}of{self.n}"

    def over(self, parts: list[Condition]) -> Condition:
        if self.kind == "parity":
            return xb.parity(parts)
        return (xb.exactly if self.kind == "exact" else xb.at_least)(self.m, parts)


@dataclass(frozen=True, slots=True)
class Case:
    """Either `terms` or `study`, the name of a catalog problem, says what is learned.

    `recipe` is one for negatives, or "repair". `noise` is in percent.
    """

    model: str
    terms: tuple[Term, ...] = ()
    study: str = ""
    recipe: str = "at-least-one"
    noise: int | None = None
    rows: int = 150_000

    @property
    def id(self) -> str:
        parts = [self.model, self.study, *map(str, self.terms)]
        parts.append("" if self.recipe == "at-least-one" else self.recipe)
        parts.append("" if self.noise is None else f"noise{self.noise}")
        parts.append("" if self.rows == 150_000 else f"rows{self.rows}")
        return "-".join(filter(None, parts))

    @property
    def family(self) -> tuple[str, ...]:
        return tuple(term.kind for term in self.terms)

    def problem(self) -> Problem:
        if self.study:
            return {"welfare": xb.catalog.welfare, "tort": xb.catalog.tort}[self.study]()
        conditions = {t.kind: t.over([*xb.booleans(t.kind[0], t.n)]) for t in self.terms}
        return xb.Problem(conditions, name="-".join(map(str, self.terms)))
