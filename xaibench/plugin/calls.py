"""The fixture's calls in one run of one test: their names, records and failures.

Subtests, threads and `try` all stand between a call and pytest, so the calls keep their own list.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from xaibench.plugin.survey import address

if TYPE_CHECKING:
    from xaibench.reports.results import Record

CALLS = pytest.StashKey["Calls"]()


class Calls:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        """By what a call adds to its test's name: "", "#2" or "#label"."""
        self._lock = threading.Lock()
        self._labels: set[str] = set()
        self._numbered = self._running = 0
        self._failures: list[BaseException] = []

    @contextmanager
    def call(self, label: str | None) -> Iterator[str]:
        """Gives the call its suffix, and remembers whatever ends it."""
        __tracebackhide__ = True
        try:
            with self._lock:
                self._running += 1
                self._numbered += label is None
                name = str(self._numbered) if label is None else label
                if name in self._labels:
                    raise ValueError(f"two calls in this test have the label {name!r}")
                self._labels.add(name)
            yield "" if name == "1" else f"#{name}"
        except (Exception, pytest.fail.Exception) as failure:
            self._failures.append(failure)
            raise
        finally:
            with self._lock:
                self._running -= 1

    def forget_failures(self) -> None:
        """pytest has seen the test fail, so those so far need not be raised again."""
        self._failures.clear()

    def raise_swallowed(self, last_chance: bool) -> None:
        __tracebackhide__ = True
        if self._failures:
            raise self._failures[0]
        if last_chance and self._running:
            pytest.fail("the test ended while a thread was still in `rationale`", pytrace=False)

    def payload(self, item: pytest.Item) -> str:
        """What the controller needs, as `recorder.Payload` reads it."""
        import msgspec

        params: dict[str, Any] = getattr(getattr(item, "callspec", None), "params", {})
        fields = {
            "address": address(item),
            "params": {name: _spelled(value) for name, value in params.items()},
            "records": self.records,
        }
        return msgspec.json.encode(fields).decode()


def _spelled(value: object) -> object:
    return value if type(value) in (bool, int, float, str) else str(value)[:200]
