"""Ready problems: welfare benefit and Dutch tort law."""

from xaibench.logic.functions import at_least
from xaibench.logic.variables import Boolean, Category, Integer
from xaibench.rules.problem import Problem


def welfare() -> Problem:
    """Bench-Capon's fictional benefit (1993): six conditions among 52 irrelevant columns."""
    age, gender = Integer("age", 0, 100), Category("gender", ["f", "m"])
    paid = [Category(f"paid_contribution_{year}", ["no", "yes"]) for year in range(1, 6)]
    patient = Category("patient_type", ["in", "out"])
    distance = Integer("distance_to_hospital", 0, 100)
    return Problem(
        {
            "pension_age": (age >= 65) | ((gender == "f") & (age >= 60)),
            "contributions": at_least(4, [year == "yes" for year in paid]),
            "spouse": Boolean("is_spouse"),
            "present": ~Boolean("is_absent"),
            "capital": Integer("capital_resources", 0, 10_000) <= 3_000,
            "distance": ((patient == "in") & (distance < 50))
            | ((patient == "out") & (distance >= 50)),
        },
        irrelevant=[Integer(f"noise_{i}", 0, 100) for i in range(1, 53)],
        name="welfare",
    )


def tort() -> Problem:
    """The duty to repair damages in Dutch law, as Steging, Renooij and Verheij (2021) model it."""
    dmg, cau, vrt, vst, vun, jus, ift, ila, ico, prp = map(
        Boolean, ["dmg", "cau", "vrt", "vst", "vun", "jus", "ift", "ila", "ico", "prp"]
    )
    return Problem(
        {
            "damage": dmg,
            "cause": cau,
            "unlawful": vun | ((vst | vrt) & ~jus),
            "imputable": ift | ila | ico,
            "purpose": ~vst | prp,
        },
        name="tort",
    )
