"""The rate that a model's scores reach, counted with no fit, for scikit-learn's model selection."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import make_scorer, roc_curve

from .._batch import Floats, one_rate

_RESPONSES = "decision_function", "predict_proba"  # the first that the model has


def tpr_at_fpr_scorer(fpr: float) -> Any:
    """A scorer for `GridSearchCV` and its kin: the highest TPR of any threshold whose FPR is at most `fpr`.

    Parameters
    ----------
    fpr : float
        Strictly between 0 and 1.

    Returns
    -------
    callable
        It takes any fitted classifier of two classes, features and labels. The class that sorts last is positive.

    Examples
    --------
    >>> from rollref.sklearn import ROLLClassifier, tpr_at_fpr_scorer
    >>> x, y = [[0], [1], [3], [2], [4]], [0, 0, 0, 1, 1]
    >>> tpr_at_fpr_scorer(0.25)(ROLLClassifier().fit(x, y), x, y)
    0.5
    """
    return make_scorer(tpr_at_fpr, response_method=_RESPONSES, fpr=one_rate("fpr", fpr))


def fpr_at_tpr_scorer(tpr: float) -> Any:
    """A scorer: minus the lowest FPR of any threshold whose TPR is at least `tpr`, since higher must be better.

    Parameters
    ----------
    tpr : float
        Strictly between 0 and 1.

    Returns
    -------
    callable
        It takes any fitted classifier of two classes, features and labels. The class that sorts last is positive.

    Examples
    --------
    >>> from rollref.sklearn import ROLLClassifier, fpr_at_tpr_scorer
    >>> x, y = [[0], [1], [3], [2], [4]], [0, 0, 0, 1, 1]
    >>> round(fpr_at_tpr_scorer(0.9)(ROLLClassifier().fit(x, y), x, y), 4)
    -0.3333
    """
    return make_scorer(fpr_at_tpr, response_method=_RESPONSES, greater_is_better=False, tpr=one_rate("tpr", tpr))


def tpr_at_fpr(y_true: ArrayLike, y_score: ArrayLike, *, fpr: float) -> float:
    fprs, tprs = _corners(y_true, y_score)
    return float(tprs[fprs <= fpr].max())


def fpr_at_tpr(y_true: ArrayLike, y_score: ArrayLike, *, tpr: float) -> float:
    fprs, tprs = _corners(y_true, y_score)
    return float(fprs[tprs >= tpr].min())


def _corners(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """The FPR and the TPR of every threshold."""
    classes, coded = np.unique(labels, return_inverse=True)
    if classes.size != 2:
        raise ValueError(f"a rate needs labels of exactly two classes, but these have {classes.size}")
    return roc_curve(coded.ravel(), scores, drop_intermediate=False)[:2]
