"""Unit tests for a model's reasoning.

Names load on first use: pytest imports this package in every run, and must not pay for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xaibench import catalog as catalog
    from xaibench.data.inference import variables as variables
    from xaibench.diagnosis.causes import coverage as coverage
    from xaibench.evaluation.audit import audit as audit
    from xaibench.evaluation.evaluate import evaluate as evaluate
    from xaibench.evaluation.exports import specific_set as specific_set
    from xaibench.evaluation.exports import training_set as training_set
    from xaibench.evaluation.plan import Plan as Plan
    from xaibench.evaluation.plan import plan as plan
    from xaibench.evaluation.result import Result as Result
    from xaibench.explainers.audit import audit_explainer as audit_explainer
    from xaibench.logic.expressions import Condition as Condition
    from xaibench.logic.functions import at_least as at_least
    from xaibench.logic.functions import exactly as exactly
    from xaibench.logic.functions import parity as parity
    from xaibench.logic.functions import predicate as predicate
    from xaibench.logic.variables import Boolean as Boolean
    from xaibench.logic.variables import Category as Category
    from xaibench.logic.variables import Date as Date
    from xaibench.logic.variables import Integer as Integer
    from xaibench.logic.variables import Real as Real
    from xaibench.logic.variables import booleans as booleans
    from xaibench.models.model import Model as Model
    from xaibench.models.network import Network as Network
    from xaibench.models.torch_adapter import TorchClassifier as TorchClassifier
    from xaibench.models.tree import Tree as Tree
    from xaibench.proof.prove import prove as prove
    from xaibench.repairs.guard import Guard as Guard
    from xaibench.repairs.repair import repair as repair
    from xaibench.rules.conditional import when as when
    from xaibench.rules.paired import decreasing as decreasing
    from xaibench.rules.paired import increasing as increasing
    from xaibench.rules.paired import invariant as invariant
    from xaibench.rules.problem import Problem as Problem
    from xaibench.rules.rule import Probes as Probes
    from xaibench.rules.rule import Rule as Rule
    from xaibench.tables.dmn import from_dmn as from_dmn
    from xaibench.tables.reading import from_table as from_table

__version__ = "0.2.0"

_HOMES = {
    "logic.variables": ("Boolean", "Category", "Date", "Integer", "Real", "booleans"),
    "logic.expressions": ("Condition",),
    "logic.functions": ("at_least", "exactly", "parity", "predicate"),
    "data.inference": ("variables",),
    "rules.rule": ("Probes", "Rule"),
    "rules.conditional": ("when",),
    "rules.paired": ("decreasing", "increasing", "invariant"),
    "rules.problem": ("Problem",),
    "models.model": ("Model",),
    "models.network": ("Network",),
    "models.torch_adapter": ("TorchClassifier",),
    "models.tree": ("Tree",),
    "diagnosis.causes": ("coverage",),
    "evaluation.audit": ("audit",),
    "evaluation.evaluate": ("evaluate",),
    "evaluation.exports": ("specific_set", "training_set"),
    "evaluation.plan": ("Plan", "plan"),
    "evaluation.result": ("Result",),
    "repairs.repair": ("repair",),
    "tables.reading": ("from_table",),
    "tables.dmn": ("from_dmn",),
    "proof.prove": ("prove",),
    "explainers.audit": ("audit_explainer",),
    "repairs.guard": ("Guard",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = [*_HOME_OF, "catalog"]


def __getattr__(name: str) -> Any:
    if name == "catalog":
        return import_module("xaibench.catalog")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'xaibench' has no attribute {name!r}")
    return getattr(import_module(f"xaibench.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
