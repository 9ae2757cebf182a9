"""The method chapter under KDE, in its order: objectives, forward pass, backward pass and bandwidths."""

from __future__ import annotations

from fractions import Fraction

import numpy as np
from scipy.integrate import quad
from scipy.special import expit

from .._batch import Floats, positive_number
from .._families.bandwidth import kdepy_bandwidth
from .._families.kde import KDE
from . import _stable
from ._stable import Rates, as_fractions, bisection, share
from .sheather_jones import isj, isj_logistic

AOC_RATES = tuple(Fraction(r, 100) for r in range(1, 100))
CAP = 10_000  # on v, in normalised units


# The objectives (sec:problem-formulation, sec:roll-formulation, sec:roll-aoc)


def auc(s0: Floats, s1: Floats, v0: float, v1: float) -> float:
    """AUC = the integral of TPR(FPR^-1(alpha)) over alpha from 0 to 1 (eq:objective-auc)."""
    return quad(lambda alpha: tpr(kde_threshold(s0, v0, alpha), s1, v1).item(), 0, 1)[0]


def tpr(tau: Floats, s1: Floats, v1: float) -> Floats:
    """TPR(tau) = 1 - F_1(tau) (eq:tpr-cdf). As printed, so it has no digits below 1e-16."""
    return 1 - kde_cdf(tau, s1, v1)


def fpr(tau: Floats, s0: Floats, v0: float) -> Floats:
    """FPR(tau) = 1 - F_0(tau) (eq:fpr-cdf). As printed, so it has no digits below 1e-16."""
    return 1 - kde_cdf(tau, s0, v0)


def tpr_at_fpr(s0: Floats, s1: Floats, alpha: Rates, v0: float, v1: float) -> Floats:
    """L = F_1(F_0^-1(1 - alpha)) (eq:roll-tpr-at-fpr)."""
    tau = kde_threshold(s0, v0, alpha)
    return kde_cdf(tau, s1, v1)


def fpr_at_tpr(s0: Floats, s1: Floats, alpha: Rates, v0: float, v1: float) -> Floats:
    """L = 1 - F_0(F_1^-1(1 - alpha)) (eq:roll-fpr-at-tpr).

    To keep a tiny loss's digits, `loss_and_grad` reflects the scores and takes `tpr_at_fpr`, as the thesis does.
    """
    tau = kde_threshold(s1, v1, alpha)
    return 1 - kde_cdf(tau, s0, v0)


def roll_gradient(df1_dtau: Floats, dtau_ds0: Floats, df1_ds1: Floats) -> tuple[Floats, Floats]:
    """dL/ds for y = 0 and for y = 1, for any family (eq:roll-gradient). A negative acts through the threshold."""
    return df1_dtau * dtau_ds0, df1_ds1


def aoc(s0: Floats, s1: Floats, v0: float, v1: float) -> float:
    """L = (1/100) sum_{r=1..99} L_TPR@FPR(r/100) (eq:roll-aoc)."""
    return float(tpr_at_fpr(s0, s1, AOC_RATES, v0, v1).sum()) / 100


def aoc_gradient(s0: Floats, s1: Floats, v0: float, v1: float) -> tuple[Floats, Floats]:
    """dL/ds = (1/100) sum_{r=1..99} dL_TPR@FPR(r/100)/ds, for y = 0 and for y = 1 (eq:roll-aoc-gradient)."""
    grad0, grad1 = kde_gradient(kde_threshold(s0, v0, AOC_RATES), s0, s1, v0, v1)
    return grad0.sum(axis=0) / 100, grad1.sum(axis=0) / 100


# The forward pass (sec:roll-kde-forward)


def sigma(x: Floats, v: float) -> Floats:
    """sigma(x; v) = 1/(1 + exp(-v x)) (eq:sigmoid-kernel)."""
    return expit(v * x)


def sigma_prime(x: Floats, v: float) -> Floats:
    """sigma'(x; v) = v sigma(x) (1 - sigma(x)) (eq:sigmoid-identity). sigma(-x) keeps that factor's digits."""
    return v * sigma(x, v) * sigma(-x, v)


def kde_cdf(tau: Floats, s: Floats, v: float) -> Floats:
    """F(tau) = mean sigma(tau - s)."""
    return sigma(tau - s, v).mean(axis=1, keepdims=True)


