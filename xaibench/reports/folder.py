"""A report folder. It belongs to one run at a time, and describes only that one."""

import re
from pathlib import Path

from filelock import FileLock, Timeout

from xaibench.reports import suites, summaries
from xaibench.reports.results import ResultsError, Run

SUMMARY, PAGE = "summary.md", "report.html"
LOCK, WRITTEN = ".xaibench.lock", ".xaibench.files"
UNFINISHED = "## xaibench FAILED: the latest run could not start, or has not finished\n"


class ReportFolder:
    """Creating one locks the folder and removes the earlier reports, in case the run dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / LOCK, timeout=0)
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self._clear()
        except Timeout:
            raise ResultsError(
                f"another run is using the report folder {path}. Give each run its own"
            ) from None
        except OSError as error:
            raise ResultsError(
                f"cannot write to the report folder {path}: {error.strerror}"
            ) from None

    def _clear(self) -> None:
        # The folder may hold the user's own tables and figures too, so only listed ones go.
        listing = self.path / WRITTEN
        for name in listing.read_text("utf-8").splitlines() if listing.exists() else ():
            if re.fullmatch(r"(tables|figures)/[\w-]+\.\w+", name):
                (self.path / name).unlink(missing_ok=True)
        for name in (WRITTEN, PAGE):
            (self.path / name).unlink(missing_ok=True)
        (self.path / SUMMARY).write_text(UNFINISHED, "utf-8")

    def write(self, run: Run) -> None:
        from xaibench.reports.drawing import house_style, render  # matplotlib loads slowly.
        from xaibench.reports.page import page

        tables = suites.tables(run, every=True)
        files: dict[str, bytes] = {}
        figures: dict[str, bytes] = {}
        for table in tables:
            spellings = {"md": table.markdown(), "csv": table.csv(), "tex": table.latex()}
            files |= {f"tables/{table.slug}.{k}": text.encode() for k, text in spellings.items()}
        with house_style():
            for suite in suites.of(run):
                for slug, caption, figure in suite.figures(run):
                    files[f"figures/{slug}.png"] = render(figure, "png")
                    files[f"figures/{slug}.svg"] = figures[caption] = render(figure, "svg")
        if files:
            (self.path / WRITTEN).write_text("\n".join(files), "utf-8")
        files[PAGE] = page(run, tables, figures).encode()
        files[SUMMARY] = summaries.markdown(run).encode()
        for name, content in files.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_bytes(content)

    def close(self) -> None:
        self._lock.release()
