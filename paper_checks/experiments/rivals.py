"""The losses that ROLL is set against. Each function returns a gradient in the scores, and some the loss before it."""

import numpy as np
from scipy.special import expit


def cross_entropy(scores: np.ndarray, labels: np.ndarray, positive_weight: float = 1.0) -> np.ndarray:
    """`positive_weight` is the positives' total weight over the negatives'."""
    positives = np.count_nonzero(labels)
    weights = np.where(labels == 1, positive_weight / positives, 1 / (labels.size - positives))
    return (expit(scores) - labels) * weights / 2


def weighted_cross_entropy(scores: np.ndarray, labels: np.ndarray, positive_weight: float) -> np.ndarray:
    """`positive_weight` is one positive's weight over one negative's, as `pos_weight` is in PyTorch."""
    return (expit(scores) - labels) * np.where(labels == 1, positive_weight, 1.0) / labels.size


def top_negatives(scores: np.ndarray, labels: np.ndarray, fpr: float) -> tuple[float, np.ndarray]:
    """The mean of sigmoid(negative - positive), over the pairs whose negative is among the highest share `fpr`.

    With a share of 1, it is the pairwise sigmoid loss.
    """
    negatives, positives = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
    top = negatives[np.argsort(-scores[negatives])[: max(round(fpr * negatives.size), 1)]]
    leads = scores[top, None] - scores[positives]
    decay = np.exp(-np.abs(leads))  # in this, the sigmoid and its derivative cannot overflow
    slopes = decay / (1 + decay) ** 2
    grad = np.zeros(scores.size)
    grad[top], grad[positives] = slopes.sum(axis=1), -slopes.sum(axis=0)
    return float(np.mean(np.where(leads > 0, 1, decay) / (1 + decay))), grad / slopes.size
