"""The two losses to train with, as modules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .._batch import check_choice
from .._families.kde import KDE
from .._families.protocol import Family
from .._pickles import loss_state, public_in
from .._request import RATE_NAMES, request_at
from .._training.columns import as_ignore_index, as_num_labels, checked_layout
from .._training.kinds import AnyResult, ROLLAlone, WithLogits
from .._training.logits import checked_settings
from .._training.weights import as_pos_weights
from ._operator import WANTED_RESULTS, differentiable_loss
from ._ranks import Gathering

Rates = float | Sequence[float] | None  # arrays work too, but LightningCLI reads these hints


class _TrainingLoss(torch.nn.Module):
    """What both modules share. Every argument of theirs is also an attribute, which may be assigned at any time."""

    _SETTINGS: tuple[str, ...]  # the arguments that a pickle holds
    last: Any = None

    def __init__(self, loss: Any, fpr: Rates, tpr: Rates, group: torch.distributed.ProcessGroup | None, gather: bool):
        """`loss` has the other settings, and takes its objective from the rates."""
        super().__init__()
        check_choice("gather", gather, (True, False))
        self._loss = loss
        self._set_rate(fpr, tpr)
        self.group, self.gather = group, gather

    def _value(self, scores: Tensor, labels: ArrayLike, *weights: Any) -> Tensor:
        gathering = Gathering(self.group) if self.gather else None
        if torch.compiler.is_compiling():
            self.last = None
            return differentiable_loss(self._loss, scores, labels, self._rate, gathering, *weights)
        results: list[AnyResult] = []
        token = WANTED_RESULTS.set(results)
        try:
            return differentiable_loss(self._loss, scores, labels, self._rate, gathering, *weights)
        finally:
            WANTED_RESULTS.reset(token)
            self.__dict__["last"] = results[-1] if results else None  # a module's own way to assign is slow

    @property
    def fpr(self) -> Rates:
        return self._rate if self._loss.objective == "tpr_at_fpr" else None

    @fpr.setter
    def fpr(self, value: Rates) -> None:
        self._set_rate(value, self.tpr)

    @property
    def tpr(self) -> Rates:
        return self._rate if self._loss.objective == "fpr_at_tpr" else None

    @tpr.setter
    def tpr(self, value: Rates) -> None:
        self._set_rate(self.fpr, value)

    def _set_rate(self, fpr: Rates, tpr: Rates) -> None:
        request = request_at(fpr, tpr)
        self._loss = self._loss._replace(objective=request.objective)
        # In Python's floats, which `half()` does not round. One rate alone is the quickest to check again.
        self._rate = request.rates[0] if len(request.rates) == 1 else list(request.rates) or None

    @property
    def ignore_index(self) -> float | None:
        return self._loss.ignore_index

    @ignore_index.setter
    def ignore_index(self, value: float | None) -> None:
        self._loss = self._loss._replace(ignore_index=as_ignore_index(value))

    @property
    def num_labels(self) -> int | None:
        return self._loss.num_labels

    @num_labels.setter
    def num_labels(self, value: int | None) -> None:
        self._loss = self._loss._replace(num_labels=as_num_labels(value))

    def __getstate__(self) -> dict[str, Any]:
        """What any module has, and the settings by their public names. `last` tells of a batch, and is left out."""
        own = {"last", "_loss", "_rate", *self._SETTINGS}
        state = {name: value for name, value in super().__getstate__().items() if name not in own}
        return state | {"settings": {name: getattr(self, name) for name in self._SETTINGS}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(loss_state(state))
        kind = ROLLLoss if isinstance(self, ROLLLoss) else ROLLWithLogitsLoss  # a subclass may take other arguments
        kind.__init__(self, **state.pop("settings"))
        state["_buffers"] = self._buffers | state["_buffers"]  # an older release's loss had none
        super().__setstate__(state)

    def _described(self, own_settings: str) -> str:
        words = [f"{RATE_NAMES[self._loss.objective]}={self._rate}"] if self._rate else []
        words.append(own_settings)
        if self.ignore_index is not None:
            words.append(f"ignore_index={self.ignore_index:g}")
        if self.num_labels is not None:
            words.append(f"num_labels={self.num_labels}")
        if not self.gather:
            words.append("gather=False")
        return ", ".join(words)


@public_in("rollref.torch")
class ROLLWithLogitsLoss(_TrainingLoss, torch.nn.BCEWithLogitsLoss):
    """The loss to train with, in place of `BCEWithLogitsLoss`. As `rollref.roll_with_logits`, it adds ROLL to that.

    Call it with logits and labels of shape (n,) or (n, 1). Any finite logits with valid labels give a finite loss and
    gradient, so an ordinary shuffled loader works. A logit that is not finite makes both NaN, so that a `GradScaler`
    skips the step, and the logger "rollref.torch" reports it. Every argument is an attribute, which you may assign.

    A call also takes the keyword `sample_weight`, of shape (n,) or the labels' shape. A sample of weight k counts as k
    copies of it. No gradient flows to the weights.

    Parameters
    ----------
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    roll_weight : float, optional
        The ROLL term's weight.
    bandwidth : float, optional
        Both classes' bandwidth, in logits.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.
    num_labels : int, optional
        The number of labels that each sample has. Logits and labels then have the shape (n, num_labels).
    group : ProcessGroup, optional
        The data-parallel group, by default the world. Logits that carry a gradient are gathered from all of its ranks,
        which must all call the loss.
    gather : bool, optional
        If False, nothing is ever gathered, and each rank's logits are a batch of their own.
    pos_weight : float, sequence of float or Tensor, optional
        Multiplies the positives' cross-entropy, as in `BCEWithLogitsLoss`, and like that loss keeps a tensor as a
        buffer. It is one number, or one for each label, and does not touch the ROLL term.
    weight, reduction : optional
        Only None and "mean" are accepted, since a rate belongs to the whole batch. Use `sample_weight`.

    Attributes
    ----------
    last : LogitsResult or None
        The result of the latest call, with the terms `cross_entropy` and `roll`. It is None if that call was compiled,
        and is in no pickle or `state_dict`.

    Examples
    --------
    >>> import torch, rollref.torch
    >>> criterion = rollref.torch.ROLLWithLogitsLoss(fpr=0.5)
    >>> round(criterion(torch.zeros(4), [0, 0, 1, 1]).item(), 4), round(criterion.last.roll, 4)
    (1.1931, 0.5)
    """

    _SETTINGS = "fpr", "tpr", "roll_weight", "bandwidth", "ignore_index", "num_labels", "group", "gather", "pos_weight"

    def __init__(
        self,
        *,
        fpr: float | Sequence[float] | None = None,
        tpr: float | Sequence[float] | None = None,
        roll_weight: float = 1.0,
        bandwidth: float = 0.5,
        ignore_index: float | None = None,
        num_labels: int | None = None,
        group: torch.distributed.ProcessGroup | None = None,
        gather: bool = True,
        pos_weight: float | Sequence[float] | Tensor | None = None,
        weight: None = None,
        reduction: str = "mean",
    ):
        loss = WithLogits("aoc", *checked_settings(roll_weight, bandwidth), *checked_layout(ignore_index, num_labels))
        super().__init__(loss, fpr, tpr, group, gather)
        self.pos_weight, self.weight, self.reduction = pos_weight, weight, reduction

    def forward(self, scores: Tensor, labels: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Tensor:
        return self._value(scores, labels, sample_weight, self.pos_weight)

    @property
    def roll_weight(self) -> Any:
        return self._loss.roll_weight

    @roll_weight.setter
    def roll_weight(self, value: float) -> None:
        self._set_term(value, self.bandwidth)

    @property
    def bandwidth(self) -> Any:
        return self._loss.bandwidth

    @bandwidth.setter
    def bandwidth(self, value: float) -> None:
        self._set_term(self.roll_weight, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "family":
            raise AttributeError("ROLLWithLogitsLoss has no family; assign its bandwidth, or use ROLLLoss")
        if (name == "weight" and value is not None) or (name == "reduction" and value != "mean"):
            raise ValueError(
                f"ROLLWithLogitsLoss takes no {name} but {'None' if name == 'weight' else 'the mean'}, since a rate "
                "belongs to the whole batch; to weight samples, call it with sample_weight="
            )
        if name == "pos_weight":
            self._set_pos_weight(value)
        else:
            super().__setattr__(name, value)

    def _set_pos_weight(self, value: Any) -> None:
        """A tensor is a buffer, as in PyTorch's loss. Plain numbers hide that buffer, so that nothing rounds them."""
        is_tensor = isinstance(value, Tensor)
        if not (is_tensor and (value.is_meta or torch.compiler.is_compiling())):
            checked = as_pos_weights(value.detach() if is_tensor else value, self.num_labels)
        self._buffers["pos_weight"] = value if is_tensor else None
        self.__dict__.pop("pos_weight", None)
        if value is not None and not is_tensor:
            self.__dict__["pos_weight"] = checked if np.ndim(value) else checked[0]

    def _set_term(self, roll_weight: float, bandwidth: float) -> None:
        roll_weight, bandwidth = checked_settings(roll_weight, bandwidth)
        self._loss = self._loss._replace(roll_weight=roll_weight, bandwidth=bandwidth)

    def extra_repr(self) -> str:
        pos_weight = "" if self.pos_weight is None else f", pos_weight={self.pos_weight}"
        return self._described(f"roll_weight={self.roll_weight}, bandwidth={self.bandwidth}{pos_weight}")


