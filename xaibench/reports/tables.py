"""A table, its four spellings, and users' text made safe for them."""

import csv
import io
import re
from dataclasses import dataclass

from xaibench.text import plain_table

LONGEST_NAME = 120


@dataclass(frozen=True)
class Table:
    """The first row is the header. Columns after the first `text_columns` hold numbers."""

    slug: str
    title: str
    rows: list[list[str]]
    text_columns: int = 1
    note: str = ""

    def text(self) -> str:
        body = plain_table(self.rows, "simple", self.text_columns)
        return "\n".join(filter(None, [self.title, body, self.note]))

    def markdown(self) -> str:
        rows = [[escape_markdown(cell) for cell in row] for row in self.rows]
        body = plain_table(rows, "pipe", self.text_columns)
        parts = [
            self.title and f"**{escape_markdown(self.title)}**",
            body,
            escape_markdown(self.note),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def csv(self) -> str:
        """Only a suite's tables are saved so, and they hold no user's text."""
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(self.rows)
        return buffer.getvalue()

    def latex(self) -> str:
        caption = f"{self.title}. {self.note}".strip().replace("%", r"\%")
        body = plain_table(self.rows, "latex_booktabs", self.text_columns)
        return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{body}\n\\end{{table}}\n"


def printable(text: str) -> str:
    """Control characters, spelled out: a terminal would obey them, and XML forbids them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", lambda m: ascii(m[0])[1:-1], text)


def shortened(text: str, length: int = LONGEST_NAME) -> str:
    return printable(text if len(text) <= length else text[: length - 3] + "...")


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&#@!])", r"\\\1", " ".join(text.split()))
