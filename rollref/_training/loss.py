"""The two losses to train with, in NumPy."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from .._families.kde import KDE
from .._families.protocol import Family
from .._request import objective_of
from .columns import checked_layout
from .kinds import ROLLAlone, WithLogits
from .logits import checked_settings
from .results import LogitsResult


def roll_with_logits(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    roll_weight: float = 1.0,
    bandwidth: float = 0.5,
    ignore_index: float | None = None,
    num_labels: int | None = None,
    sample_weight: ArrayLike | None = None,
    pos_weight: ArrayLike | None = None,
) -> LogitsResult:
    """The loss to train with: binary cross-entropy, plus ROLL at `fpr`, at `tpr`, or with neither over all rates.

    The sum is ours. Its second term is eq:roll-tpr-at-fpr, eq:roll-fpr-at-tpr or eq:roll-aoc::

        L = mean cross-entropy of the logits + roll_weight * (the thesis's loss under KDE(bandwidth))

    Any finite logits with valid labels and sample weights give a finite loss and gradient. A batch or a column that
    lacks a class gets its cross-entropy alone, and a batch that is all ignored gives zero.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Logits, higher for positives. With `num_labels`, the shape is (n, num_labels).
    labels : array_like
        0/1, booleans or -1/+1, one for each logit. Soft labels are refused.
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    roll_weight : float, optional
        The ROLL term's weight, from 0 to 100,000 times the bandwidth.
    bandwidth : float, optional
        Both classes' bandwidth, in logits, from 1e-6 to 1e6.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient. Their logits are not read.
    num_labels : int, optional
        The number of labels that each sample has. Cross-entropy is then the mean over all entries, and the ROLL term
        the mean over the columns with both classes.
    sample_weight : array_like, optional
        Of shape (n,) or the labels' shape, finite and not negative. A sample of weight k counts as k copies of it, so
        the weights' unit does not matter, and an entry of weight 0 is ignored.
    pos_weight : float or array_like of shape (num_labels,), optional
        Multiplies the positives' cross-entropy, as in PyTorch. It changes neither the divisor nor the ROLL term.

    Returns
    -------
    LogitsResult
        The loss, its two terms and its gradient.

    Notes
    -----
    Cross-entropy fixes the scale of the logits, so the bandwidth needs no rule. The gradient is therefore the loss's
    true derivative, and has the right sign in every entry (eq:kde-grad-combined). No entry exceeds
    max(1, pos_weight) + roll_weight / (4 * bandwidth) in size. The loss is infinite only if `pos_weight` takes its true
    value past the largest float.

    Examples
    --------
    >>> import rollref
    >>> result = rollref.roll_with_logits([-1, 1, 0], [0, 0, 1], fpr=0.5, bandwidth=1.0)
    >>> round(result.cross_entropy, 4), result.roll, round(result.loss, 4)
    (0.7732, 0.5, 1.2732)
    """
    objective, rate = objective_of(fpr, tpr)
    loss = WithLogits(objective, *checked_settings(roll_weight, bandwidth), *checked_layout(ignore_index, num_labels))
    return loss(scores, labels, rate, sample_weight, pos_weight)


def roll_loss(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    family: Family = KDE(),
    ignore_index: float | None = None,
    num_labels: int | None = None,
) -> Any:
    """ROLL alone, to train with: `tpr_at_fpr_loss` at `fpr`, `fpr_at_tpr_loss` at `tpr`, or with neither `aoc_loss`.

    It can give up on samples that lie far from the threshold, so prefer `roll_with_logits` if the scores are logits.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. With `num_labels`, the shape is (n, num_labels).
    labels : array_like
        0/1, booleans or -1/+1, one for each score.
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.
    num_labels : int, optional
        The number of labels that each sample has. The loss is then the mean over the columns with both classes, and
        each is fitted and rescued alone.

    Returns
    -------
    Result, or with `num_labels` a MultilabelResult
        The loss and the gradient to train on.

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
    return ROLLAlone(objective, family, *checked_layout(ignore_index, num_labels))(scores, labels, rate)
