"""How far a fitted answer is from the scores' own ROC, and how far the default rule lets it be.

An *error* here is a fitted value less the scores' own, with its sign.
"""

import math
from typing import NamedTuple

import numpy as np

from .._batch import Floats
from .._numerics.own_roc import own_auc, share_errors
from .._request import Request, Result

# Tolerances fall as m^-0.4 in the smaller class's size, as smoothing's bias does, down to floors that matter to nobody.
_DECAY = -0.4
_RATE_FLOOR, _RATE_FACTOR = 0.02, 1 / 2
_AREA_FLOOR, _AREA_FACTOR = 0.01, 1 / 5
# A class of one score would otherwise have a tolerance of 1, which promises nothing. Above 1/2, the cap can be met
# with a wide kernel on that score. The AOC's 99 points have no cap, since there the rule would narrow that kernel.
_ASKED_RATE_CAP = 0.6
AIM = 0.5  # of the tolerance, for a fit that has to be narrowed at all


class OwnROC(NamedTuple):
    """The ROC curve of the scores themselves, held as the two sorted classes."""

    negatives: Floats
    positives: Floats

    def accepts(self, request: Request, result: Result) -> bool:
        """Whether the value at each rate asked, or for an AOC the area alone, is within tolerance. NaN is not."""
        if request.objective == "exact_aoc":
            return abs(result.loss - self.area()) <= self.area_tolerance()
        _, worst, total = self._compare(request, result)
        if math.isnan(total):
            return False
        if request.rates:
            return worst <= self.rate_tolerance(request)
        return abs(total) / request.divisor <= self.area_tolerance()

    def area(self) -> float:
        """The area over the curve: the share of pairs that are in the wrong order, a tie counting half."""
        return 1 - own_auc(self.negatives, self.positives)

    def errors(self, request: Request, result: Result) -> Floats:
        """The error of the measured class's rate, at each rate of the fixed class."""
        return self._compare(request, result)[0]

    def area_tolerance(self) -> float:
        return max(_AREA_FLOOR, _AREA_FACTOR * self._noise())

    def rate_tolerance(self, request: Request, share: float = 1.0) -> float:
        """That share of a rate's tolerance, but no less than one score of the measured class, up to the cap.

        Without that floor the rule would narrow to resolve a single score. In batches with one to three positives, the
        gradient then spikes to over a thousand times its median.
        """
        one_score = 1 / self[1 - request.fixed].size
        tolerance = max(share * max(_RATE_FLOOR, _RATE_FACTOR * self._noise()), one_score)
        return min(tolerance, _ASKED_RATE_CAP) if request.rates else tolerance

    def _noise(self) -> float:
        return min(self.negatives.size, self.positives.size) ** _DECAY

    def _compare(self, request: Request, result: Result) -> tuple[Floats, float, float]:
        """The errors, the largest size among them, and their sum."""
        errors = np.empty(result.tpr.size)
        if request.fixed:
            return errors, *share_errors(self.positives, self.negatives, result.tpr, result.fpr, errors)
        return errors, *share_errors(self.negatives, self.positives, result.fpr, result.tpr, errors)
