"""The threshold at which a fitted line has the rate asked on new data, on average. It is ours."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold, check_cv

from .._batch import Floats

# In logits: more than the rounding of a score, so that scores which tie with the threshold all fall on its safe side.
_TIE_MARGIN = 1e-9


class HeldOutThreshold:
    """Making one checks that the samples suffice, so that a refusal comes before any fit."""

    def __init__(self, features: Any, positive: NDArray[np.bool_], name: str, rate: float, cv: Any):
        """`name` is "fpr" or "tpr". Either is the share of one class, the fixed one, that lies above the threshold."""
        self._features, self._rate = features, rate
        self._fixed = positive if name == "tpr" else ~positive
        self._margin = -_TIE_MARGIN if name == "tpr" else _TIE_MARGIN
        asked, kind = f"{name}={rate}", "positives" if name == "tpr" else "negatives"

        # With fewer, not one sample is expected beyond the threshold. The rounding is for 1 - 0.9, which is under 0.1.
        needed = math.ceil(round(1 / min(rate, 1 - rate), 6))
        if (count := np.count_nonzero(self._fixed)) < needed:
            raise ValueError(f"{asked} needs at least {needed:,} {kind} to set a threshold, but y has {count:,}")
        if isinstance(cv, numbers.Integral):  # unshuffled, the rate would depend on how the rows are sorted
            cv = StratifiedKFold(cv, shuffle=True, random_state=0)
        self._folds = list(check_cv(cv, positive, classifier=True).split(features, positive))
        if any(np.unique(positive[training]).size < 2 for training, _ in self._folds):
            raise ValueError("a fold of cv has only one class to train on; give more samples of the rare class")
        if (held := sum(np.count_nonzero(self._fixed[held_out]) for _, held_out in self._folds)) < needed:
            raise ValueError(f"{asked} needs at least {needed:,} held-out {kind}, but the folds of cv have {held:,}")

    def of(self, weights: Floats, refit: Callable[[NDArray[Any]], Floats]) -> float:
        """For the scores features @ weights. `refit` gives the weights that the same training gives on some rows."""
        past_own_threshold = []
        for training, held_out in self._folds:
            scores = self._features @ refit(training)
            own_threshold = self._quantile(scores[training][self._fixed[training]])
            past_own_threshold.append(scores[held_out][self._fixed[held_out]] - own_threshold)
        optimism = self._quantile(np.concatenate(past_own_threshold))
        return self._quantile((self._features @ weights)[self._fixed]) + optimism + self._margin

    def _quantile(self, scores: Floats) -> float:
        """On average, k/(n + 1) of new scores exceed the kth highest of n. Weibull's rule interpolates just that."""
        return float(np.quantile(scores, 1 - self._rate, method="weibull"))
