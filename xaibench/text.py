"""How figures and tables are spelled, in every message and report."""

from tabulate import tabulate


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f}"


def plain_table(rows: list[list[str]], style: str = "simple", text_columns: int = 1) -> str:
    """The first row is the header. Columns after the text ones are aligned right."""
    align = ["left" if i < text_columns else "right" for i in range(len(rows[0]))]
    return tabulate(rows[1:], rows[0], style, disable_numparse=True, colalign=align)
