"""The part of fitting a KDE that no bandwidth changes."""

import numpy as np

from .._batch import MAX_MAGNITUDE, Batch, Floats
from .._numerics.moments import Moments, moments, pooled
from .._numerics.sorting import sort_classes, take
from . import bandwidth as rules


class SortedBatch:
    """What both fits need of a batch. Only a bandwidth rule needs its spread, so that is computed on demand."""

    def __init__(self, batch: Batch, normalize: bool, ddof: int):
        # A sample's slot is where its gradient is kept while it is summed.
        self.sorted, self.slots = sort_classes(batch.scores, batch.positive, batch.low, batch.high)
        self._varies, self._normalize, self._ddof = batch.low < batch.high, normalize, ddof
        self._moments: list[Moments] = []

    @property
    def moments(self) -> list[Moments]:
        """Of each class."""
        if not self._moments:  # before Python 3.12, `cached_property` takes a lock that all threads and forks share
            self._moments = [moments(scores, float(scores[0]), float(scores[-1])) for scores, _ in self.sorted]
        return self._moments

    @property
    def whole(self) -> Moments | None:
        """Of the batch. None if all its scores are equal."""
        return pooled(*self.moments) if self._varies else None

    @property
    def scale(self) -> float:
        """What normalising divides by."""
        whole = self.whole
        scale = whole.sample_std(self._ddof) if whole and self._normalize else 1.0
        if scale < 1 / MAX_MAGNITUDE:
            raise ValueError(f"scores has standard deviation {scale:g}, below the limit of 1e-300; rescale them")
        return scale

    def choose(self, rule: str) -> list[rules.Choice]:
        """Each class's bandwidth under a rule that has a name."""
        scale = self.scale
        return [rules.choose(rule, self.sorted[k].scores, self.moments[k], scale) for k in (0, 1)]

    def by_sample(self, by_slot: Floats) -> Floats:
        """Values kept by slot, put back in the order of the batch."""
        result = np.empty(by_slot.size)
        take(by_slot, self.slots, result)
        return result
