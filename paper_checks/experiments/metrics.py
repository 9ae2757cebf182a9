"""A scorer's metrics on a sample, with no fit."""

import numpy as np

from rollref.equations.own_roc import own_auc

_JUST_ABOVE = 1e-9  # so that 0.29 * 100 counts as 29


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    return own_auc(scores[labels == 0], scores[labels == 1])


def tpr_at(fpr: float, scores: np.ndarray, labels: np.ndarray) -> float:
    """The share of positives above the lowest threshold that at most this share of the negatives exceed."""
    negatives = np.sort(scores[labels == 0])[::-1]
    return float(np.mean(scores[labels == 1] > negatives[int(fpr * negatives.size + _JUST_ABOVE)]))
