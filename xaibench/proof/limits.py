"""The two ways in which a proof stops short: time, and what exact reasoning covers."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic as now
from typing import cast


class Undecided(Exception):
    """Its message is the reason that an unknown verdict gives."""


class OutOfTime(Undecided):
    def __init__(self) -> None:
        super().__init__("the time ran out: raise seconds=")


class Clock:
    """A deadline. One that is part of another stops when that one does."""

    def __init__(self, seconds: float, whole: Clock | None = None) -> None:
        self._end, self._whole = now() + seconds, whole

    @property
    def left(self) -> float:
        return max(0.0, self._end - now())

    def part(self, share: float) -> Clock:
        return Clock(share * self.left, self)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """For compiling, which is done once on a machine and must not decide a verdict."""
        started, clock = now(), cast("Clock | None", self)
        yield
        while clock is not None:
            clock._end += now() - started
            clock = clock._whole

    def check(self) -> None:
        if not self.left:
            raise OutOfTime
