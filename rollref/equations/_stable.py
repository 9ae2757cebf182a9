"""Forms of the equations that survive underflow and rounding, where the printed ones do not."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logsumexp, ndtri, softmax

from .._batch import Floats

Rates = float | Sequence[float] | Sequence[Fraction] | Floats

_MOST_HALVINGS = 120  # a root at 0 has no neighbouring float within reach; by then it is right to 1e-36 of the bracket
_WHOLE_COUNT = 1e-12  # a rate this close to k/n is k/n, so that 0.05, 1/20 and 1 - 0.95 agree


def as_fractions(alpha: Rates) -> list[Fraction]:
    """One rate or several as fractions, so that 1 - alpha loses nothing."""
    return [Fraction(rate) for rate in np.ravel(np.asarray(alpha)).tolist()]


def column(values: Sequence[Any]) -> Floats:
    return np.array(values, dtype=float)[:, None]


def bisection(too_low: Callable[[Floats], Any], low: Floats, high: Floats) -> Floats:
    """Halve each bracket (appendix:kde-bisection), until its ends are neighbouring floats."""
    for _ in range(_MOST_HALVINGS):
        tau = (low + high) / 2
        if not ((low < tau) & (tau < high)).any():
            break
        rise = too_low(tau)
        low, high = np.where(rise, tau, low), np.where(rise, high, tau)
    return tau


def more_above_than(alpha: list[Fraction], s: Floats, v: float) -> Callable[[Floats], Any]:
    """The test 1 - F(tau) > alpha, in a form that works across a gap, where F is flat to rounding.

    Count the scores above tau whole. What is left is the tails that reach up past tau against those that reach down,
    and those are compared in logarithms.
    """
    n = s.size
    whole = column([round(n * rate) for rate in alpha])
    rest = column([n * rate - round(n * rate) for rate in alpha])
    rest[(np.abs(rest) <= _WHOLE_COUNT * n) & (whole > 0) & (whole < n)] = 0

    def test(tau: Floats) -> Any:
        above, log_tails = s > tau, log_expit(-v * np.abs(tau - s))
        surplus = (above.sum(axis=1, keepdims=True) - whole) - rest
        with np.errstate(divide="ignore"):
            up = np.hstack([np.where(above, -np.inf, log_tails), np.log(np.maximum(surplus, 0))])
            down = np.hstack([np.where(above, log_tails, -np.inf), np.log(np.maximum(-surplus, 0))])
        return logsumexp(up, axis=1, keepdims=True) > logsumexp(down, axis=1, keepdims=True)

    return test


def kde_bracket(alpha: list[Fraction], s: Floats, v: float) -> tuple[Floats, Floats]:
    """The (1 - alpha) quantiles of the lowest kernel and of the highest, between which the class's lies."""
    reach = (np.log(column([1 - rate for rate in alpha])) - np.log(column(alpha))) / v
    return s.min() + reach, s.max() + reach


def share(tau: Floats, s0: Floats, v0: float) -> Floats:
    """`dtau_ds`, by a softmax of logarithms. In a gap, every kernel and their sum underflow."""
    return softmax(log_expit(v0 * (tau - s0)) + log_expit(v0 * (s0 - tau)), axis=1)


def adaptive_tau(tau: Floats, s0: Floats, v0: float, dv0_ds: Floats) -> Floats:
    """`adaptive_dtau_ds`, with n rho_0 / sum sigma_0' taken as a mean over the shares, which cannot underflow."""
    shares = share(tau, s0, v0)
    return shares - (shares * (tau - s0)).sum(axis=1, keepdims=True) / v0 * dv0_ds


def std(s: Floats, ddof: int) -> float:
    """The standard deviation, taken in units of a power of two so that the squares stay in range."""
    unit = 2.0 ** np.frexp(np.ptp(s))[1]
    return float(unit * (s / unit).std(ddof=ddof))


def normal_quantiles(alpha: list[Fraction]) -> Floats:
    """Phi^-1(1 - alpha), from the nearer tail, which has the digits."""
    return column([ndtri(float(1 - rate)) if 2 * rate > 1 else -ndtri(float(rate)) for rate in alpha])


def centred_probabilities(y: Floats) -> Floats:
    """s - mean(s) for s = sigmoid(y). Near 1, it comes from 1 - s, which has the digits there."""
    s, t = expit(y), expit(-y)
    return s - s.mean() if s.mean() < 0.5 else t.mean() - t
