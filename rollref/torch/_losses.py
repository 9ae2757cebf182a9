"""The losses: a module to train with, and the thesis's functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .._batch import check_choice
from .._families.kde import KDE
from .._families.protocol import Family
from .._request import RATE_NAMES, Result, request_at
from .._training.columns import as_ignore_index
from .._training.loss import Loss
from ._arguments import labels_tensor
from ._operator import WANTED_RESULTS, differentiable_loss
from ._ranks import rank_and_count, whole_batch


class ROLLLoss(torch.nn.Module):
    """The loss to train with, as `rollref.roll_loss`: 1 - TPR at `fpr`, the FPR at `tpr`, or with neither the AOC.

    Call it with scores and labels of shape (n,), (n, 1) or (n, k). While a batch is no better than chance, the gradient
    is a wide AOC loss's.

    Parameters
    ----------
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores. You may assign another to `criterion.family` at any
        time.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.
    group : ProcessGroup, optional
        The data-parallel group, by default the world. Scores that carry a gradient are gathered from all of its ranks,
        which must all call the loss.
    gather : bool, optional
        If False, nothing is ever gathered, and each rank's scores are a batch of their own.

    Attributes
    ----------
    last : Result or None
        The result of the latest call that was not compiled. It is in no pickle or `state_dict`.

    Examples
    --------
    >>> import torch, rollref.torch
    >>> criterion = rollref.torch.ROLLLoss(fpr=0.5, family=rollref.KDE(1.0))
    >>> round(criterion(torch.tensor([0.0, 1.0, 0.0, 1.0]), [0, 0, 1, 1]).item(), 4)
    0.5
    """

    last: Result | None = None

    def __init__(
        self,
        *,
        fpr: float | Sequence[float] | None = None,  # arrays work too, but LightningCLI reads these hints
        tpr: float | Sequence[float] | None = None,
        family: Family = KDE(),
        ignore_index: float | None = None,
        group: torch.distributed.ProcessGroup | None = None,
        gather: bool = True,
    ):
        super().__init__()
        check_choice("gather", gather, (True, False))
        request = request_at(fpr, tpr)
        self._loss = Loss(request.objective, True, as_ignore_index(ignore_index))
        # In Python's floats, which `half()` does not round. One rate alone is the quickest to check again.
        self._rate = request.rates[0] if len(request.rates) == 1 else list(request.rates) or None
        self.family, self.group, self.gather = family, group, gather

    def forward(self, scores: Tensor, labels: ArrayLike) -> Tensor:
        training = isinstance(scores, Tensor) and scores.requires_grad and torch.is_grad_enabled()
        if self.gather and training and not scores.is_meta and rank_and_count(self.group)[1] > 1:
            scores, labels = whole_batch(scores, labels_tensor(labels), self.group)
        if torch.compiler.is_compiling():
            return differentiable_loss(self._loss, scores, labels, self._rate, self.family)
        results: list[Result] = []
        token = WANTED_RESULTS.set(results)
        try:
            return differentiable_loss(self._loss, scores, labels, self._rate, self.family)
        finally:
            WANTED_RESULTS.reset(token)
            self.last = results[-1] if results else None

    def __getstate__(self) -> dict[str, Any]:
        """Without `last`, which holds a batch's scores."""
        return {name: value for name, value in super().__getstate__().items() if name != "last"}

    def extra_repr(self) -> str:
        rate = f"{RATE_NAMES[self._loss.objective]}={self._rate}, " if self._rate else ""
        ignored = "" if self._loss.ignore_index is None else f", ignore_index={self._loss.ignore_index:g}"
        return f"{rate}family={self.family}{ignored}{'' if self.gather else ', gather=False'}"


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
    return differentiable_loss(Loss("aoc"), scores, labels, None, family)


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
    return differentiable_loss(Loss("tpr_at_fpr"), scores, labels, fpr, family)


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
    return differentiable_loss(Loss("fpr_at_tpr"), scores, labels, tpr, family)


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
    return differentiable_loss(Loss("exact_aoc"), scores, labels, None, family)
