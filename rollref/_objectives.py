"""The three objectives, written once for every family."""

from __future__ import annotations

from numpy.typing import ArrayLike

from ._batch import Batch, as_batch
from ._families.answers import answer
from ._families.auto import default_rule
from ._families.kde import KDE
from ._families.protocol import Family, check_family
from ._numerics.underflow import allows_underflow
from ._request import AOC, EXACT_AOC, Request, Result, request_for


@allows_underflow
def aoc_loss(scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE()) -> Result:
    """The area over the ROC curve (AOC), as the thesis sums it from 99 rates.

    With F_0 and F_1 the fitted CDFs of the negatives and the positives (eq:roll-aoc, eq:roll-aoc-gradient)::

        L = (1/100) sum_{r=1..99} F_1(F_0^-1(1 - r/100))

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Result
        The loss, its gradient in the scores, the thresholds and the fits.

    Examples
    --------
    >>> import rollref
    >>> round(rollref.aoc_loss([0, 1, 0, 1], [0, 0, 1, 1]).loss, 6)
    0.495
    """
    return evaluate(AOC, as_batch(scores, labels), family)


@allows_underflow
def tpr_at_fpr_loss(scores: ArrayLike, labels: ArrayLike, fpr: ArrayLike, *, family: Family = KDE()) -> Result:
    """1 - TPR at a fixed FPR: F_1(F_0^-1(1 - fpr)) (eq:roll-tpr-at-fpr).

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    fpr : float or sequence of float
        The FPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Result
        The loss, its gradient in the scores, the thresholds and the fits.

    Examples
    --------
    >>> import rollref
    >>> round(rollref.tpr_at_fpr_loss([-1, 1, 0, 2], [0, 0, 1, 1], fpr=0.5, family=rollref.Gaussian()).loss, 6)
    0.158655
    """
    return evaluate(request_for("tpr_at_fpr", fpr), as_batch(scores, labels), family)


@allows_underflow
def fpr_at_tpr_loss(scores: ArrayLike, labels: ArrayLike, tpr: ArrayLike, *, family: Family = KDE()) -> Result:
    """FPR at a fixed TPR: 1 - F_0(F_1^-1(1 - tpr)) (eq:roll-fpr-at-tpr).

    The thesis gets this by reflecting the scores. We compute it directly, which spares the rounding in 1 - tpr.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    tpr : float or sequence of float
        The TPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Result
        The loss, its gradient in the scores, the thresholds and the fits.

    Examples
    --------
    >>> import rollref
    >>> round(rollref.fpr_at_tpr_loss([-1, 1, 1, 3], [0, 0, 1, 1], tpr=0.5, family=rollref.Gaussian()).loss, 6)
    0.02275
    """
    return evaluate(request_for("fpr_at_tpr", tpr), as_batch(scores, labels), family)


@allows_underflow
def exact_aoc(scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE()) -> float:
    """The integral of F_1(F_0^-1(1 - alpha)) over alpha (sec:roll-aoc).

    For the same fits it exceeds `aoc_loss` by at most 0.01. The default rule may choose other fits for each of the two.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    float
        One minus the fitted AUC. `exact_aoc_loss` adds the gradient.

    Examples
    --------
    >>> import rollref
    >>> round(rollref.exact_aoc([0, 1, 0, 1], [0, 0, 1, 1]), 6)
    0.5
    """
    return evaluate(EXACT_AOC, as_batch(scores, labels), family, gradient=False).loss


@allows_underflow
def exact_aoc_loss(scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE()) -> Result:
    """`exact_aoc` with its gradient, the integral of eq:roll-gradient over the rate. The thesis uses 99 rates instead.

    With alpha = 1 - F_0(t), each node t of the integral is a threshold whose weight is step * f_0(t), so that::

        grad = sum_t step f_0(t) f_1(t) (dt/ds through the negatives' fit - dt/ds through the positives' fit)

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Result
        The loss, its gradient and the fits. Its `thresholds`, `fpr` and `tpr` are empty.

    Examples
    --------
    >>> import rollref
    >>> result = rollref.exact_aoc_loss([0, 0], [0, 1], family=rollref.KDE(1.0))
    >>> round(result.loss, 6), result.grad.round(6)
    (0.5, array([ 0.166667, -0.166667]))
    """
    return evaluate(EXACT_AOC, as_batch(scores, labels), family)


def evaluate(request: Request, batch: Batch, family: Family, *, gradient: bool = True) -> Result:
    """Fit both classes, and compute the loss. Only the default rule's fits depend on what is asked."""
    check_family(family)
    if rule := default_rule(batch, family):
        return rule.answer(request, gradient)
    return answer(request, batch, family, family.fit_classes(batch), gradient=gradient)
