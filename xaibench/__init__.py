"""Unit tests for a model's reasoning.

Names load on first use: pytest imports this package in every run, and must not pay for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xaibench import catalog as catalog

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
    "evaluation.causes": ("coverage",),
    "evaluation.evaluate": ("evaluate",),
    "evaluation.repair": ("repair",),
    "evaluation.result": ("Result",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = [*_HOME_OF, "catalog"]  # noqa: PLE0604


def __getattr__(name: str) -> Any:
    if name == "catalog":
        return import_module("xaibench.catalog")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'xaibench' has no attribute {name!r}")
    return getattr(import_module(f"xaibench.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
