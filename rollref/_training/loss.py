"""The loss to train with, and the form in which the frameworks hold any of the public losses."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from .._batch import as_batch
from .._families.kde import KDE
from .._families.protocol import Family
from .._numerics.underflow import allows_underflow
from .._objectives import evaluate
from .._request import Result, objective_of, request_for
from .columns import as_ignore_index, mean_over_columns


def roll_loss(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    family: Family = KDE(),
    ignore_index: float | None = None,
) -> Result:
    """The loss to train with: `tpr_at_fpr_loss` at `fpr`, `fpr_at_tpr_loss` at `tpr`, or with neither `aoc_loss`.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, k)
        Finite numbers, higher for positives. With several columns, the loss is the mean over those that have both
        classes, and each is fitted and rescued alone.
    labels : array_like
        0/1, booleans or -1/+1, one for each score.
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.

    Returns
    -------
    Result
        The loss and the gradient to train on. `columns` has each column's own result.

    Notes
    -----
    One rule is ours, and we call it the rescue. A model that ranks backwards has its thresholds in a far tail of the
    other class, where the thesis's gradient vanishes. So while the fitted TPR is no more than the FPR, on average over
    the rates, `grad` is the AOC loss's under a KDE whose bandwidth is half the batch's standard deviation. `rescued` is
    then True, and every other field is still that of the loss that was asked for.

    Examples
    --------
    >>> import rollref
    >>> result = rollref.roll_loss([20, 21, 0, 1], [0, 0, 1, 1], fpr=0.01)
    >>> result.rescued, result.grad.round(4)
    (True, array([ 0.0043,  0.0038, -0.0038, -0.0043]))
    """
    objective, rate = objective_of(fpr, tpr)
    return Loss(objective, True, as_ignore_index(ignore_index))(scores, labels, rate, family)


class Loss(NamedTuple):
    """One of the public losses, without its rate, which a framework may know only when the loss runs."""

    objective: str
    for_training: bool = False  # `roll_loss`, and not one of the thesis's functions
    ignore_index: float | None = None

    @allows_underflow
    def __call__(self, scores: ArrayLike, labels: ArrayLike, rate: Any, family: Family) -> Result:
        request = request_for(self.objective, rate)
        if self.for_training:
            return mean_over_columns(request, scores, labels, family, self.ignore_index)
        return evaluate(request, as_batch(scores, labels), family)
