"""The rate that scores reach, counted with no fit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_curve
from sklearn.utils import column_or_1d

from .._batch import Floats, one_rate
from .._numerics import WHOLE_COUNT
from .._pickles import public_in
from .._training.weights import as_weights, in_ordinary_units, weights_by_row
from ._labels import positive_index


@public_in("rollref.sklearn")
def tpr_at_fpr(
    y_true: ArrayLike, y_score: ArrayLike, *, fpr: float, pos_label: Any = None, sample_weight: ArrayLike | None = None
) -> float:
    """The highest TPR of any threshold whose FPR is at most `fpr`.

    Parameters
    ----------
    y_true : array_like of shape (n,)
        Labels of two classes.
    y_score : array_like of shape (n,)
        Scores that are higher for the positive class.
    fpr : float
        Strictly between 0 and 1.
    pos_label : optional
        The positive class. Labels that are words need it. Among numbers, it is by default the larger.
    sample_weight : array_like of shape (n,), optional
        A sample of weight k counts as k copies of it.

    Returns
    -------
    float

    Examples
    --------
    >>> from rollref.sklearn import tpr_at_fpr
    >>> tpr_at_fpr([0, 0, 0, 1, 1], [0, 1, 3, 2, 4], fpr=0.25)
    0.5
    """
    rate, (fprs, tprs) = one_rate("fpr", fpr), _corners(y_true, y_score, pos_label, sample_weight)
    return float(tprs[fprs <= rate + WHOLE_COUNT].max())


@public_in("rollref.sklearn")
def fpr_at_tpr(
    y_true: ArrayLike, y_score: ArrayLike, *, tpr: float, pos_label: Any = None, sample_weight: ArrayLike | None = None
) -> float:
    """The lowest FPR of any threshold whose TPR is at least `tpr`.

    Parameters
    ----------
    y_true : array_like of shape (n,)
        Labels of two classes.
    y_score : array_like of shape (n,)
        Scores that are higher for the positive class.
    tpr : float
        Strictly between 0 and 1.
    pos_label : optional
        The positive class. Labels that are words need it. Among numbers, it is by default the larger.
    sample_weight : array_like of shape (n,), optional
        A sample of weight k counts as k copies of it.

    Returns
    -------
    float

    Examples
    --------
    >>> from rollref.sklearn import fpr_at_tpr
    >>> round(fpr_at_tpr([0, 0, 0, 1, 1], [0, 1, 3, 2, 4], tpr=0.9), 4)
    0.3333
    """
    rate, (fprs, tprs) = one_rate("tpr", tpr), _corners(y_true, y_score, pos_label, sample_weight)
    return float(fprs[tprs >= rate - WHOLE_COUNT].min())


def _corners(labels: ArrayLike, scores: ArrayLike, pos_label: Any, sample_weight: Any) -> tuple[Floats, Floats]:
    """The FPR and the TPR of every threshold."""
    classes, coded = np.unique(column_or_1d(labels), return_inverse=True)
    if classes.size != 2 or (classes != classes).any():
        raise ValueError(
            f"a rate needs labels of exactly two classes, and no NaN, but these hold {classes[:5].tolist()}"
        )
    positive = coded == positive_index(classes, pos_label)
    if sample_weight is not None:
        weights, heaviest = row_weights(sample_weight, positive)
        sample_weight = in_ordinary_units(weights, heaviest)
    return roc_curve(positive, scores, pos_label=True, sample_weight=sample_weight, drop_intermediate=False)[:2]


def row_weights(sample_weight: ArrayLike, positive: Any) -> tuple[Floats, float]:
    """One for each row, with some weight in each class, and the heaviest."""
    weights, _, heaviest = as_weights(sample_weight)
    weights = weights.reshape(weights_by_row(weights.shape, positive.shape)).ravel()
    if not (weights[positive].any() and weights[~positive].any()):
        raise ValueError("sample_weight is zero for all the samples of one class, and a rate needs both classes")
    return weights, heaviest
