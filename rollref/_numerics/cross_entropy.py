"""Binary cross-entropy of logits and its gradient, in a loop that the compiler can vectorise.

A call of exp or log1p would keep the loop scalar, and NumPy's own are vectorised in float64 only on processors with
AVX-512. So both are series here, on the one range that this loss needs. Each is right to about a unit of rounding.
"""

import math

import numpy as np
from numpy.typing import NDArray

from . import Floats
from .cells import vector_sum
from .error_free import two_sum
from .jit import fused_helper, kernel

CHUNK = 256  # terms that are added plainly, which is few enough to lose only a unit or two of rounding

# Both series end where the next term is below 1e-17. The highest power comes first, for Horner's rule.
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14, 0, -1))  # (exp(x) - 1)/x, for |x| <= ln(2)/2
_ATANH_SERIES = tuple(1 / k for k in range(33, 1, -2))  # (atanh(s) - s)/s^3 in powers of s^2, for s <= 1/3
_LN2_HEAD = round(math.log(2) * 2**32) / 2**32  # so short that its product with any exponent is exact
_LN2_TAIL = -4.2009150726810846e-11  # ln 2 less that
_ROUNDER = 1.5 * 2.0**52  # a sum with this is rounded to a whole number, which then stands in its lowest bits
_UNDERFLOW = 750.0  # exp(-750) is 0
_HEADROOM = 64  # binary orders, by which a power of two is kept above the subnormal numbers, which have no exponent


@kernel
def cross_entropy_sum(
    logits: Floats,
    positive: NDArray[np.bool_],
    weights: Floats,
    pos_weight: float,
    loss_unit: float,
    grad_unit: float,
    grad: Floats,
    terms: Floats,
) -> float:
    """`loss_unit` times the weighted sum of log(1 + exp(m)), where m is how far a logit errs.

    `grad` is set to `grad_unit` times that sum's derivative. `weights` is empty if all are 1, and `terms` is room for
    one chunk.
    """
    total = lost = 0.0
    for start in range(0, logits.size, CHUNK):
        rows = slice(start, min(start + CHUNK, logits.size))
        own_terms = terms[: rows.stop - start]
        _terms(logits[rows], positive[rows], pos_weight, loss_unit, grad_unit, grad[rows], own_terms)
        if weights.size:
            _scale(weights[rows], own_terms, grad[rows])
        total, error = two_sum(total, vector_sum(own_terms))
        lost += error
    return total + lost


@fused_helper
def _terms(
    logits: Floats,
    positive: NDArray[np.bool_],
    pos_weight: float,
    loss_unit: float,
    grad_unit: float,
    grad: Floats,
    terms: Floats,
) -> None:
    """Written in exp(-|m|), nothing overflows, and a confident sample's tiny loss and gradient keep their digits."""
    for i in range(logits.size):  # in a loop of its own, so that the processor can overlap more of the entries
        terms[i] = _exp_of_minus(abs(logits[i]))
    for i in range(logits.size):
        sign, weight = (-1.0, pos_weight) if positive[i] else (1.0, 1.0)
        wrong_by, decay = sign * logits[i], terms[i]
        grad[i] = (sign * weight * grad_unit) * ((1.0 if wrong_by > 0 else decay) / (1 + decay))
        terms[i] = (weight * loss_unit) * (max(wrong_by, 0.0) + _log1p(decay))


@fused_helper
def _exp_of_minus(x: float) -> float:
    """exp(-x) for x >= 0, as 2^k exp(r) with a whole k and a small r."""
    x = min(x, _UNDERFLOW)
    rounded = _ROUNDER - x * (1 / math.log(2))
    k = rounded - _ROUNDER
    r = (-x - k * _LN2_HEAD) - k * _LN2_TAIL
    series = 1 + r * _polynomial(_EXP_SERIES, r)
    power = np.int64((np.float64(rounded).view(np.int64) + (1023 + _HEADROOM)) << 52).view(np.float64)
    return (series * power) * 2.0**-_HEADROOM


@fused_helper
def _log1p(d: float) -> float:
    """log(1 + d) for d in [0, 1], as 2 atanh(s) with s = d/(2 + d). Its first term, 2s, is written as d - sd."""
    s = d / (2 + d)
    return d - s * (d - 2 * (s * s) * _polynomial(_ATANH_SERIES, s * s))


@fused_helper
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """By Horner's rule on the odd and the even powers apart, which halves the wait for each step."""
    odd = even = 0.0
    for j in range(0, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[j], even * (x * x) + coefficients[j + 1]
    return odd * x + even


@fused_helper
def _scale(weights: Floats, terms: Floats, grad: Floats) -> None:
    for i in range(weights.size):
        terms[i] *= weights[i]
        grad[i] *= weights[i]
