"""Minimise `roll_with_logits` of a linear score, plus logistic regression's penalty, by L-BFGS."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._batch import Floats
from .._training.loss import roll_with_logits

_MOST_STEPS = 5000
# On the gradient, in units in which each weight's curvature starts near 1. The tighter one is for the model that is
# kept, whose weights are then right to about four digits even where only the penalty holds them.
FINE, COARSE = 1e-8, 1e-5
# L-BFGS also stops when the loss falls by no more than its rounding, which is scikit-learn's choice too.
_OPTIONS = {"ftol": 64 * np.finfo(float).eps, "maxls": 50}


class Line(NamedTuple):
    """The score is features @ weights + intercept."""

    weights: Floats
    intercept: float


def fit_line(
    features: Any, positive: NDArray[np.bool_], C: float, settings: dict[str, Any], tolerance: float
) -> tuple[Line, int]:
    """The minimum that is reached from logistic regression's, and the steps taken. `settings` are the loss's."""
    problem = _Problem(features, positive, C)
    point, steps = np.zeros(features.shape[1] + 1), 0
    stages = [(settings | {"roll_weight": 0.0}, COARSE)] if settings["roll_weight"] else []
    for own_settings, own_tolerance in [*stages, (settings, tolerance)]:
        options = _OPTIONS | {"gtol": own_tolerance, "maxiter": _MOST_STEPS}
        found = minimize(problem.loss_and_grad, point, (own_settings,), "L-BFGS-B", jac=True, options=options)
        point, steps = found.x, steps + found.nit
    # A line search can also fail on rounding alone, and the gradient is then small.
    if not found.success and np.abs(found.jac).max() > COARSE:
        warnings.warn(
            f"ROLLClassifier's L-BFGS did not converge in {found.nit} steps ({found.message}); "
            "lower C, or raise the bandwidth",
            ConvergenceWarning,
            stacklevel=3,
        )
    return problem.line(point), steps


class _Problem:
    """The objective, in coordinates in which features of any unit and offset look alike to the solver.

    A point is each weight times its `stiffness`, and then half the score at the features' mean. The penalty stays on
    the weights themselves, so the minimum does not move.
    """

    def __init__(self, features: Any, positive: NDArray[np.bool_], C: float):
        self._positive = positive
        self._penalty = 1 / (C * positive.size)  # scikit-learn's objective, over C times the number of samples
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(features):  # centring would fill it in, so its mean comes off the scores instead
                self._mean, variance = mean_variance_axis(features, axis=0)
                self._features, self._mean_left = features, self._mean
            else:
                self._mean = features.mean(axis=0)
                self._features, self._mean_left = features - self._mean, np.zeros(features.shape[1])
                variance = np.einsum("ij,ij->j", self._features, self._features) / positive.size
        if not np.isfinite(variance).all():
            raise ValueError(f"feature {np.isfinite(variance).argmin()} is too large to square; rescale it")
        # The root of the curvature at zero, where cross-entropy's is a quarter of the variance.
        self._stiffness = np.sqrt(variance / 4 + self._penalty)
        self._stiffness[self._stiffness == 0] = 1  # a constant feature with no penalty, whose weight stays 0

    def line(self, point: Floats) -> Line:
        weights = point[:-1] / self._stiffness
        return Line(weights, float(2 * point[-1] - self._mean @ weights))

    def loss_and_grad(self, point: Floats, settings: dict[str, Any]) -> tuple[float, Floats]:
        weights = point[:-1] / self._stiffness
        scores = self._features @ weights + (2 * point[-1] - self._mean_left @ weights)
        result = roll_with_logits(scores, self._positive, **settings)
        by_shift = result.grad.sum()
        by_weight = self._features.T @ result.grad - by_shift * self._mean_left + self._penalty * weights
        return result.loss + self._penalty * (weights @ weights) / 2, np.append(
            by_weight / self._stiffness, 2 * by_shift
        )
