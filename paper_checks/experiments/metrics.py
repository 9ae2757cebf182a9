"""A scorer's metrics on a sample, with no fit."""

import numpy as np

from rollref.equations.own_roc import own_auc


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    return own_auc(scores[labels == 0], scores[labels == 1])


def reached(scores: np.ndarray, labels: np.ndarray, fpr: float | None = None, tpr: float | None = None) -> float:
    """The TPR at that FPR, 1 - FPR at that TPR, or with neither the AUC. So higher is always better."""
    from rollref.sklearn import fpr_at_tpr, tpr_at_fpr  # an extra, which only --slow needs

    if fpr is not None:
        return tpr_at_fpr(labels, scores, fpr=fpr)
    return auc(scores, labels) if tpr is None else 1 - fpr_at_tpr(labels, scores, tpr=tpr)
