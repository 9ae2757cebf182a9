"""The public functions."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import jax.numpy as jnp
from jax import Array
from numpy.typing import ArrayLike

from .._batch import check_column
from .._families.kde import KDE
from .._families.protocol import Family, check_family
from .._request import objective_of
from .._training.columns import checked_layout
from .._training.kinds import ROLLAlone, ThesisLoss, WithLogits
from .._training.logits import checked_settings
from ._arguments import loss_and_terms
from ._bridge import is_traced


def roll_with_logits(
    scores: Array,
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
    axis_name: Hashable | None = None,
    return_terms: bool = False,
) -> Any:
    """The loss to train with, as `rollref.roll_with_logits`: binary cross-entropy plus ROLL.

    Any finite logits with valid labels and sample weights give a finite loss and gradient. Both kinds of weight may be
    traced, and no gradient flows to them.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Logits, higher for positives. With `num_labels`, the shape is (n, num_labels).
    labels : array_like
        0/1, booleans or -1/+1, one for each logit. Soft labels are refused.
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    roll_weight : float, optional
        The ROLL term's weight. It cannot be traced.
    bandwidth : float, optional
        Both classes' bandwidth, in logits. It cannot be traced.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.
    num_labels : int, optional
        The number of labels that each sample has.
    sample_weight : array_like, optional
        Of shape (n,) or the labels' shape, finite and not negative. A sample of weight k counts as k copies of it, so
        the weights' unit does not matter, and an entry of weight 0 is ignored.
    pos_weight : float or array_like of shape (num_labels,), optional
        Multiplies the positives' cross-entropy, as in PyTorch. It changes neither the divisor nor the ROLL term.
    axis_name : hashable, optional
        Under `pmap` or `shard_map`, this gives the loss of all that axis's shards together. Treat it as you would a
        `pmean` of their losses.
    return_terms : bool, optional
        Whether to return the two terms as well, to log them.

    Returns
    -------
    Array, or with `return_terms` a pair
        The loss, as a scalar in the scores' dtype but at least float32. The pair suits `has_aux`: it is the loss, and
        a dict with the keys "cross_entropy" and "roll". The terms count as constants in a derivative.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> round(rollref.jax.roll_with_logits(jax.numpy.zeros(4), [0, 0, 1, 1], fpr=0.5).item(), 4)
    1.1931
    """
    objective, rate = objective_of(fpr, tpr)
    if is_traced((roll_weight, bandwidth)):
        raise ValueError("roll_weight and bandwidth cannot be traced; make them static arguments of jit")
    loss = WithLogits(objective, *checked_settings(roll_weight, bandwidth), *checked_layout(ignore_index, num_labels))
    value, cross_entropy, roll = loss_and_terms(loss, scores, labels, rate, axis_name, sample_weight, pos_weight)
    return (value, {"cross_entropy": cross_entropy, "roll": roll}) if return_terms else value


def roll_loss(
    scores: Array,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    family: Family = KDE(),
    ignore_index: float | None = None,
    num_labels: int | None = None,
    axis_name: Hashable | None = None,
) -> Array:
    """ROLL alone, as `rollref.roll_loss`: 1 - TPR at `fpr`, the FPR at `tpr`, or with neither the AOC.

    While a batch is no better than chance, the gradient is a wide AOC loss's.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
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
        The number of labels that each sample has. The loss is then the mean over the columns with both classes.
    axis_name : hashable, optional
        Under `pmap` or `shard_map`, this gives the loss of all that axis's shards together. Treat it as you would a
        `pmean` of their losses.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.roll_loss(scores, [0, 0, 1, 1], fpr=0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    objective, rate = objective_of(fpr, tpr)
    check_family(family)
    loss = ROLLAlone(objective, family, *checked_layout(ignore_index, num_labels))
    return loss_and_terms(loss, scores, labels, rate, axis_name)[0]


def aoc_loss(scores: Array, labels: ArrayLike, *, family: Family = KDE()) -> Array:
    """The area over the ROC curve, as `rollref.aoc_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.495
    """
    return _of_the_thesis("aoc", scores, labels, None, family)


def tpr_at_fpr_loss(scores: Array, labels: ArrayLike, fpr: ArrayLike, *, family: Family = KDE()) -> Array:
    """1 - TPR at an FPR or several, as `rollref.tpr_at_fpr_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    fpr : float or sequence of float
        The FPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.tpr_at_fpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _of_the_thesis("tpr_at_fpr", scores, labels, fpr, family)


def fpr_at_tpr_loss(scores: Array, labels: ArrayLike, tpr: ArrayLike, *, family: Family = KDE()) -> Array:
    """The FPR at a TPR or several, as `rollref.fpr_at_tpr_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    tpr : float or sequence of float
        The TPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.fpr_at_tpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _of_the_thesis("fpr_at_tpr", scores, labels, tpr, family)


def exact_aoc_loss(scores: Array, labels: ArrayLike, *, family: Family = KDE()) -> Array:
    """The area over the ROC curve as an integral, as `rollref.exact_aoc_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.exact_aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _of_the_thesis("exact_aoc", scores, labels, None, family)


def _of_the_thesis(objective: str, scores: Array, labels: Any, rate: Any, family: Family) -> Array:
    check_column("scores", jnp.asarray(scores).shape)
    check_family(family)
    return loss_and_terms(ThesisLoss(objective, family), scores, labels, rate)[0]
