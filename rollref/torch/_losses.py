"""The thesis's losses, as functions."""

from __future__ import annotations

from numpy.typing import ArrayLike
from torch import Tensor

from .._families.kde import KDE
from .._families.protocol import Family
from .._training.kinds import ThesisLoss
from ._operator import differentiable_loss


def aoc_loss(scores: Tensor, labels: ArrayLike, *, family: Family = KDE()) -> Tensor:
    """The area over the ROC curve, as `rollref.aoc_loss`.

    Parameters
    ----------
    scores : Tensor of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Tensor
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.495
    """
    return differentiable_loss(ThesisLoss("aoc", family), scores, labels, None)


def tpr_at_fpr_loss(scores: Tensor, labels: ArrayLike, fpr: ArrayLike, *, family: Family = KDE()) -> Tensor:
    """1 - TPR at an FPR or several, as `rollref.tpr_at_fpr_loss`.

    Parameters
    ----------
    scores : Tensor of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    fpr : float or sequence of float
        The FPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Tensor
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.tpr_at_fpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return differentiable_loss(ThesisLoss("tpr_at_fpr", family), scores, labels, fpr)


def fpr_at_tpr_loss(scores: Tensor, labels: ArrayLike, tpr: ArrayLike, *, family: Family = KDE()) -> Tensor:
    """The FPR at a TPR or several, as `rollref.fpr_at_tpr_loss`.

    Parameters
    ----------
    scores : Tensor of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    tpr : float or sequence of float
        The TPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Tensor
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.fpr_at_tpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return differentiable_loss(ThesisLoss("fpr_at_tpr", family), scores, labels, tpr)


def exact_aoc_loss(scores: Tensor, labels: ArrayLike, *, family: Family = KDE()) -> Tensor:
    """The area over the ROC curve as an integral, as `rollref.exact_aoc_loss`.

    Parameters
    ----------
    scores : Tensor of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Tensor
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.exact_aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return differentiable_loss(ThesisLoss("exact_aoc", family), scores, labels, None)
