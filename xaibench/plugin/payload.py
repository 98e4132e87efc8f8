"""What a test's call report carries to the controller."""

import msgspec

from xaibench.reports.records import Record


class Payload(msgspec.Struct):
    """`keys` holds each record's key in the baseline of `test_file`, a path from the root folder."""

    test_file: str = ""
    records: list[Record] = []
    keys: list[str] = []
