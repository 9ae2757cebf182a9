"""Bandwidth rules, with score normalisation, the fallbacks and the cap, and their derivatives.

The thesis divides the scores by the batch's standard deviation S (sec:roll-numerical-stability), applies a rule, and
caps v = 1/h (sec:kde-bandwidth). Only the bandwidth can tell, so we leave the scores alone and use

    H = S max(rule(scores / S), 1e-4)
"""

import math
import threading
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._batch import Floats, positive_number
from .._numerics import isj
from .._numerics.moments import Moments, exact_origin

RULES = ("auto", "isj", "silverman", "kdepy", "isj-logistic")
Rule = str | Callable[[Floats], float]

CAPPED_H = 1e-4  # h in normalised units, at the cap v = 10,000
_KDEPY_PAD = 6.0  # in normalised units, whatever the class's spread: this is why KDEpy's ISJ depends on scale
_LEAST_PAD = 1e-304  # below this, the grid's step would underflow
LOGISTIC_FACTOR = (3 / math.pi**3.5) ** 0.2  # AMISE-optimal logistic scale over Gaussian bandwidth
_WARNING_FILTERS = threading.Lock()  # they are global, and two threads could leave them changed


class Choice(NamedTuple):
    """A bandwidth in the units of the scores, before `widen`, and how it came about."""

    h: float
    rule: str
    fallback: bool = False
    capped: bool = False
    root: isj.FixedPoint | None = None
    reason: str = ""  # why "auto" left ISJ


def choose(rule: Rule, scores: Floats, own: Moments, scale: float) -> Choice:
    """Apply a rule to one class, given its moments and S. A named rule needs the scores sorted."""
    if callable(rule):
        choice = Choice(scale * positive_number("the value of the bandwidth rule", rule(scores / scale)), "callable")
    elif scores[0] == scores[-1]:
        choice = Choice(scale, "constant", fallback=True)
    elif rule == "kdepy":
        h, failed = kdepy_bandwidth(scores, scale)
        choice = Choice(scale * h, "kdepy-silverman" if failed else "kdepy", fallback=failed)
    elif rule == "silverman":
        choice = Choice(_silverman(own), rule)
    else:
        choice = _sheather_jones(rule, scores, scale) or Choice(_silverman(own), "silverman", fallback=True)
    return choice._replace(h=CAPPED_H * scale, capped=True) if choice.h < CAPPED_H * scale else choice


def log_gradient(choice: Choice, scores: Floats, own: Moments) -> tuple[Floats, float]:
    """d log H: per sorted score of the class with S fixed, and per log S."""
    if choice.rule == "given":
        return np.zeros(scores.size), 0.0
    if choice.rule == "callable" or choice.rule.startswith("kdepy"):
        raise ValueError(f"the {choice.rule!r} bandwidth has no known derivative; use 'isj' or 'silverman'")
    if choice.capped or choice.rule in ("constant", "auto"):
        return np.zeros(scores.size), 1.0
    if choice.root is None:
        return log_std_gradient(scores, own), 0.0  # eq:silverman-dv-df

    # H is a constant times sqrt(t) times the range, on a grid from (least - pad) to (greatest + pad).
    span, pad = scores[-1] - scores[0], choice.root.pad
    by_score, by_bottom, by_top = isj.log_root_gradient(scores, choice.root)
    half = 0.5 / (span + 2 * pad)
    by_score *= half
    by_pad = half * (by_top - by_bottom)
    follows_span = pad == span / 2
    by_span = 1 / span + (by_pad / 2 if follows_span else 0.0)
    # Scores tied at an end share that end's derivative equally, so the order of the batch does not matter.
    least, greatest = by_score[: scores.searchsorted(scores[0], "right")], by_score[scores.searchsorted(scores[-1]) :]
    least += (half * by_bottom - by_span) / least.size
    greatest += (half * by_top + by_span) / greatest.size
    return by_score, 0.0 if follows_span else by_pad * pad


def log_std_gradient(scores: Floats, sample: Moments) -> Floats:
    """d log std / ds = (s - mean) / (n variance), for scores that belong to the sample. `ddof` drops out."""
    result = sample.deviations(scores)
    result /= sample.std
    result *= 1 / sample.n / sample.std
    return result


def _silverman(own: Moments) -> float:
    """h = 1.06 std n^(-1/5), with the population's standard deviation (sec:kde-bandwidth)."""
    return 1.06 * own.std * own.n**-0.2


def _sheather_jones(rule: str, scores: Floats, scale: float) -> Choice | None:
    """The rule "isj" or "isj-logistic" for sorted scores, or None where ISJ fails."""
    span = float(scores[-1] - scores[0])
    # KDEpy scales the root by the range where the grid's width would be consistent. The thesis's results rest on that.
    pad, unit = (max(span / 2, _KDEPY_PAD * scale), span) if rule == "isj" else (span / 2, 2 * span * LOGISTIC_FACTOR)
    if pad < _LEAST_PAD:
        return None
    root = isj.fixed_point(scores, pad)
    return None if root is None else Choice(math.sqrt(root.t) * unit, rule, root=root)


def kdepy_bandwidth(scores: Floats, scale: float = 1.0) -> tuple[float, bool]:
    """KDEpy's own ISJ for scores / scale, and whether that failed.

    It then gives its own Silverman rule, min(sample std, IQR/1.349) (3n/4)^(-1/5), which is not the thesis's.
    """
    from KDEpy.bw_selection import improved_sheather_jones

    # KDEpy fails an assertion at a large offset. Removing it only where that is exact keeps distinct scores distinct.
    column = ((scores - exact_origin(scores.min(), scores.max())) / scale)[:, None]
    with np.errstate(all="ignore"):
        try:
            return float(improved_sheather_jones(column)), False
        except ValueError:
            return kdepy_silverman(column[:, 0]), True


def kdepy_silverman(scores: Floats) -> float:
    """KDEpy's own Silverman rule."""
    from KDEpy.bw_selection import silvermans_rule

    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns of many ties; a fit records the fallback
        return float(silvermans_rule(scores[:, None]))
