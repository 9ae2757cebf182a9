"""The losses that ROLL is set against. Each function returns a gradient in the scores."""

import numpy as np
from scipy.special import expit


def cross_entropy(scores: np.ndarray, labels: np.ndarray, positive_weight: float | None = 1.0) -> np.ndarray:
    """`positive_weight` is the positives' total over the negatives'. With None, every sample counts alike."""
    errors = expit(scores) - labels
    if positive_weight is None:
        return errors / labels.size
    positives = np.count_nonzero(labels)
    return errors * np.where(labels == 1, positive_weight / positives, 1 / (labels.size - positives)) / 2


def top_negatives(scores: np.ndarray, labels: np.ndarray, fpr: float) -> np.ndarray:
    """The mean of sigmoid(negative - positive), over the pairs whose negative is among the highest share `fpr`.

    With a share of 1, it is the pairwise sigmoid loss.
    """
    negatives, positives = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
    top = negatives[np.argsort(-scores[negatives])[: max(round(fpr * negatives.size), 1)]]
    decay = np.exp(-np.abs(scores[top, None] - scores[positives]))
    slopes = decay / (1 + decay) ** 2  # the sigmoid's derivative, in a form that cannot overflow
    grad = np.zeros(scores.size)
    grad[top], grad[positives] = slopes.sum(axis=1), -slopes.sum(axis=0)
    return grad / slopes.size
