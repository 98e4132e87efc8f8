"""`xaibench report`: reports from result files."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="xaibench")
    report = parser.add_subparsers(dest="command", required=True).add_parser(
        "report",
        help="merge result files, and print or write their reports",
        epilog="Exit status: 0 for a green run, 1 for a failed or incomplete one, 2 for bad input.",
    )
    report.add_argument("results", nargs="+", type=Path, help="result files, or their folders")
    report.add_argument("--out", type=Path, metavar="DIR", help="write the reports here")
    report.add_argument("--compact", type=Path, metavar="FILE.xz", help="save a small copy")
    given = parser.parse_args(arguments)
    if given.compact and given.compact.suffix != ".xz":
        report.error("the name after --compact must end in .xz")

    from xaibench.reports import journal, markdown, overview, terminal
    from xaibench.reports.merging import merge
    from xaibench.reports.records import ResultsError

    try:
        run = merge([path / journal.RESULTS if path.is_dir() else path for path in given.results])
        if given.out:
            from xaibench.reports.folder import write_reports

            write_reports(run, given.out)
        if given.compact:
            from xaibench.reports.compact import write_compact

            if run.warnings:
                raise ResultsError(f"an incomplete run cannot be compacted: {run.warnings[0]}")
            write_compact(run, given.compact)
        markdown.append_to_step_summary(run)
    except (ResultsError, OSError) as error:
        print(f"xaibench: {error}", file=sys.stderr)
        return 2
    print(terminal.summary(run))
    return 0 if overview.is_green(run) else 1
