"""One benchmark case: a problem, a model, and how the training rows are made."""

from dataclasses import dataclass
from typing import NamedTuple

from xaibench import catalog
from xaibench.logic.expressions import Condition
from xaibench.logic.functions import at_least, exactly, parity
from xaibench.logic.variables import booleans
from xaibench.rules.problem import Problem

KINDS = {"parity": "Parity", "m_of_n": "M-of-N", "exact": "Exact"}
CUSTOM = "custom"
REPAIR = "repair"
WRONG_LABELS = "as published"  # Their key in `Result.extra`.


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
            return parity(parts)
        return (exactly if self.kind == "exact" else at_least)(self.m, parts)


@dataclass(frozen=True, slots=True)
class Case:
    """Either `terms` or `study`, the name of a catalog problem, says what is learned.

    `recipe` is one for negatives, or "repair". `noise` is in percent. An `exhaustive` specific set
    holds each assignment once, as the paper's do.
    """

    model: str
    terms: tuple[Term, ...] = ()
    study: str = ""
    recipe: str = "at-least-one"
    noise: int | None = None
    rows: int = 150_000
    exhaustive: bool = True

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
            return {"welfare": catalog.welfare, "tort": catalog.tort}[self.study]()
        conditions = {t.kind: t.over([*booleans(t.kind[0], t.n)]) for t in self.terms}
        return Problem(conditions, name="-".join(map(str, self.terms)))
