"""The candidates of `protocol_design` that scikit-learn fits: the linear ones, and the boosted trees."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import protocol_design as design
from .datasets import Samples
from .protocol_design import Arm, Target

Scorer = Callable[[np.ndarray], np.ndarray]


def candidates(arm: Arm, data: Samples, target: Target, positive_weight: float) -> list[Scorer]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    from rollref.sklearn import ROLLClassifier

    penalties = design.PENALTIES if arm.loss in (design.TUNED, design.TUNED_ROLL) else design.PENALTIES[:1]
    if arm.model == design.TREES:
        models = [HistGradientBoostingClassifier(random_state=0).fit(*data)]
    elif arm.loss == design.TUNED:
        models = [logistic_regression(data, positive_weight, C) for C in penalties]
    else:
        options = {"roll_weight": 0.0} if arm.loss == design.AVERAGED else {}
        models = [ROLLClassifier(*target, C=C, **options).fit(*data) for C in penalties]
    return [model.decision_function for model in models]


def logistic_regression(data: Samples, positive_weight: float, C: float = 1.0) -> Any:
    """By Newton's method, to convergence.

    The samples' weights average C, so that the class weight leaves the penalty alone. That sets the penalty in every
    release of scikit-learn, whose own parameter for it has changed.
    """
    from sklearn.linear_model import LogisticRegression

    model, weights = LogisticRegression(solver="newton-cholesky", tol=1e-8), np.where(data.y == 1, positive_weight, 1.0)
    return model.fit(*data, sample_weight=C * weights / weights.mean())


def logistic_grid(data: Samples) -> list[Any]:
    """All the candidates of the tuned rival."""
    powers = design.WEIGHT_POWERS[design.LINEAR]
    return [logistic_regression(data, design.WEIGHT_STEP**power, C) for power in powers for C in design.PENALTIES]
