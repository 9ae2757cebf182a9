"""Each family's equations, put in their order: the fit, the thresholds, the loss and the gradient."""

from __future__ import annotations

import numpy as np

from .._batch import Floats
from .._families.kde import KDE
from . import _limits
from ._shapes import Rates
from .adaptive import adaptive_gradient, sharpness, through_normaliser
from .kde import kde_cdf, kde_gradient, kde_threshold, normaliser
from .parametric import (
    beta_cdf,
    beta_gradient,
    beta_params,
    beta_threshold,
    gaussian_cdf,
    gaussian_fit,
    gaussian_gradient,
    gaussian_threshold,
)

Terms = tuple[Floats, Floats, Floats, Floats]  # a row per rate: the loss, dL/ds0, dL/ds1 and tau


def kde_terms(s0: Floats, s1: Floats, alpha: Rates, family: KDE, mirrored: bool = False) -> Terms:
    """TPR at an FPR under KDE. `mirrored` says that the scores are negated and the classes swapped."""
    given = family.bandwidth_rule == "given"
    if family.adapts_bandwidths and family.bandwidth_rule not in ("given", "silverman"):
        raise ValueError("the thesis has no derivative of ISJ; rollref's losses do")

    std = 1.0 if given else normaliser(s0, s1, family)
    for s in s0, s1:
        _limits.require_distinct(s, std)
    s0, s1 = s0 / std, s1 / std
    v0, dv0_ds = _class_sharpness(s0, 0, family, mirrored)
    v1, dv1_ds = _class_sharpness(s1, 1, family, mirrored)

    tau = kde_threshold(s0, v0, alpha)
    _limits.require_digits(max(v0, v1) * (np.abs(tau).ravel() + np.abs(tau - s0).min(axis=1) + 1 / v0))
    losses = kde_cdf(tau, s1, v1)

    if family.freezes_bandwidths:
        grad0, grad1 = kde_gradient(tau, s0, s1, v0, v1)
    else:
        grad0, grad1 = adaptive_gradient(tau, s0, s1, v0, v1, dv0_ds, dv1_ds)
        batch = np.r_[s0, s1]
        if family.normalize and not given and np.ptp(batch) > 0:
            grad0, grad1 = np.hsplit(through_normaliser(np.hstack([grad0, grad1]), batch, family.ddof), [s0.size])
    return losses, grad0 / std, grad1 / std, tau * std


def _class_sharpness(s: Floats, y: int, family: KDE, mirrored: bool) -> tuple[float, Floats]:
    """v and dv/ds for class y. Mirroring must change neither which given bandwidth it has, nor what a rule sees."""
    if isinstance(family.bandwidth, float | tuple):
        h = np.broadcast_to(family.bandwidth, 2)[1 - y if mirrored else y]
        return 1 / family.widen / h, 0 * s
    if not mirrored:
        return sharpness(s, family)
    v, dv_ds = sharpness(-s, family)
    return v, -dv_ds


def gaussian_terms(s0: Floats, s1: Floats, alpha: Rates, ddof: int) -> Terms:
    """TPR at an FPR under the Gaussian."""
    (_, std0), (mean1, std1) = gaussian_fit(s0, ddof), gaussian_fit(s1, ddof)
    tau = gaussian_threshold(s0, alpha, ddof)
    _limits.require_digits([np.abs(s0).max() / std0, max(np.abs(tau).max(), np.abs(s1).max()) / std1])
    return gaussian_cdf(tau, mean1, std1), *gaussian_gradient(s0, s1, alpha, ddof), tau


def beta_terms(y0: Floats, y1: Floats, alpha: Rates) -> Terms:
    """TPR at an FPR under Beta, on logits."""
    a1, b1 = beta_params(y1)
    tau = beta_threshold(y0, alpha)
    return beta_cdf(tau, a1, b1), *beta_gradient(tau, y0, y1), tau
