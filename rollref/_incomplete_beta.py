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
from scipy.special import betainccinv, betaincinv, digamma

from ._batch import Floats
from ._jit import helper, kernel

# A double-exponential rule on (0, inf). It runs far enough for a tail as slow as exp(-1e-6 w), and stops early otherwise.
_U = np.arange(-45, 241) / 12
_NODES = np.exp(_U - np.exp(-_U))
_WEIGHTS = _NODES * (1 + np.exp(-_U)) / 12
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B_2, B_4, ...
_SERIES_FROM = 12.0  # the asymptotic series are exact to rounding from here on

# Columns of the table that `evaluate` and `quantiles` return. The last two are dd/d log a and dd/d log b with I and
# the mode held fixed, that is -(a dI/da)/g and -(b dI/db)/g; the quotient stays finite where g underflows.
BELOW, ABOVE, LOG_DENSITY, BY_LOG_A, BY_LOG_B = range(5)


class Shapes(NamedTuple):
    a: float
    b: float
    log_peak: float  # log g(0)
    bias_a: float  # E log(x/p)
    bias_b: float  # E log((1-x)/q)


def shapes(a: float, b: float) -> Shapes:
    """The constants, in forms where the large terms of log-gamma and digamma have cancelled by hand."""
    remainder = _stirling_remainder(a) + _stirling_remainder(b) - _stirling_remainder(a + b)
    log_peak = 0.5 * math.log(1 / (1 / a + 1 / b) / (2 * math.pi)) - remainder
    both = _digamma_minus_log(a + b)
    return Shapes(a, b, log_peak, _digamma_minus_log(a) - both, _digamma_minus_log(b) - both)


def quantiles(shape: Shapes, rates: Floats, upper: bool) -> tuple[Floats, Floats]:
    """The points d with these masses above them (or below), and the table there."""
    # SciPy's inverse usually spares every Newton step, but it saturates, and at some shapes is wrong. It is a guess.
    x = (betainccinv if upper else betaincinv)(shape.a, shape.b, rates)
    with np.errstate(all="ignore"):
        d = np.log(x / (1 - x) * (shape.b / shape.a))
    return d, _solve(shape, rates, upper, d)


@kernel
def evaluate(shape: Shapes, d: Floats) -> Floats:
    table = np.empty((d.size, 5))
    for r in range(d.size):
        _fill_row(shape, d[r], table[r])
    return table


@kernel
def _solve(shape: Shapes, rates: Floats, upper: bool, d: Floats) -> Floats:
    """Newton's method on the log of the smaller tail, which is concave, so it converges from the mode."""
    table = np.empty((d.size, 5))
    for r in range(d.size):
        row, target = table[r], math.log(min(rates[r], 1 - rates[r]))
        above = upper == (rates[r] <= 0.5)
        d[r] = d[r] if math.isfinite(d[r]) else 0.0
        close = False
        for attempt in range(2000):
            near_is_above, log_ratio = _fill_row(shape, d[r], row)
            if above != near_is_above:
                log_ratio = math.log(row[ABOVE if above else BELOW]) - row[LOG_DENSITY]
            miss = row[LOG_DENSITY] + log_ratio - target
            if attempt == 0 and d[r] != 0 and not abs(miss) < 1:
                d[r] = 0.0
            elif close or abs(miss) < 1e-14:
                break
            else:
                d[r] += (miss if above else -miss) * math.exp(log_ratio)
                close = abs(miss) < 1e-8  # convergence is quadratic, so that step was the last
        else:
            raise ArithmeticError("a Beta quantile did not converge")
    return table


@helper
def _fill_row(shape: Shapes, d: float, row: Floats) -> tuple[bool, float]:
    """Returns whether the upper tail was the one integrated, and the log of that tail over g."""
    a, b, log_peak, bias_a, bias_b = shape
    above = d > math.log1p(1 / a) - math.log1p(1 / b)
    if above:  # I_x(a, b) = 1 - I_(1-x)(b, a)
        a, b, bias_a, bias_b, d = b, a, bias_b, bias_a, -d
    d = max(d, -1e50)
    log_p, log_q = -math.log1p(b / a), -math.log1p(a / b)
    log_x, log_y = -_log_mixture(log_p, log_q, -d), -_log_mixture(log_q, log_p, d)  # x/p and (1-x)/q
    if abs(d) < 0.1:  # the linear terms of a log_x + b log_y cancel, and at large shapes take most digits with them
        p, q = a / (a + b), b / (a + b)
        log_density = log_peak - (a + b) * math.log1p(q * _exp_remainder(-p * d) + p * _exp_remainder(q * d))
    else:
        log_density = log_peak + a * log_x + b * log_y
    ratio, moment_x, moment_y = _lower_tail(a, b, math.exp(log_p + log_x), math.exp(log_q + log_y))
    by_a, by_b = -a * (moment_x + ratio * (log_x - bias_a)), -b * (moment_y + ratio * (log_y - bias_b))
    tail = math.exp(log_density + math.log(ratio))
    row[LOG_DENSITY] = log_density
    row[BELOW], row[ABOVE] = (1 - tail, tail) if above else (tail, 1 - tail)
    row[BY_LOG_A], row[BY_LOG_B] = (-by_b, -by_a) if above else (by_a, by_b)
    return above, math.log(ratio)


@helper
def _lower_tail(a: float, b: float, x: float, y: float) -> tuple[float, float, float]:
    """The integrals below x = 1 - y of g, of g times the change in log x, and in log y, each divided by g at x."""
    scale = 1 / (abs(a * y - b * x) + math.sqrt((a + b) * x * y) + 1)  # g's slope and curvature set its length
    mass = moment_x = moment_y = 0.0
    for j in range(_NODES.size):
        w = scale * _NODES[j]
        # The two changes differ by w. Compute the one that can be far smaller than w.
        if x < 0.75:
            change_y = -math.log1p(x * math.expm1(-w))
            change_x = change_y - w
        else:
            change_x = -math.log1p(y * math.expm1(w))
            change_y = change_x + w
        term = _WEIGHTS[j] * math.exp(a * change_x + b * change_y)
        mass += term
        moment_x += term * change_x
        moment_y += term * change_y
        if term < 1e-18 * mass:
            break
    return scale * mass, scale * moment_x, scale * moment_y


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