@public_in("rollref.torch")
class ROLLLoss(_TrainingLoss):
    """ROLL alone, as `rollref.roll_loss`: 1 - TPR at `fpr`, the FPR at `tpr`, or with neither the AOC.

    Call it with scores and labels of shape (n,) or (n, 1), with both classes present. While a batch is no better than
    chance, the gradient is a wide AOC loss's. Every argument is also an attribute, which you may assign.

    Parameters
    ----------
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.
    num_labels : int, optional
        The number of labels that each sample has. Scores and labels then have the shape (n, num_labels).
    group : ProcessGroup, optional
        The data-parallel group, by default the world. Scores that carry a gradient are gathered from all of its ranks,
        which must all call the loss.
    gather : bool, optional
        If False, nothing is ever gathered, and each rank's scores are a batch of their own.

    Attributes
    ----------
    last : Result, MultilabelResult or None
        The result of the latest call. It is None if that call was compiled, and is in no pickle or `state_dict`.

    Examples
    --------
    >>> import torch, rollref.torch
    >>> criterion = rollref.torch.ROLLLoss(fpr=0.5, family=rollref.KDE(1.0))
    >>> round(criterion(torch.tensor([0.0, 1.0, 0.0, 1.0]), [0, 0, 1, 1]).item(), 4)
    0.5
    """

    _SETTINGS = "fpr", "tpr", "family", "ignore_index", "num_labels", "group", "gather"

    def __init__(
        self,
        *,
        fpr: float | Sequence[float] | None = None,
        tpr: float | Sequence[float] | None = None,
        family: Family = KDE(),
        ignore_index: float | None = None,
        num_labels: int | None = None,
        group: torch.distributed.ProcessGroup | None = None,
        gather: bool = True,
    ):
        super().__init__(ROLLAlone("aoc", family, *checked_layout(ignore_index, num_labels)), fpr, tpr, group, gather)

    def forward(self, scores: Tensor, labels: ArrayLike) -> Tensor:
        return self._value(scores, labels)

    @property
    def family(self) -> Family:
        return self._loss.family

    @family.setter
    def family(self, value: Family) -> None:
        self._loss = self._loss._replace(family=value)

    def extra_repr(self) -> str:
        return self._described(f"family={self.family}")
