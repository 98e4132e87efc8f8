"""What a repair gives back: the model, its rows, and two ledgers."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from xaibench.evaluation.result import Result
from xaibench.evaluation.verdicts import PROVED
from xaibench.proof.prove import Proof
from xaibench.repairs.skill import Skill
from xaibench.rules import EDGES
from xaibench.text import percent, plain_table

NOTICEABLE, HARMFUL = 0.01, 0.05


@dataclass(frozen=True, kw_only=True)
class Repair:
    """The first ledger is `before` and `after`; the second, `skill_before` and `skill_after`.

    Attributes:
        relabelled: The user's rows whose label the rules overruled, by their index.
        cures: What was done for each monotonicity and invariance rule, or why nothing was.
        guard: The alternative: the unrepaired model inside an `xb.Guard`. `guarded` is its Result.
        overlap: Per test set, the share of its rows that are also training rows.
    """

    X: Any
    y: pd.Series[Any]
    model: Any
    before: Result
    after: Result
    skill_before: Skill | None
    skill_after: Skill | None
    relabelled: pd.DataFrame
    proof: Proof | None
    cures: dict[str, str]
    guard: Any
    guarded: Result
    overlap: dict[str, float]

    @property
    def helped(self) -> bool:
        """The worst set gained a point, or nine tenths of what it lacked, and at no cost."""
        before, after = self._worst
        return after - before > min(NOTICEABLE, 0.9 * (1 - before)) and not self.costs

    @property
    def costs(self) -> list[str]:
        """What got worse, in either ledger."""
        found = []
        for rule in self.before.specific:
            old, new = (_lowest(result, rule=rule) for result in (self.before, self.after))
            if new < old - HARMFUL:
                found.append(f"{rule} fell from {percent(old)}% to {percent(new)}%")
        if self.skill_before and self.skill_after:
            losses = self.skill_after.losses_since(self.skill_before)
            found += [f"it cost skill on real labels: {', '.join(losses)}"] * bool(losses)
        return found

    @property
    def verdict(self) -> str:
        before, after = map(percent, self._worst)
        skill = ", and skill on real labels held" if self.skill_after else ""
        return (
            f"Repair {'helped' if self.helped else 'did not help'}: the worst test set went from "
            f"{before}% to {after}%{', but ' + '; '.join(self.costs) if self.costs else skill}."
        )

    def __repr__(self) -> str:
        notes = [f"{rule}: {note}" for rule, note in self.cures.items()]
        if counts := self.relabelled["rule"].value_counts().to_dict():
            by_rule = "; ".join(f"{count:,} by {rule}" for rule, count in counts.items())
            notes.append(f"{len(self.relabelled):,} training rows were relabelled: {by_rule}")
        if self.proof:
            unproved = [name for name, rule in self.proof.rules.items() if rule.status != PROVED]
            notes.append(
                f"The proof's verdict: {self.proof.status}"
                + f", for {', '.join(unproved)}" * bool(unproved)
            )
        alternative = (
            "The alternative is xb.Guard around the unrepaired model: its worst test set is at "
            f"{percent(_lowest(self.guarded))}%."
        )
        parts = [self._rules_table(), self._skill_table(), "\n".join(notes)]
        return "\n\n".join(filter(None, [*parts, f"{self.verdict}\n{alternative}"]))

    @property
    def _worst(self) -> tuple[float, float]:
        """Edges count only where nothing else was wrong."""
        edges = _lowest(self.before) == 1
        return _lowest(self.before, edges=edges), _lowest(self.after, edges=edges)

    def _rules_table(self) -> str:
        results = [result.places for result in (self.before, self.after, self.guarded)]
        rows = [["test set", "followed % before", "after", "with Guard", "% also trained on"]]
        for place in self.before.places:
            followed = [percent(places[place].followed) for places in results]
            rows.append([str(place), *followed, percent(self.overlap.get(str(place)))])
        return plain_table(rows)

    def _skill_table(self) -> str:
        if not (self.skill_before and self.skill_after):
            return ""
        both = self.skill_before, self.skill_after
        return plain_table(
            [
                [f"{self.skill_after.rows:,} held-out real labels", "before", "after"],
                ["AUC", *("-" if each.auc is None else f"{each.auc:.3f}" for each in both)],
                ["accuracy %", *(percent(each.accuracy) for each in both)],
                ["acceptance rate %", *(percent(each.acceptance_rate) for each in both)],
            ]
        )


def _lowest(result: Result, *, rule: str | None = None, edges: bool = False) -> float:
    scores = result.places if rule is None else result.scores_of(rule)
    shares = [s.followed for place, s in scores.items() if edges or place.test_set != EDGES]
    return min((share for share in shares if share is not None), default=1.0)
