"""Attributions from the shap library: TreeSHAP where it applies, and otherwise by asking."""

import warnings
from typing import Any

import numpy as np
import shap  # type: ignore[import-untyped,unused-ignore]

from xaibench.explainers.columns import encoded_names, owner_of, summed
from xaibench.explainers.sheet import Sheet
from xaibench.explainers.subjects import Subject
from xaibench.logic.expressions import Array
from xaibench.models.adaptor import is_pipeline, sigmoid
from xaibench.models.tree import Tree

COMPARED_ROWS = 50
COALITIONS = 510  # Every one, for up to nine columns.
KERNEL_COLUMNS = 16  # With more, that many coalitions leave KernelSHAP too noisy.
TOLERANCE = 1e-4


def explain(subject: Subject, sheet: Sheet) -> tuple[Array, str]:
    """The attributions, and the method's name."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "LightGBM binary classifier|X does not have valid feature"
        )
        if (values := _from_trees(subject, sheet)) is not None:
            return values, "TreeSHAP"
    return _by_asking(subject, sheet)


def _from_trees(subject: Subject, sheet: Sheet) -> Array | None:
    """None unless shap reads the model as trees, and what it reads gives the model's own scores.

    That check also tells which class the values are for. And shap misreads some models without a
    word, such as HistGradientBoosting with categories.
    """
    trees, owners = subject.estimator, subject.reads
    if trees is None:
        return None
    inputs = frame = sheet.rows(sheet.explained, subject.reads)
    if is_pipeline(trees):
        if len(trees) > 1:
            owners = [owner_of(n, sheet) for n in encoded_names(trees, subject.reads) or [None]]
            if None in owners:
                return None
            inputs = trees[:-1].transform(frame)
            inputs = inputs.toarray() if hasattr(inputs, "toarray") else inputs
        trees = trees[-1]
    try:
        explainer = shap.TreeExplainer(trees.estimator_ if isinstance(trees, Tree) else trees)
        values = np.asarray(explainer.shap_values(inputs, check_additivity=False), float)
    except Exception:  # shap has no one way to say that a model is not for it.
        return None
    wanted = subject.acceptance(frame)
    by_class = np.moveaxis(np.atleast_3d(values), 2, 0)
    for each, start in zip(by_class, np.ravel(explainer.expected_value), strict=False):
        total = start + each.sum(axis=1)
        for sign, scores in ((1, total), (1, sigmoid(total)), (-1, sigmoid(-total))):
            if np.allclose(scores, wanted, rtol=0, atol=TOLERANCE):
                return summed(sign * each, owners, sheet)
    return None


def _by_asking(subject: Subject, sheet: Sheet) -> tuple[Array, str]:
    """These methods only swap cells between rows, so a row's number can stand for its cell."""
    matrix = np.column_stack([sheet.first_alike(name) for name in subject.reads]).astype(float)
    rows, compared = matrix[sheet.explained], matrix[sheet.ordinary[:COMPARED_ROWS]]

    def acceptance(mixed: Array) -> Array:
        positions = zip(subject.reads, mixed.T.astype(np.intp, order="C"), strict=True)
        return subject.acceptance(sheet.joined({n: sheet.cells(n, p) for n, p in positions}))

    explainer: Any
    if len(subject.reads) <= KERNEL_COLUMNS:
        explainer = shap.KernelExplainer(acceptance, compared)
        values = explainer.shap_values(rows, nsamples=COALITIONS, l1_reg=False, silent=True)
        return summed(values, subject.reads, sheet), "KernelSHAP"
    explainer = shap.PermutationExplainer(acceptance, compared, seed=np.random.randint(2**31))  # noqa: NPY002
    values = explainer(rows, max_evals=max(COALITIONS, 2 * rows.shape[1] + 1), silent=True).values
    return summed(values, subject.reads, sheet), "permutation SHAP"
