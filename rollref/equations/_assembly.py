"""From a user's batch and an objective's name to the equations, and back."""

from __future__ import annotations

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from .._batch import Batch, Floats, as_batch, varying_classes
from .._families.beta import Beta
from .._families.gaussian import Gaussian
from .._families.kde import KDE
from .._families.protocol import Family
from .._numerics.moments import exact_origin
from .._request import request_named
from . import _limits
from ._shapes import exact
from ._terms import Terms, beta_terms, gaussian_terms, kde_terms
from .auto import bandwidths
from .kde import AOC_RATES


def loss_and_grad(
    scores: ArrayLike, labels: ArrayLike, objective: str = "aoc", rate: ArrayLike | None = None, *, family: Family
) -> tuple[float, list[float], list[float]]:
    """The loss, its gradient and the thresholds, for KDE, Gaussian or Beta. It refuses what it cannot do accurately.

    objective: "aoc", or "tpr_at_fpr" or "fpr_at_tpr" with one rate or several, whose losses are averaged.
    """
    request, batch = request_named(objective, rate), as_batch(scores, labels)
    alpha, divisor = exact(request.rates) or list(AOC_RATES), request.divisor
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
        losses, grad0, grad1, tau = _tpr_at_fpr(s[~y], s[y], alpha, family, mirrored)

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


def _tpr_at_fpr(s0: Floats, s1: Floats, alpha: list[Fraction], family: Family, mirrored: bool) -> Terms:
    if isinstance(family, KDE):
        return kde_terms(s0, s1, alpha, family, mirrored)
    if isinstance(family, Gaussian):
        return gaussian_terms(s0, s1, alpha, family.ddof)
    return beta_terms(s0, s1, alpha)


def _origin(batch: Batch, family: Family) -> float:
    """A common offset to take off, which spares digits. Beta and a user's own rule could tell that it is gone."""
    if family.has_own_scale or family.bandwidth_rule == "callable":
        return 0.0
    return exact_origin(batch.low, batch.high)


def _check(batch: Batch, rates: int, family: Family) -> None:
    if not isinstance(family, KDE | Gaussian | Beta):
        raise ValueError(f"family must be an instance of KDE, Gaussian or Beta; for {family!r}, use rollref's losses")
    if rates * batch.scores.size > _limits.MOST_CELLS:
        raise ValueError(
            f"rates times scores is beyond this dense version's limit of {_limits.MOST_CELLS:,}; use rollref's losses"
        )
    if not family.has_bandwidths:
        list(varying_classes(batch, type(family).__name__))  # refuses a constant class
    if family.takes_probabilities and not 0 < batch.low <= batch.high < 1:
        raise ValueError("scores must lie strictly between 0 and 1; pass logits with Beta(logits=True)")
