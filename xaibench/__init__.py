"""Unit tests for a model's reasoning.

Names load on first use: pytest imports this package in every run, and must not pay for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xaibench import catalog as catalog
    from xaibench.data.frames import specific_set as specific_set
    from xaibench.data.frames import training_set as training_set
    from xaibench.evaluation.audit import audit as audit
    from xaibench.diagnosis.causes import coverage as coverage
    from xaibench.evaluation.evaluate import evaluate as evaluate
    from xaibench.repairs.repair import repair as repair
    from xaibench.evaluation.result import Result as Result
    from xaibench.models.network import Network as Network
    from xaibench.models.torch_adapter import TorchClassifier as TorchClassifier
    from xaibench.models.tree import Tree as Tree
    from xaibench.rules.conditions import at_least as at_least
    from xaibench.rules.conditions import exactly as exactly
    from xaibench.rules.conditions import parity as parity
    from xaibench.rules.conditions import predicate as predicate
    from xaibench.rules.expressions import Condition as Condition
    from xaibench.rules.problem import Problem as Problem
    from xaibench.rules.variables import Boolean as Boolean
    from xaibench.rules.variables import Category as Category
    from xaibench.rules.variables import Integer as Integer
    from xaibench.rules.variables import Real as Real
    from xaibench.rules.variables import booleans as booleans

__version__ = "0.1.0"

_HOMES = {
    "rules.variables": ("Boolean", "Category", "Integer", "Real", "booleans"),
    "rules.expressions": ("Condition",),
    "rules.conditions": ("at_least", "exactly", "parity", "predicate"),
    "rules.problem": ("Problem",),
    "data.frames": ("specific_set", "training_set"),
    "models.network": ("Network",),
    "models.torch_adapter": ("TorchClassifier",),
    "models.tree": ("Tree",),
    "evaluation.audit": ("audit",),
    "diagnosis.causes": ("coverage",),
    "evaluation.evaluate": ("evaluate",),
    "repairs.repair": ("repair",),
    "evaluation.result": ("Result",),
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
