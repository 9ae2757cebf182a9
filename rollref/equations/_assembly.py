"""From a user's batch to each family's equations in their order, and back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from .._batch import Batch, Floats, as_batch, varying_classes
from .._families.kde import KDE
from .._families.protocol import Family
from .._numerics.moments import exact_origin
from .._request import request_named
from . import _limits, parametric
from ._stable import Rates, as_fractions
from .adaptive import adaptive_gradient, sharpness, through_normaliser
from .auto import bandwidths
from .kde import AOC_RATES, kde_cdf, kde_gradient, kde_threshold, normaliser

Terms = tuple[Floats, Floats, Floats, Floats]  # a row per rate: the loss, dL/ds0, dL/ds1 and tau


def loss_and_grad(
    scores: ArrayLike, labels: ArrayLike, objective: str = "aoc", rate: ArrayLike | None = None, *, family: Family
) -> tuple[float, list[float], list[float]]:
    """The loss, its gradient and the thresholds, put together from the plain equations.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    objective : {"aoc", "tpr_at_fpr", "fpr_at_tpr"}, optional
        Which loss.
    rate : float or sequence of float, optional
        The FPR or the TPR that is held fixed. Several rates give the mean of their losses.
    family : KDE, Gaussian or Beta
        Only its settings are read.

    Returns
    -------
    loss : float
        The loss.
    grad, thresholds : list of float
        The gradient in the order of the scores, and a threshold for each rate.

    Raises
    ------
    ValueError
        For what it cannot do accurately: `Custom`, adaptive ISJ or adaptive "auto", Beta shapes outside 0.05 to 1e4, a
        threshold a million widths from 0 or from its class, and more than 10^7 rates times scores. The message says
        what to use.
    """
    request, batch = request_named(objective, rate), as_batch(scores, labels)
    alpha, divisor = as_fractions(request.rates) or list(AOC_RATES), request.divisor
    _check(batch, len(alpha), family)

    origin = _origin(batch, family)
    s = logit(batch.scores) if family.takes_probabilities else batch.scores - origin
    y, mirrored = batch.positive, objective == "fpr_at_tpr"
    if isinstance(family, KDE) and family.bandwidth == "auto" and family.freezes_bandwidths:
        with np.errstate(under="ignore", over="ignore"):
            family = KDE(bandwidths(s[~y], s[y], family, objective, rate))
    if mirrored:  # negate the scores, swap the classes and take 1 - alpha (sec:roll-formulation)
        s, y, alpha = -s, ~y, [1 - each for each in alpha]
    with np.errstate(under="ignore", over="ignore"):
        losses, grad0, grad1, tau = _TERMS[family.name](s[~y], s[y], alpha, family, mirrored)

    grad = np.empty(s.size)
    grad[~y], grad[y] = grad0.sum(axis=0) / divisor, grad1.sum(axis=0) / divisor
    if mirrored:
        grad, tau = -grad, -tau
    thresholds = tau.ravel() + origin
    if family.takes_probabilities:  # back from logits
        grad, thresholds = grad / (batch.scores * (1 - batch.scores)), expit(thresholds)
    if not np.isfinite(grad).all():
        raise ValueError(f"these scores overflow the plain formulas; {_limits.INSTEAD}")
    return float(losses.sum()) / divisor, grad.tolist(), thresholds.tolist()


def kde_terms(s0: Floats, s1: Floats, alpha: Rates, family: KDE, mirrored: bool) -> Terms:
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


def gaussian_terms(s0: Floats, s1: Floats, alpha: Rates, family: Any, mirrored: bool) -> Terms:
    """TPR at an FPR under the Gaussian."""
    (_, std0), (mean1, std1) = parametric.gaussian_fit(s0, family.ddof), parametric.gaussian_fit(s1, family.ddof)
    tau = parametric.gaussian_threshold(s0, alpha, family.ddof)
    _limits.require_digits([np.abs(s0).max() / std0, max(np.abs(tau).max(), np.abs(s1).max()) / std1])
    return parametric.gaussian_cdf(tau, mean1, std1), *parametric.gaussian_gradient(s0, s1, alpha, family.ddof), tau


def beta_terms(y0: Floats, y1: Floats, alpha: Rates, family: Any, mirrored: bool) -> Terms:
    """TPR at an FPR under Beta, on logits."""
    a1, b1 = parametric.beta_params(y1)
    tau = parametric.beta_threshold(y0, alpha)
    return parametric.beta_cdf(tau, a1, b1), *parametric.beta_gradient(tau, y0, y1), tau


_TERMS: dict[str, Callable[..., Terms]] = {"kde": kde_terms, "gaussian": gaussian_terms, "beta": beta_terms}


def _origin(batch: Batch, family: Family) -> float:
    """A common offset to take off, which spares digits. Beta and a user's own rule could tell that it is gone."""
    if family.has_own_scale or family.bandwidth_rule == "callable":
        return 0.0
    return exact_origin(batch.low, batch.high)


def _check(batch: Batch, rates: int, family: Family) -> None:
    if not isinstance(family, Family) or family.name not in _TERMS:
        raise ValueError(f"family must be an instance of a built-in family; for {family!r}, use rollref's losses")
    if rates * batch.scores.size > _limits.MOST_CELLS:
        raise ValueError(
            f"rates times scores is beyond this dense version's limit of {_limits.MOST_CELLS:,}; use rollref's losses"
        )
    if not family.has_bandwidths:
        list(varying_classes(batch, type(family).__name__))  # refuses a constant class
    if family.takes_probabilities and not 0 < batch.low <= batch.high < 1:
        raise ValueError("scores must lie strictly between 0 and 1; pass logits with Beta(logits=True)")
