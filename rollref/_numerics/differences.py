"""Central differences that know their own error."""

from collections.abc import Callable

import numpy as np

from . import Floats

_STEPS = 10.0 ** -np.arange(2.0, 8.0)  # in widths: from where curvature spoils a difference to where rounding does
_SETTLED = 1e-8  # relative; about the best that central differences reach in float64


def directional_derivative(
    function: Callable[[Floats], float], point: Floats, direction: Floats, gradient: Floats
) -> tuple[float, float, float]:
    """The slope along `direction` that `gradient` predicts, the slope measured, and how far that may be off.

    The step shrinks tenfold until two in a row agree. Rounding bends a small move, so the prediction follows the move
    that was really made.
    """
    best, last = (0.0, 0.0, np.inf), None
    for step in _STEPS:
        up, down = point + step * direction, point - step * direction
        if (up == down).all():
            break
        ends = function(up), function(down)
        predicted, measured = float(gradient @ (up - down)) / (2 * step), (ends[0] - ends[1]) / (2 * step)
        if last is not None:
            rounding = 2 * np.finfo(float).eps * (max(ends) or 1.0) / step
            doubt = abs(measured - predicted - last) + rounding
            best = min(best, (predicted, measured, doubt), key=lambda found: found[2])
            if doubt < _SETTLED * abs(measured) or rounding > best[2]:
                break
        last = measured - predicted
    return best
