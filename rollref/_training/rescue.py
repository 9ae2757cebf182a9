"""The loss to train with: the thesis's, with a gradient of ours for a batch that is no better than chance."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from .._batch import Batch, as_batch
from .._families.kde import KDE
from .._families.protocol import Family
from .._numerics.moments import moments
from .._numerics.underflow import allows_underflow
from .._objectives import evaluate
from .._request import AOC, Request, Result, request_at, request_for

_RESCUE_BANDWIDTH = 0.5  # of the batch's standard deviation, which grows as the classes part, so kernels always reach


def roll_loss(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    family: Family = KDE(),
) -> Result:
    """The loss to train with: `tpr_at_fpr_loss` at `fpr`, `fpr_at_tpr_loss` at `tpr`, or with neither `aoc_loss`.

    One rule is ours. While the batch is no better than chance, which means TPR <= FPR on average over the rates, `grad`
    is the AOC loss's under a KDE whose bandwidth is half the batch's standard deviation, and `rescued` is True. A model
    that ranks backwards has its thresholds in a far tail of the measured class, where the thesis's gradient vanishes.
    Every other field of the `Result` is the loss's own.

    >>> import rollref
    >>> result = rollref.roll_loss([20, 21, 0, 1], [0, 0, 1, 1], fpr=0.01)
    >>> result.rescued, result.grad.round(4)
    (True, array([ 0.0043,  0.0038, -0.0038, -0.0043]))
    """
    return rescued_answer(request_at(fpr, tpr), as_batch(scores, labels), family)


@allows_underflow
def rescued_answer(request: Request, batch: Batch, family: Family) -> Result:
    """The thesis's answer, rescued if the batch needs it."""
    result = evaluate(request, batch, family)
    if math.fsum(result.tpr.tolist()) > math.fsum(result.fpr.tolist()):
        return result
    std = moments(batch.scores, batch.low, batch.high).std or 1.0  # as in normalising, when all scores are equal
    return replace(result, grad=evaluate(AOC, batch, KDE(_RESCUE_BANDWIDTH * std)).grad, rescued=True)


class Loss(NamedTuple):
    """One of the public losses, without its rate, which a framework may know only when the loss runs."""

    objective: str
    rescue: bool = False

    @allows_underflow
    def __call__(self, scores: ArrayLike, labels: ArrayLike, rate: Any, family: Family) -> Result:
        compute = rescued_answer if self.rescue else evaluate
        return compute(request_for(self.objective, rate), as_batch(scores, labels), family)
