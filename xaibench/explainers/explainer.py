"""`Explainer`: the one way to call SHAP, LIME or a user's function."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np

from xaibench.explainers.columns import read_attributions
from xaibench.explainers.sheet import Sheet
from xaibench.explainers.subjects import Subject
from xaibench.logic.expressions import Array
from xaibench.models.model import describe

LIBRARIES = ("shap", "lime")


class Explainer:
    """
    Attributes:
        function: The user's own, or None for a library.
        versions: The library's, if there is one.
    """

    def __init__(self, explainer: Any) -> None:
        self.function = explainer if callable(explainer) else None
        self.name = describe(explainer) if self.function else explainer
        self.versions: dict[str, str] = {}
        if self.function:
            return
        if not isinstance(explainer, str) or explainer not in LIBRARIES:
            raise ValueError(
                f"the explainer must be one of {LIBRARIES}, or a function from (model, rows) to "
                f"attributions, not {explainer!r}"
            )
        if not find_spec(explainer):
            raise ImportError(f"{explainer} is not installed: pip install 'xaibench[explain]'")
        self.versions[explainer] = version(explainer)

    def explain(
        self, subject: Subject, sheet: Sheet, given: list[Any], seed: int
    ) -> tuple[Array, str]:
        """An attribution per explained row and feature, and the name of the method that was used.

        A user's function gets the columns in `given`.
        """
        library = None if self.function else import_module(f"{__package__}.with_{self.name}")
        with _global_seed(seed):
            if library:
                return library.explain(subject, sheet)  # type: ignore[no-any-return]
            assert self.function
            returned = self.function(subject.given, sheet.rows(sheet.explained, given))
        rows = sheet.rows(sheet.explained, given)  # The function may have written to its own.
        return read_attributions(returned, subject, sheet, rows), self.name


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Both libraries draw from NumPy's global stream. Its owner gets it back as it was."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
