"""The losses: a module to train with, and the thesis's functions."""

from __future__ import annotations

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .._batch import as_rates
from .._families.kde import KDE
from .._families.protocol import Family
from .._request import RATE_NAMES, objective_of
from ._arguments import labels_tensor
from ._operator import differentiable_loss
from ._ranks import rank_and_count, whole_batch

_DEFAULT = KDE()


class ROLLLoss(torch.nn.Module):
    """The loss to train with, as `rollref.roll_loss`: 1 - TPR at `fpr`, the FPR at `tpr`, or with neither the AOC.

    While a batch is no better than chance, the gradient is a wide AOC loss's. In a process group, scores that
    carry a gradient are gathered from all ranks, which must all call it. `family` may be reassigned at any time.

    >>> import torch, rollref.torch
    >>> criterion = rollref.torch.ROLLLoss(fpr=0.5, family=rollref.KDE(1.0))
    >>> round(criterion(torch.tensor([0.0, 1.0, 0.0, 1.0]), [0, 0, 1, 1]).item(), 4)
    0.5
    """

    def __init__(self, *, fpr: ArrayLike | None = None, tpr: ArrayLike | None = None, family: Family = _DEFAULT):
        super().__init__()
        self._objective, rate = objective_of(fpr, tpr)
        rates = [] if rate is None else as_rates(RATE_NAMES[self._objective], rate).tolist()
        self._rate = rates[0] if len(rates) == 1 else rates or None  # in Python's floats, which `half()` leaves alone
        self.family = family

    def forward(self, scores: Tensor, labels: ArrayLike) -> Tensor:
        if isinstance(scores, Tensor) and scores.requires_grad and torch.is_grad_enabled() and rank_and_count()[1] > 1:
            scores, labels = whole_batch(scores, labels_tensor(labels))
        return differentiable_loss(scores, labels, self._rate, self._objective, self.family, rescue=True)

    def extra_repr(self) -> str:
        rate = "" if self._rate is None else f"{RATE_NAMES[self._objective]}={self._rate}, "
        return f"{rate}family={self.family}"


def aoc_loss(scores: Tensor, labels: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """The area over the ROC curve, as `rollref.aoc_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.495
    """
    return differentiable_loss(scores, labels, None, "aoc", family, rescue=False)


def tpr_at_fpr_loss(scores: Tensor, labels: ArrayLike, fpr: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """1 - TPR at an FPR or several, as `rollref.tpr_at_fpr_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.tpr_at_fpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return differentiable_loss(scores, labels, fpr, "tpr_at_fpr", family, rescue=False)


def fpr_at_tpr_loss(scores: Tensor, labels: ArrayLike, tpr: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """The FPR at a TPR or several, as `rollref.fpr_at_tpr_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.fpr_at_tpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return differentiable_loss(scores, labels, tpr, "fpr_at_tpr", family, rescue=False)


def exact_aoc_loss(scores: Tensor, labels: ArrayLike, *, family: Family = _DEFAULT) -> Tensor:
    """The area over the ROC curve as an integral, as `rollref.exact_aoc_loss`.

    >>> import torch, rollref.torch
    >>> scores = torch.tensor([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.torch.exact_aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return differentiable_loss(scores, labels, None, "exact_aoc", family, rescue=False)
