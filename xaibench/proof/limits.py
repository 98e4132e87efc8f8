"""The two ways in which a proof stops short: time, and what exact reasoning covers."""

from __future__ import annotations

import time


class Undecided(Exception):
    """Its message is the reason that an unknown verdict gives."""


class OutOfTime(Undecided):
    def __init__(self) -> None:
        super().__init__("the time ran out: raise seconds=")


class Clock:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def part(self, share: float) -> Clock:
        return Clock(share * self.left)

    def check(self) -> None:
        if not self.left:
            raise OutOfTime
