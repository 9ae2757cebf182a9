"""Minimise `roll_with_logits` of a linear score, plus logistic regression's penalty, by L-BFGS."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from .._batch import Floats
from .._request import request_for
from .._training.columns import as_table
from .._training.kinds import WithLogits
from .._training.logits import cross_entropy, with_logits
from ._features import Features, Part, Rows

_MOST_STEPS, _MOST_SCALINGS = 5000, 30
# Tolerances on the gradient, in units in which each weight's curvature is near 1. A line that stands alone is right to
# about six digits. Lines that are averaged differ from each other in the first or second, and are right to four.
ALONE, AVERAGED, _WARM_START = 1e-8, 1e-5, 1e-3
_SLACK = 4  # on a tolerance, under a fresh scaling, since L-BFGS would lose its memory for the sake of a last step
_STALLED = 1e-5  # a line search can fail on rounding alone, and the gradient is then below this
# L-BFGS also stops when the loss falls by no more than its rounding, which is scikit-learn's choice too.
_ROUNDING = 64 * np.finfo(float).eps
# More tries than SciPy's 20, as in scikit-learn, and a longer memory than its 10, which saves steps on few features.
_OPTIONS = {"maxls": 50, "maxcor": 15}

ScoreLoss = Callable[[Floats], tuple[float, Floats]]  # a loss of the scores, and its gradient


class Line(NamedTuple):
    """The score is features @ weights + intercept."""

    weights: Floats
    intercept: float


class Task(NamedTuple):
    """What is fitted, on whichever rows."""

    features: Features
    positive: NDArray[np.bool_]
    sample_weight: Floats | None
    loss: WithLogits
    rate: float | None
    C: float


def fit_line(task: Task, rows: Rows, tolerance: float) -> tuple[Line, int]:
    """The minimum that is reached from logistic regression's, and the steps taken."""
    positive, sample_weight = task.positive[rows], None if task.sample_weight is None else task.sample_weight[rows]

    # The labels and the weights are checked once, since on few rows that takes as long as the loss.
    checked, loss = as_table(np.zeros(rows.size), positive, None, None, sample_weight=sample_weight), task.loss
    request = request_for(loss.objective, task.rate)

    def logistic(scores: Floats) -> tuple[float, Floats]:
        value, grads = cross_entropy(checked.with_scores(scores), pos_weights=[1.0])
        return value, grads[0]

    def with_roll(scores: Floats) -> tuple[float, Floats]:
        result = with_logits(request, checked.with_scores(scores), loss.bandwidth, loss.roll_weight, pos_weights=[1.0])
        return result.loss, result.grad

    with task.features.part(rows) as part:
        row_weights = np.ones(rows.size) if sample_weight is None else sample_weight
        descent, origin = _Descent(part, task.features.ranges, row_weights, task.C), part.origin
        if loss.roll_weight:
            descent.minimise(logistic, _WARM_START)
        converged = descent.minimise(with_roll if loss.roll_weight else logistic, tolerance)
    if not converged:
        warnings.warn(
            f"ROLLClassifier's L-BFGS did not converge in {descent.steps} steps; lower C, or raise the bandwidth",
            ConvergenceWarning,
            stacklevel=3,
        )
    weights, intercept = descent.line
    return Line(weights, intercept - float(origin @ weights)), descent.steps


class _Scaling(NamedTuple):
    """Coordinates in which features of any unit and offset look alike, from cross-entropy's curvature at some line.

    A point is each weight times its `stiffness`, and then the score at `centre` times `level_stiffness`. Each is the
    root of a curvature. The penalty stays on the weights themselves, so the minimum does not move.
    """

    centre: Floats
    stiffness: Floats
    level_stiffness: float

    def moved(self, line: Line, step: Floats) -> Line:
        change = step[:-1] / self.stiffness
        return Line(line.weights + change, line.intercept + step[-1] / self.level_stiffness - self.centre @ change)


