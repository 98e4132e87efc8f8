"""Ready problems: welfare benefit, Dutch tort law, and the paper's grids."""

from typing import TYPE_CHECKING

import xaibench as xb

if TYPE_CHECKING:
    from xaibench.rules.problem import Problem


def welfare() -> "Problem":
    """Bench-Capon's fictional benefit (1993): six conditions among 52 irrelevant columns."""
    age, gender = xb.Integer("age", 0, 100), xb.Category("gender", ["f", "m"])
    paid = [xb.Category(f"paid_contribution_{year}", ["no", "yes"]) for year in range(1, 6)]
    patient = xb.Category("patient_type", ["in", "out"])
    distance = xb.Integer("distance_to_hospital", 0, 100)
    return xb.Problem(
        {
            "pension_age": (age >= 65) | ((gender == "f") & (age >= 60)),
            "contributions": xb.at_least(4, [year == "yes" for year in paid]),
            "spouse": xb.Boolean("is_spouse"),
            "present": ~xb.Boolean("is_absent"),
            "capital": xb.Integer("capital_resources", 0, 10_000) <= 3_000,
            "distance": ((patient == "in") & (distance < 50))
            | ((patient == "out") & (distance >= 50)),
        },
        irrelevant=[xb.Integer(f"noise_{i}", 0, 100) for i in range(1, 53)],
        name="welfare",
    )


def tort() -> "Problem":
    """The duty to repair damages in Dutch law, as Steging, Renooij and Verheij (2021) model it."""
    dmg, cau, vrt, vst, vun, jus, ift, ila, ico, prp = map(
        xb.Boolean, ["dmg", "cau", "vrt", "vst", "vun", "jus", "ift", "ila", "ico", "prp"]
    )
    return xb.Problem(
        {
            "damage": dmg,
            "cause": cau,
            "unlawful": vun | ((vst | vrt) & ~jus),
            "imputable": ift | ila | ico,
            "purpose": ~vst | prp,
        },
        name="tort",
    )
