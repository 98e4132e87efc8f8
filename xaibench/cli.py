"""`xaibench report`: reports from result files."""

import argparse
import io
import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from xaibench.reports import overview, results, summaries
from xaibench.reports.folder import ReportFolder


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

    try:
        with closing(ReportFolder(given.out)) if given.out else nullcontext() as folder:
            run = results.merge([p / results.RESULTS if p.is_dir() else p for p in given.results])
            if folder:
                folder.write(run)
        if given.compact:
            detailed = {record.id for record in overview.by_concern(run)[: overview.DETAILED]}
            results.write_compact(run, given.compact, detailed)
    except (results.ResultsError, OSError) as error:
        print(f"xaibench: {error}", file=sys.stderr)
        return 2
    for message in summaries.append_to_step_summary(run):
        print(message, file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows console lacks most letters.
    print(summaries.terminal(run))
    return 0 if overview.is_green(run) else 1
