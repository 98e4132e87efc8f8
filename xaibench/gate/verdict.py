"""Whether a Result passes, given its baseline entry and the test's own requirements."""

from dataclasses import dataclass, field

from xaibench.gate.entries import Entry, readings
from xaibench.evaluation.requirements import Requirements
from xaibench.evaluation.result import Result


@dataclass
class Verdict:
    failures: list[str] = field(default_factory=list)
    failed_sets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    needs_recording: bool = False

    def fail(self, test_set: str, text: str) -> None:
        self.failures.append(text)
        if test_set not in self.failed_sets:
            self.failed_sets.append(test_set)


def judge(
    result: Result, entry: Entry | None, requirements: Requirements, *, two_sided: bool = False
) -> Verdict:
    """With `two_sided`, a score above its band fails too: in a replication, it means a leak."""
    verdict = Verdict()
    for test_set, text in requirements.breaches(result):
        verdict.fail(test_set, text)
    if entry is None:
        if unchecked := requirements.unchecked(result):
            verdict.failures.append(f"no baseline and no requirement covers {', '.join(unchecked)}")
            verdict.needs_recording = True
    elif not entry.fits(result):
        verdict.failures.append(
            "the baseline is stale: the problem's variables, rules or test sets have changed"
        )
        verdict.needs_recording = True
    else:
        for reading in readings(result, entry):
            if reading.outside and (two_sided or reading.change < 0):
                verdict.fail(reading.test_set, str(reading))
            elif reading.outside:
                verdict.notes.append(f"improved: {reading}")
    return verdict
