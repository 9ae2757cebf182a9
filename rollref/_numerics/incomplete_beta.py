"""The incomplete beta function I_x(a, b), its quantiles, and its derivatives in both shapes, by one quadrature.

Everything is in logit space, where no quantile rounds to 0 or 1. With p = a/(a+b) and q = 1 - p, a point is
d = logit(x) - log(a/b), its distance from the mode of the logit's density

    g = x^a (1-x)^b / B(a, b),     log g(d) = log g(0) + a log(x/p) + b log((1-x)/q)

I is the integral of g, and dI/da that of g (log x - E log x), where E log x = psi(a) - psi(a+b). Likewise for b, with
1 - x. We integrate the tail that lies away from x = (a+1)/(a+b+2), where g falls steadily, and subtract for the other.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from . import Floats
from .jit import helper, kernel

# Rules are rows of nodes and of weights. The double-exponential one, on (0, inf), runs far enough for a tail as slow as
# exp(-1e-5 w), and is left early otherwise. Gauss-Legendre, on (0, 1), bridges two nearby points.
_U = np.arange(-45, 241) / 12
_TAIL_RULE = np.exp(_U - np.exp(-_U)) * np.array([np.ones_like(_U), (1 + np.exp(-_U)) / 12])
_SHORT_RULE = (np.array(np.polynomial.legendre.leggauss(10)) + np.array([[1], [0]])) / 2
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B_2, B_4, ...
_SERIES_FROM = 12.0  # the asymptotic series are exact to rounding from here on

# Columns of the table that `evaluate` and `quantiles` return. The last two are dd/d log a and dd/d log b with I and
# the mode held fixed, that is -(a dI/da)/g and -(b dI/db)/g; the quotient stays finite where g underflows.
BELOW, ABOVE, LOG_DENSITY, BY_LOG_A, BY_LOG_B = range(5)

_Tail = tuple[float, float, float, float]  # a point d, and `_integrals` over the whole tail beyond it
_NOTHING = (math.nan, 0.0, 0.0, 0.0)


class Shapes(NamedTuple):
    a: float
    b: float
    turn: float  # the d of x = (a+1)/(a+b+2)
    log_peak: float  # log g(0)
    bias_a: float  # E log(x/p)
    bias_b: float  # E log((1-x)/q)


def shapes(a: float, b: float) -> Shapes:
    """The constants, in forms where the large terms of log-gamma and digamma have cancelled by hand."""
    remainder = _stirling_remainder(a) + _stirling_remainder(b) - _stirling_remainder(a + b)
    log_peak = 0.5 * math.log(1 / (1 / a + 1 / b) / (2 * math.pi)) - remainder
    both = _digamma_minus_log(a + b)
    turn = math.log1p(1 / a) - math.log1p(1 / b)
    return Shapes(a, b, turn, log_peak, _digamma_minus_log(a) - both, _digamma_minus_log(b) - both)


def evaluate(shape: Shapes, d: Floats) -> Floats:
    """The table at the points d. It is quickest when they are in order."""
    table = np.empty((d.size, 5))
    _fill_table(shape, d, table)
    return table


def quantiles(shape: Shapes, rates: Floats, upper: bool) -> tuple[Floats, Floats]:
    """The points d with these masses above them (or below), and the table there."""
    points, table = np.empty(rates.size), np.empty((rates.size, 5))
    _find_quantiles(shape, rates, upper, points, table)
    return points, table


@kernel
def _fill_table(shape: Shapes, d: Floats, table: Floats) -> None:
    for above in (False, True):
        known, backwards = _NOTHING, d.size > 0 and (d[0] < d[-1]) == above
        for i in range(d.size):  # from the outside in, so that each point can build on the last
            r = d.size - 1 - i if backwards else i
            if (d[r] > shape.turn) == above:
                known = _fill_row(shape, d[r], known, table[r])


@kernel
def _find_quantiles(shape: Shapes, rates: Floats, upper: bool, points: Floats, table: Floats) -> None:
    """Newton's method on the log of the smaller tail, which is concave, so it converges from any start.

    SciPy's inverse saturates at small shapes, and is wrong at some large ones.
    """
    for above in (False, True):
        outer, d, backwards = _NOTHING, 0.0, rates.size > 0 and (rates[0] < rates[-1]) != (above == upper)
        for i in range(rates.size):
            r = rates.size - 1 - i if backwards else i
            if (upper == (rates[r] <= 0.5)) != above:
                continue
            row, target, close = table[r], math.log(min(rates[r], 1 - rates[r])), False
            for _ in range(2000):
                here = _fill_row(shape, d, outer, row)
                integrated = (d > shape.turn) == above
                tail = row[ABOVE if above else BELOW]
                log_ratio = math.log(here[1]) if integrated else math.log(tail) - row[LOG_DENSITY]
                miss = row[LOG_DENSITY] + log_ratio - target
                if close:
                    break
                d += (miss if above else -miss) * math.exp(log_ratio)
                close = abs(miss) < 3e-8  # convergence is quadratic, so that step was the last
            else:
                raise ArithmeticError("a Beta quantile did not converge")
            points[r], outer = d, here


@helper
def _fill_row(shape: Shapes, d: float, known: _Tail, row: Floats) -> _Tail:
    """Fill in the table at d, and return the tail there. A `known` tail a little further out saves most of the work."""
    a, b, turn, log_peak, bias_a, bias_b = shape
    above = d > turn
    hop = (known[0] - d if above else d - known[0]) if (known[0] > turn) == above else math.inf
    if above:  # I_x(a, b) = 1 - I_(1-x)(b, a)
        a, b, bias_a, bias_b = b, a, bias_b, bias_a
    e = max(-d if above else d, -1e50)
    log_p, log_q = -math.log1p(b / a), -math.log1p(a / b)
    log_x, log_y = -_log_mixture(log_p, log_q, -e), -_log_mixture(log_q, log_p, e)  # x/p and (1-x)/q
    if abs(e) < 0.1:  # the linear terms of a log_x + b log_y cancel, and at large shapes take most digits with them
        p, q = a / (a + b), b / (a + b)
        log_density = log_peak - (a + b) * math.log1p(q * _exp_remainder(-p * e) + p * _exp_remainder(q * e))
    else:
        log_density = log_peak + a * log_x + b * log_y

    x, y = math.exp(log_p + log_x), math.exp(log_q + log_y)
    length = 1 / (abs(a * y - b * x) + math.sqrt((a + b) * x * y) + 1)  # over which g changes, by slope and curvature
    if 0 <= hop < length:
        mass, moment_x, moment_y = _integrals(a, b, x, y, hop, _SHORT_RULE)
        change_x, change_y = _changes(x, y, hop)
        factor = math.exp(a * change_x + b * change_y)
        mass += factor * known[1]
        moment_x += factor * (known[2] + known[1] * change_x)
        moment_y += factor * (known[3] + known[1] * change_y)
    else:
        mass, moment_x, moment_y = _integrals(a, b, x, y, length, _TAIL_RULE)

    by_a, by_b = -a * (moment_x + mass * (log_x - bias_a)), -b * (moment_y + mass * (log_y - bias_b))
    tail = math.exp(log_density + math.log(mass))
    row[LOG_DENSITY] = log_density
    row[BELOW], row[ABOVE] = (1 - tail, tail) if above else (tail, 1 - tail)
    row[BY_LOG_A], row[BY_LOG_B] = (-by_b, -by_a) if above else (by_a, by_b)
    return d, mass, moment_x, moment_y


@helper
def _integrals(a: float, b: float, x: float, y: float, scale: float, rule: Floats) -> tuple[float, float, float]:
    """Down from x = 1 - y: the integrals of g, of g times the change in log x, and in log y, each divided by g at x."""
    mass = moment_x = moment_y = 0.0
    for j in range(rule.shape[1]):
        change_x, change_y = _changes(x, y, scale * rule[0, j])
        term = rule[1, j] * math.exp(a * change_x + b * change_y)
        mass += term
        moment_x += term * change_x
        moment_y += term * change_y
        if term < 1e-18 * mass:
            break
    return scale * mass, scale * moment_x, scale * moment_y


@helper
def _changes(x: float, y: float, w: float) -> tuple[float, float]:
    """In log x and log y, when the logit falls by w. They differ by w, so compute the one that can be far smaller."""
    if x < 0.75:
        change = -math.log1p(x * math.expm1(-w))
        return change - w, change
    change = -math.log1p(y * math.expm1(w))
    return change, change + w


@helper
def _log_mixture(log_p: float, log_q: float, d: float) -> float:
    """log(p + q e^d), for p + q = 1."""
    if abs(d) < 1:
        return math.log1p(math.exp(log_q) * math.expm1(d))
    return max(log_p, log_q + d) + math.log1p(math.exp(-abs(log_p - log_q - d)))


@helper
def _exp_remainder(x: float) -> float:
    """e^x - 1 - x, for |x| < 0.1."""
    total = 0.0
    for k in range(12, 1, -1):
        total = (total + 1) * x / k
    return total * x


def _stirling_remainder(x: float) -> float:
    if x < _SERIES_FROM:
        return math.lgamma(x) - ((x - 0.5) * math.log(x) - x + 0.5 * math.log(2 * math.pi))
    return sum(number / (2 * k * (2 * k - 1)) * x ** (1 - 2 * k) for k, number in enumerate(_BERNOULLI, 1))


def _digamma_minus_log(x: float) -> float:
    if x < _SERIES_FROM:
        return float(digamma(x)) - math.log(x)
    return -0.5 / x - sum(number / (2 * k) * x ** (-2 * k) for k, number in enumerate(_BERNOULLI, 1))
