"""What a test's call report carries to the controller."""

import msgspec

from xaibench.reports.records import Record


class Payload(msgspec.Struct):
    """`keys` has each record's key in the baseline of `test_file`, a path from pytest's root."""

    test_file: str = ""
    records: list[Record] = []
    keys: list[str] = []