def kde_threshold(s0: Floats, v0: float, alpha: Rates) -> Floats:
    """tau = F_0^-1(1 - alpha), by bisection: tau is too low while FPR(tau) > alpha."""
    rates = as_fractions(alpha)
    too_low = _stable.more_above_than(rates, s0, v0)
    return bisection(too_low, *_stable.kde_bracket(rates, s0, v0))


# The backward pass, with the bandwidths frozen (sec:roll-kde-backward)


def kde_grad_y1(tau: Floats, s1: Floats, v1: float) -> Floats:
    """dF_1(tau)/ds = -sigma_1'(tau - s) / n_1 (eq:kde-grad-y1)."""
    return -sigma_prime(tau - s1, v1) / s1.size


def kde_pdf(tau: Floats, s1: Floats, v1: float) -> Floats:
    """dF_1(tau)/dtau = mean sigma_1'(tau - s) (eq:kde-dF1-dtau)."""
    return sigma_prime(tau - s1, v1).mean(axis=1, keepdims=True)


def dtau_ds(tau: Floats, s0: Floats, v0: float) -> Floats:
    """dtau/ds = sigma_0'(tau - s) / sum sigma_0'(tau - s) (eq:kde-grad-tau). In a gap it is 0/0: use `share`."""
    kernels = sigma_prime(tau - s0, v0)
    return kernels / kernels.sum(axis=1, keepdims=True)


def kde_gradient(tau: Floats, s0: Floats, s1: Floats, v0: float, v1: float) -> tuple[Floats, Floats]:
    """dL/ds for y = 0 and for y = 1 (eq:kde-grad-combined):

    y = 0:  mean sigma_1'(tau - s1) * sigma_0'(tau - s) / sum sigma_0'(tau - s0)
    y = 1:  -sigma_1'(tau - s) / n_1
    """
    return roll_gradient(kde_pdf(tau, s1, v1), share(tau, s0, v0), kde_grad_y1(tau, s1, v1))


def balance(grad0: Floats, grad1: Floats) -> tuple[Floats, Floats]:
    """The two sides of sum_{y=1} dL/ds = -sum_{y=0} dL/ds (eq:grad-balance)."""
    return grad1.sum(axis=-1), -grad0.sum(axis=-1)


# The bandwidths (sec:roll-numerical-stability, sec:kde-bandwidth)


def normaliser(s0: Floats, s1: Floats, family: KDE) -> float:
    """The batch's standard deviation, by which all scores are divided; 1 if they are all equal, or left raw."""
    batch = np.r_[s0, s1]
    return _stable.std(batch, family.ddof) if family.normalize and np.ptp(batch) > 0 else 1.0


def silverman(s: Floats) -> float:
    """h = 1.06 std n^(-1/5), with the population's standard deviation."""
    return 1.06 * _stable.std(s, 0) * s.size**-0.2


def rule_bandwidth(s: Floats, family: KDE) -> float:
    """h for one class's normalised scores: ISJ, or Silverman's rule where that fails, or 1 for a constant class.

    "auto" looks at both classes, so `bandwidths` has it. Here it is the ISJ that it starts from.
    """
    if callable(family.bandwidth):
        return positive_number("the value of the bandwidth rule", family.bandwidth(s))
    if np.ptp(s) == 0:
        return 1.0
    if family.bandwidth == "silverman":
        return silverman(s)
    if family.bandwidth == "kdepy":
        return kdepy_bandwidth(s)[0]
    return (isj_logistic(s) if family.bandwidth == "isj-logistic" else isj(s)) or silverman(s)


def capped_sharpness(h: float, widen: float) -> float:
    """v = min(1/h, 10,000), and then the scheduler's widening (sec:kde-bandwidth-scaling)."""
    return min(1 / h, CAP) / widen


def class_bandwidths(s0: Floats, s1: Floats, family: KDE) -> tuple[float, float]:
    """(h0, h1) in the units of the scores, as the thesis has them: normalise, apply the rule, cap and widen."""
    if isinstance(family.bandwidth, float | tuple):
        h0, h1 = family.widen * np.broadcast_to(family.bandwidth, 2)
    else:
        std = normaliser(s0, s1, family)
        h0, h1 = (std / capped_sharpness(rule_bandwidth(s / std, family), family.widen) for s in (s0, s1))
    return float(h0), float(h1)
