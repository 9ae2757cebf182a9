"""Problems whose true ROC is known for every linear scorer, so that a run's regret has no test-set noise.

Each class is a mixture of N(mean_k, I) in five dimensions. Along any unit vector, it is then a mixture of unit normals.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import ndtr

from .datasets import Samples

DIMENSIONS = 5
POSITIVE_SHARE = 0.2
HARD_SHARE = 0.08
_ANGLES = np.radians(np.arange(0, 360, 3))  # a peak of the TPR is some tens of degrees wide
_REACH = 30  # no mean lies within ten standard deviations of this


class Mixture(NamedTuple):
    """The means lie in the plane of the first two coordinates."""

    weights: np.ndarray
    means: np.ndarray  # a row for each cluster, and two columns

    def above(self, threshold: float, unit: np.ndarray) -> float:
        return float(self.weights @ ndtr(self.means @ unit[:2] - threshold))


class Problem(NamedTuple):
    negatives: Mixture
    positives: Mixture

    def sample(self, n: int, rng: np.random.Generator) -> Samples:
        labels = (np.arange(n) < round(POSITIVE_SHARE * n)).astype(float)
        points = rng.normal(size=(n, DIMENSIONS))
        for label, (weights, means) in enumerate((self.negatives, self.positives)):
            members = labels == label
            points[members, :2] += means[rng.choice(weights.size, members.sum(), p=weights)]
        return Samples(points, labels)

    def best(self, fpr: float) -> float:
        """The most that a linear scorer can have. The search may leave the plane, in case that noise should help."""
        start = max(map(_in_the_plane, _ANGLES), key=lambda direction: self.metric(direction, fpr))
        options = {"xatol": 1e-6, "fatol": 1e-10}
        return -minimize(lambda u: -self.metric(u, fpr), np.r_[start, 0.1], method="Nelder-Mead", options=options).fun

    def metric(self, direction: np.ndarray, fpr: float) -> float:
        """The true TPR at `fpr` of the scorer direction . x."""
        unit, negatives, positives = direction / np.linalg.norm(direction), self.negatives, self.positives
        return positives.above(brentq(lambda t: negatives.above(t, unit) - fpr, -_REACH, _REACH), unit)


def _in_the_plane(angle: float) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle)])


def _mixture(weights: list[float], means: list) -> Mixture:
    return Mixture(np.array(weights), np.array(means, dtype=float))


def draw(kind: str, rng: np.random.Generator) -> Problem:
    """A problem of one of the kinds in `optimum_design`."""
    plain = _mixture([1], [[0, 0]])
    if kind == "trap":
        return Problem(plain, _mixture([0.7, 0.3], [[3, 0], [-4, 3]]))
    if kind == "control":
        return Problem(plain, _mixture([1], [[rng.uniform(1, 3), 0]]))
    if kind == "hard negatives":
        apart, beyond, aside = rng.uniform([2, 0, 1.5], [3, 1, 3])
        negatives = _mixture([1 - HARD_SHARE, HARD_SHARE], [[0, 0], [apart + beyond, aside]])
        return Problem(negatives, _mixture([1], [[apart, 0]]))
    larger, near, far, angle = rng.uniform([0.55, 2, 2, np.radians(30)], [0.85, 4, 6, np.pi])
    return Problem(plain, _mixture([larger, 1 - larger], [[near, 0], far * _in_the_plane(angle)]))
