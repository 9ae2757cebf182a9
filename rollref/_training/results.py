"""What the training losses return, where the thesis's `Result` would not describe them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .._batch import Floats
from .._request import Result


class ROLLTerm(NamedTuple):
    """The thesis's loss of one column of logits, and the operating points behind it, as in `Result`."""

    loss: float
    thresholds: Floats
    fpr: Floats
    tpr: Floats


@dataclass(frozen=True, eq=False)
class LogitsResult:
    """The result of `roll_with_logits`.

    Attributes
    ----------
    loss : float
        `cross_entropy + roll_weight * roll`.
    grad : ndarray
        The derivative of the loss in each logit, in float64 and in the shape and order of `scores`.
    cross_entropy : float
        The weighted mean over the entries that are not ignored, or 0 if there is none.
    roll : float
        The thesis's loss, before `roll_weight`. It is the mean over the columns with both classes, or 0 if there is
        none.
    columns : tuple
        For each column, None if it lacks a class. Otherwise it has the column's own ROLL `loss`, and the `thresholds`,
        `fpr` and `tpr` of its operating points.

    Examples
    --------
    >>> import rollref
    >>> result = rollref.roll_with_logits([0, 0], [0, 1], fpr=0.25)
    >>> round(result.cross_entropy, 4), round(result.roll, 4), result.columns[0].tpr
    (0.6931, 0.75, array([0.25]))
    """

    loss: float
    grad: Floats
    cross_entropy: float
    roll: float
    columns: tuple[ROLLTerm | None, ...]


@dataclass(frozen=True, eq=False)
class MultilabelResult:
    """The result of `roll_loss` with `num_labels`.

    Attributes
    ----------
    loss : float
        The mean over the columns with both classes.
    grad : ndarray
        The gradient to train on, in float64 and in the shape of `scores`.
    columns : tuple
        Each column's own `Result`, or None for one that lacks a class.
    rescued : bool
        Whether any column was rescued.

    Examples
    --------
    >>> import rollref
    >>> result = rollref.roll_loss([[0, 5], [9, 6]], [[0, 0], [1, 0]], num_labels=2)
    >>> result.loss == result.columns[0].loss, result.columns[1]
    (True, None)
    """

    loss: float
    grad: Floats
    columns: tuple[Result | None, ...]
    rescued: bool
