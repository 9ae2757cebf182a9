"""Problems whose true ROC is known for every linear scorer, so that a run's regret has no test-set noise.

Negatives are N(0, I) in five dimensions, and positives a mixture of N(mean_k, I) with weights p_k. Along a unit vector
w the negatives are N(0, 1), so the TPR at FPR alpha is sum_k p_k Phi(w . mean_k - Phi^-1(1 - alpha)).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri

from .datasets import Samples

DIMENSIONS = 5
FPR = 0.05
POSITIVE_SHARE = 0.2
_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)  # half a degree; a peak of the TPR is some tens wide


class Problem(NamedTuple):
    """The means lie in the plane of the first two features. The training starts at random, so that loses nothing."""

    weights: np.ndarray
    means: np.ndarray  # a row for each cluster, and two columns

    def sample(self, n: int, rng: np.random.Generator) -> Samples:
        labels = (np.arange(n) < round(POSITIVE_SHARE * n)).astype(float)
        features = rng.normal(size=(n, DIMENSIONS))
        features[:, :2] += labels[:, None] * self.means[rng.choice(self.weights.size, n, p=self.weights)]
        return Samples(features, labels)

    def tpr(self, w: np.ndarray) -> float:
        """The true TPR of the scorer w . x, at `FPR`."""
        return float(self.weights @ ndtr(self.means @ w[:2] / np.linalg.norm(w) + ndtri(FPR)))

    def best(self) -> np.ndarray:
        """The best direction. It lies in the plane, since any part outside it only adds noise."""
        return self._peak_near(int(np.argmax(self._around())))

    def peak_above(self, w: np.ndarray) -> np.ndarray:
        """The local optimum to which the true TPR rises from w's shadow in the plane."""
        heights, at = self._around(), round(np.arctan2(w[1], w[0]) / _ANGLES[1]) % _ANGLES.size
        while True:
            higher = max((at - 1) % _ANGLES.size, (at + 1) % _ANGLES.size, key=lambda index: heights[index])
            if heights[higher] <= heights[at]:
                return self._peak_near(at)
            at = higher

    def _around(self) -> np.ndarray:
        """The TPR at each of `_ANGLES`."""
        return self.weights @ ndtr(self.means @ [np.cos(_ANGLES), np.sin(_ANGLES)] + ndtri(FPR))

    def _peak_near(self, index: int) -> np.ndarray:
        bounds = _ANGLES[index] - _ANGLES[1], _ANGLES[index] + _ANGLES[1]
        return _direction(minimize_scalar(lambda angle: -self.tpr(_direction(angle)), bounds=bounds).x)


def _direction(angle: float) -> np.ndarray:
    return np.r_[np.cos(angle), np.sin(angle), np.zeros(DIMENSIONS - 2)]


def draw(kind: str, rng: np.random.Generator) -> Problem:
    """A problem of one of the kinds in `optimum_design`."""
    if kind == "pilot":
        return Problem(np.array([0.7, 0.3]), np.array([[3.0, 0.0], [-4.0, 3.0]]))
    if kind == "control":
        return Problem(np.array([1.0]), np.array([[rng.uniform(1, 3), 0.0]]))
    larger, near, far, angle = rng.uniform([0.55, 2, 2, np.radians(30)], [0.85, 4, 6, np.pi])
    return Problem(np.array([larger, 1 - larger]), np.array([[near, 0.0], far * _direction(angle)[:2]]))
