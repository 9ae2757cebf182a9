"""The fitted ROC curve that is drawn. The default rule must keep its points, and its area, near the scores' own."""

import numpy as np
from scipy.integrate import trapezoid

from .._batch import Batch, Floats
from .._families.answers import answer
from .._families.auto import Evaluate, default_rule
from .._families.protocol import Family
from .._families.tolerances import AIM, OwnROC
from .._objectives import evaluate
from .._request import EXACT_AOC, Request, Result, request_for

_HALVINGS_A_STEP = 2  # a picture needs no widest kernel, and its far tails need many halvings


def area_and_curve(batch: Batch, family: Family, rates: Floats) -> tuple[float, Result]:
    """The area over the ROC curve, and the same fits' answer at these FPRs."""
    curve, rule = request_for("tpr_at_fpr", rates), default_rule(batch, family)
    if rule is None:
        integral = evaluate(EXACT_AOC, batch, family, gradient=False)
    elif by_isj := rule.by_isj(EXACT_AOC, gradient=False):
        integral = by_isj
    else:
        # A kernel that is narrow enough for every point makes the integral slow, so this is the area that is drawn.
        drawn = rule.narrowed(curve, False, _misfits, _HALVINGS_A_STEP)
        return 1 - trapezoid(np.r_[0, drawn.tpr, 1], np.r_[0, rates, 1]), drawn
    return integral.loss, answer(curve, batch, family, integral.fits, gradient=False)


def _misfits(own: OwnROC, curve: Request, evaluate: Evaluate) -> Floats:
    """The error of each point and of the area, over the most that it may be."""
    errors = own.errors(curve, evaluate(curve))
    area_error = np.diff(curve.rates) @ (errors[:-1] + errors[1:]) / 2  # by the trapezoid rule
    return np.append(errors / own.rate_tolerance(curve), area_error / (AIM * own.area_tolerance()))
