"""The table cells that left their bands."""

from xaibench.gate.cells import cell_readings
from xaibench.catalog.grids import PAPER_EXPERIMENTS, places
from xaibench.reports.grid import family_name
from xaibench.reports.records import Run


def drifted_cells(run: Run) -> list[str]:
    members = []
    for record in run.records.values():
        if record.result and record.result.case and record.baseline:
            place = places().get(record.result.case)
            if place and place.experiment in PAPER_EXPERIMENTS:
                row = f"{place.experiment}, {place.case.model}, {family_name(place.case.family)}"
                members.append((row, record.result, record.baseline))
    own_model = run.opening.model is not None  # It may improve.
    return [
        f"table cell {reading}"
        for reading in cell_readings(members)
        if reading.outside and not (own_model and reading.change > 0)
    ]
