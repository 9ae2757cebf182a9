"""The linear model's candidates in `protocol_design`. Only here do the experiments need scikit-learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from . import protocol_design as design, rivals
from .datasets import Samples

Scorer = Callable[[np.ndarray], np.ndarray]
_FOLDS = 2  # the fewest. They set only the threshold, which neither metric depends on.


def candidates(loss: str, data: Samples, fpr: float, positive_weight: float) -> list[Scorer]:
    from rollref.sklearn import ROLLClassifier

    if loss == design.TUNED_ROLL:
        grid = [ROLLClassifier(fpr, None, weight, bandwidth, cv=_FOLDS) for weight, bandwidth in design.LINEAR_GRID]
        return [model.fit(*data).decision_function for model in grid]
    default = ROLLClassifier(fpr, cv=_FOLDS)
    if loss == design.ROLL:
        return [default.fit(*data).decision_function]
    if loss in (design.TOP, design.LIGHT_TOP):
        settings = fpr, default.roll_weight if loss == design.TOP else 1.0, default.bandwidth
        point = minimum_of(lambda scores: rivals.top_negatives_with_logits(scores, data.y, *settings), data)
        return [lambda x: x @ point[:-1] + point[-1]]
    return [logistic_regression(data, positive_weight).decision_function]


def logistic_regression(data: Samples, positive_weight: float, C: float = 1.0) -> Any:
    """By Newton's method, to convergence.

    The samples' weights average C, so that the class weight leaves the penalty alone. That sets the penalty in every
    release of scikit-learn, whose own parameter for it has changed.
    """
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    weights = np.where(data.y == 1, positive_weight, 1.0)
    return model.fit(*data, sample_weight=C * weights / weights.mean())


def minimum_of(loss_and_grad: Callable[[np.ndarray], tuple[float, np.ndarray]], data: Samples) -> np.ndarray:
    """The weights and then the intercept, found as `ROLLClassifier` finds its own, but for any loss of the scores."""

    def penalised(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, n = point[:-1], data.y.size
        loss, grad = loss_and_grad(data.x @ weights + point[-1])
        return loss + weights @ weights / (2 * n), np.r_[grad @ data.x + weights / n, grad.sum()]

    start = logistic_regression(data, 1.0)
    options = {"gtol": 1e-7, "ftol": 1e-12, "maxls": 50}
    return minimize(penalised, np.r_[start.coef_[0], start.intercept_], jac=True, method="L-BFGS-B", options=options).x


def logistic_grid(x: np.ndarray, y: np.ndarray) -> list[Any]:
    return [logistic_regression(Samples(x, y), 4.0**power, C) for C in (0.01, 1, 100) for power in range(-3, 3)]
