"""The explanations experiment on several seeds: python -m benchmarks.explanations.

It writes the cases' bands and the figure in docs/, and prints the table.
"""

import time
from pathlib import Path

from xaibench.evaluation.result import Result
from xaibench.gate import baselines
from xaibench.gate.calibration import calibrate
from xaibench.paper.explaining import run_explainer_case
from xaibench.paper.explanation_figure import explanation_figures
from xaibench.paper.explanations import by_case, explainer_cases, explanation_tables
from xaibench.plugin.threads import one_thread
from xaibench.reports.drawing import house_style, render

HERE = Path(__file__).parent
SEEDS = range(8)


def main() -> None:
    with one_thread():
        cases = explainer_cases("full")
        publish([run_explainer_case(case, seed) for case in cases for seed in SEEDS])
    print(f"{len(cases)} cases on {len(SEEDS)} seeds took {time.process_time():.0f} CPU-seconds")


def publish(results: list[Result]) -> None:
    entries = {
        f"test_explanations[{case.id}]": calibrate(seeds).entry
        for case, seeds in by_case(results).items()
    }
    baselines.update(HERE / "test_explanations.baseline.json", entries)
    with house_style():
        [drawing] = explanation_figures(results)
        (HERE.parent / "docs/figures/explanations.png").write_bytes(render(drawing.figure, "png"))
    [table] = explanation_tables(results)
    print(table.markdown())


if __name__ == "__main__":
    main()
