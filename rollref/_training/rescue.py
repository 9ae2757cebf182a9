"""The rescue, which is ours: another gradient for a batch that is no better than chance."""

import math
from dataclasses import replace

from .._batch import Batch
from .._families.kde import KDE
from .._families.protocol import Family
from .._numerics.moments import moments
from .._objectives import evaluate
from .._request import AOC, Request, Result

_RESCUE_BANDWIDTH = 0.5  # of the batch's standard deviation, which grows as the classes part, so kernels always reach


def rescued_answer(request: Request, batch: Batch, family: Family) -> Result:
    """The thesis's answer, rescued if the batch needs it."""
    result = evaluate(request, batch, family)
    if math.fsum(result.tpr.tolist()) > math.fsum(result.fpr.tolist()):
        return result
    std = moments(batch.scores, batch.low, batch.high).std or 1.0  # as in normalising, when all scores are equal
    return replace(result, grad=evaluate(AOC, batch, KDE(_RESCUE_BANDWIDTH * std)).grad, rescued=True)