class _Descent:
    """A line that starts at zero, and is moved downhill."""

    def __init__(self, part: Part, ranges: Floats, sample_weight: Floats, C: float):
        self._part, self._ranges = part, ranges
        heaviest = float(sample_weight.max())
        relative = sample_weight / heaviest  # whose sum cannot overflow
        self._shares = relative / relative.sum()
        self._penalty = 1 / (C * heaviest) / relative.sum()  # scikit-learn's objective, over C times the total weight
        self.steps = 0
        self._move_to(Line(np.zeros(ranges.size), 0.0))

    def minimise(self, loss: ScoreLoss, tolerance: float) -> bool:
        """Until a fresh scaling moves nothing. Returns whether it converged.

        One far cell sets its feature's scale at first, under which the other rows' pull on that weight is too small to
        see. As its row comes to be classified with confidence, its curvature fades.
        """
        for _ in range(_MOST_SCALINGS):
            value, grad = self._objective(loss, self.line)
            if np.abs(grad).max() > _SLACK * tolerance and self._run_lbfgs(loss, value, grad, tolerance):
                continue
            if not self._double_held_back_weights(loss, value, grad):
                self._settle_slight_weights(grad)
                return bool(np.abs(grad).max() <= _SLACK * _STALLED)
        return False

    def _move_to(self, line: Line) -> None:
        """And scale afresh there."""
        distances = np.abs(self._part.table @ line.weights + line.intercept)
        tails = expit(-distances)
        curvatures = self._shares * tails * (1 - tails)
        total = float(curvatures.sum()) or 1.0
        centre, squares = self._part.transposed @ curvatures / total, self._part.sums_of_squares(curvatures)
        stiffness = np.sqrt(np.maximum(squares - total * centre**2, _ROUNDING * squares) + self._penalty)
        stiffness[stiffness == 0] = 1  # a constant feature with no penalty, whose weight stays 0
        self.line, self._scaling = line, _Scaling(centre, stiffness, math.sqrt(total))

    def _objective(self, loss: ScoreLoss, line: Line) -> tuple[float, Floats]:
        """With its gradient in the scaling's coordinates."""
        value, by_score = loss(self._part.table @ line.weights + line.intercept)
        (centre, stiffness, level_stiffness), by_level = self._scaling, by_score.sum()
        grad = np.empty(stiffness.size + 1)
        grad[:-1] = (self._part.transposed @ by_score - by_level * centre + self._penalty * line.weights) / stiffness
        grad[-1] = by_level / level_stiffness
        return value + self._penalty * float(line.weights @ line.weights) / 2, grad

    def _run_lbfgs(self, loss: ScoreLoss, value: float, grad: Floats, tolerance: float) -> bool:
        """From the objective's `value` and `grad` here. Returns whether it fell by more than its rounding."""

        if self.steps >= _MOST_STEPS:
            return False
        # L-BFGS's first step has length 1. In this unit, that is Newton's step.
        unit, start = float(np.linalg.norm(grad)), self.line

        def after(step: Floats) -> tuple[float, Floats]:
            own_value, own_grad = (
                self._objective(loss, self._scaling.moved(start, unit * step)) if step.any() else (value, grad)
            )
            return own_value, unit * own_grad

        options = {"gtol": unit * tolerance, "ftol": _ROUNDING, "maxiter": _MOST_STEPS - self.steps, **_OPTIONS}
        found = minimize(after, np.zeros(grad.size), method="L-BFGS-B", jac=True, options=options)
        self.steps += found.nit
        self._move_to(self._scaling.moved(start, unit * found.x))
        return bool(value - found.fun > _ROUNDING * max(value, 1))

    def _double_held_back_weights(self, loss: ScoreLoss, value: float, grad: Floats) -> bool:
        """Those that a far cell holds back, if that does no harm. Returns whether any moved.

        Along an exponential tail, Newton's step is always one logit, however flat the loss has become. A row leaves
        that tail within 750 logits, so the step is more than a thousandth of the weight.
        """
        weights, newton = self.line.weights, -grad[:-1] / self._scaling.stiffness
        held_back = (np.abs(newton) * self._ranges > 1 / 2) & (newton * weights > 1e-3 * weights**2)
        if not held_back.any():
            return False
        doubled = self._scaling.moved(self.line, np.append(held_back * weights * self._scaling.stiffness, 0))
        if self._objective(loss, doubled)[0] > value * (1 + _ROUNDING):
            return False
        self._move_to(doubled)
        return True

    def _settle_slight_weights(self, grad: Floats) -> None:
        """Features in tiny units move the loss by less than its rounding, and still decide the ranking.

        Where even all of them together curve the loss less than the penalty does, Newton's step is safe for each alone.
        """
        slight = (self._scaling.stiffness**2 - self._penalty) * self._ranges.size < self._penalty
        self.line = self._scaling.moved(self.line, np.append(-grad[:-1] * slight, 0))
