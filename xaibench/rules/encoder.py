"""Declared columns as numbers in [0, 1], for models that take nothing else."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from xaibench.rules.expressions import Array
from xaibench.rules.variables import Category, Number, Variable


class Encoder(TransformerMixin, BaseEstimator):
    """Scales numbers by their declared range, and gives a category one column per value.

    A category of two values takes one column. Undeclared columns are left out.
    """

    def __init__(self, variables: tuple[Variable, ...]) -> None:
        self.variables = variables

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"Encoder({len(self.variables)} variables)"

    def transform(self, X: pd.DataFrame) -> Array:
        encoded: list[Array] = []
        for variable in self.variables:
            if variable.name not in getattr(X, "columns", ()):
                raise ValueError(f"the encoder needs a DataFrame with the column {variable.name!r}")
            values = variable.read(X[variable.name])
            if isinstance(variable, Category):
                encoded += [values == code for code in _coded(variable)]
            elif isinstance(variable, Number):
                encoded.append((values - variable.low) / (variable.high - variable.low))
            else:
                encoded.append(values)
        return np.array(encoded, np.float64).T

    def get_feature_names_out(self, input_features: object = None) -> Array:
        names = []
        for variable in self.variables:
            if isinstance(variable, Category):
                names += [f"{variable.name}_{variable.values[code]}" for code in _coded(variable)]
            else:
                names.append(variable.name)
        return np.array(names, object)


def _coded(category: Category) -> range:
    return range(1 if category.size == 2 else 0, len(category.values))
