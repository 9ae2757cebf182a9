"""The losses that ROLL is set against. Each is the mean of a function of a margin, with both classes counting alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import expit

_BIN = 0.1  # of the unit temperature; linear binning then keeps a pairwise gradient right to about 1e-3


class Rival(NamedTuple):
    bounded: bool  # sigmoid(-margin), or else log(1 + exp(-margin))
    pairwise: bool  # the margin is a positive's lead over a negative, or else y s with y = -1 or 1
    top_only: bool = False  # just the highest negatives, as large a share as the FPR

    def slope(self, margins: np.ndarray) -> np.ndarray:
        """How fast a term falls as its margin grows."""
        return expit(-margins) * expit(margins) if self.bounded else expit(-margins)

    def gradient(self, scores: np.ndarray, labels: np.ndarray, fpr: float, positive_weight: float = 1.0) -> np.ndarray:
        """In the scores. `positive_weight` is the positives' total over the negatives', for a loss without pairs."""
        negatives, positives = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
        if self.top_only:
            negatives = negatives[np.argsort(-scores[negatives])[: top_count(fpr, negatives.size)]]
        grad, s0, s1 = np.zeros(scores.size), scores[negatives], scores[positives]
        if self.pairwise:
            grad[negatives] = _mean_over(s1, s0, lambda lead: self.slope(-lead)) / s0.size
            grad[positives] = -_mean_over(s0, s1, self.slope) / s1.size
        else:
            grad[negatives] = self.slope(-s0) / s0.size / 2
            grad[positives] = -positive_weight * self.slope(s1) / s1.size / 2
        return grad


RIVALS = {
    "cross-entropy": Rival(bounded=False, pairwise=False),
    "sigmoid": Rival(bounded=True, pairwise=False),
    "pairwise logistic": Rival(bounded=False, pairwise=True),
    "pairwise sigmoid": Rival(bounded=True, pairwise=True),
    "top negatives": Rival(bounded=True, pairwise=True, top_only=True),
}


def top_count(fpr: float, negatives: int) -> int:
    return max(round(fpr * negatives), 1)


def _mean_over(others: np.ndarray, points: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The mean of function(point - other) at each point, as a convolution of bins. All the pairs would take hours."""
    low = min(others.min(), points.min())
    place, size = (others - low) / _BIN, int((max(others.max(), points.max()) - low) / _BIN) + 2
    left = place.astype(int)
    mass = np.bincount(left, left + 1 - place, size) + np.bincount(left + 1, place - left, size)
    length = next_fast_len(2 * size - 1, real=True)
    spectrum = rfft(function(_BIN * np.arange(1 - size, size)), length) * rfft(mass / others.size, length)
    on_grid = irfft(spectrum, length)[size - 1 : 2 * size - 1]
    return np.interp((points - low) / _BIN, np.arange(size), on_grid)
