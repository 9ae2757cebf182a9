"""The three kinds of loss, in the form in which a framework holds one.

Each has its settings but not its rate or its weights, which a framework may know only when the loss runs. They are
named tuples, since PyTorch's compiler can make and read those.
"""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._batch import as_batch
from .._families.protocol import Family
from .._numerics.underflow import allows_underflow
from .._objectives import evaluate
from .._request import Result, request_for
from .columns import as_table
from .logits import with_logits
from .rescue import mean_over_columns, of_one_column
from .results import LogitsResult, MultilabelResult
from .weights import as_pos_weights


class Traits(NamedTuple):
    """What a framework must know of a kind of loss."""

    needs_both_classes: bool
    has_bounded_gradient: bool  # within float16
    if_gradient_overflows: str  # the remedy
    terms: tuple[str, ...]  # the fields of its result that add up to the loss

    def gradient_may_overflow(self, shards: int, pos_weight: Any) -> bool:
        """Whether it must be checked against the scores' dtype. Either argument can multiply a bounded one."""
        return not self.has_bounded_gradient or shards > 1 or pos_weight is not None


_OF_A_FAMILY = Traits(
    needs_both_classes=True,
    has_bounded_gradient=False,
    if_gradient_overflows="pass logits, not probabilities, since the scores lie too close together",
    terms=(),
)
_OF_LOGITS = Traits(
    needs_both_classes=False,
    has_bounded_gradient=True,
    if_gradient_overflows="lower pos_weight or roll_weight, or pass logits with more bits",
    terms=("cross_entropy", "roll"),
)


class ThesisLoss(NamedTuple):
    """One of the thesis's functions. It takes one column, and ignores no label."""

    objective: str
    family: Family

    @property
    def traits(self) -> Traits:
        return _OF_A_FAMILY

    @property
    def ignore_index(self) -> None:
        return None

    @property
    def num_labels(self) -> None:
        return None

    @allows_underflow
    def __call__(self, scores: ArrayLike, labels: ArrayLike, rate: Any) -> Result:
        return evaluate(request_for(self.objective, rate), as_batch(scores, labels), self.family)


class ROLLAlone(NamedTuple):
    """`roll_loss`."""

    objective: str
    family: Family
    ignore_index: float | None
    num_labels: int | None

    @property
    def traits(self) -> Traits:
        return _OF_A_FAMILY

    @allows_underflow
    def __call__(self, scores: ArrayLike, labels: ArrayLike, rate: Any) -> Result | MultilabelResult:
        request = request_for(self.objective, rate)
        table = as_table(scores, labels, self.ignore_index, self.num_labels)
        if self.num_labels is None:
            return of_one_column(request, table, self.family)
        return mean_over_columns(request, table, self.family)


class WithLogits(NamedTuple):
    """`roll_with_logits`."""

    objective: str
    roll_weight: float
    bandwidth: float
    ignore_index: float | None
    num_labels: int | None

    @property
    def traits(self) -> Traits:
        return _OF_LOGITS

    def __call__(
        self,
        scores: ArrayLike,
        labels: ArrayLike,
        rate: Any,
        sample_weight: ArrayLike | None = None,
        pos_weight: ArrayLike | None = None,
    ) -> LogitsResult:
        request, pos_weights = request_for(self.objective, rate), as_pos_weights(pos_weight, self.num_labels)
        table = as_table(
            scores, labels, self.ignore_index, self.num_labels, limit=sys.float_info.max, sample_weight=sample_weight
        )
        return with_logits(request, table, self.bandwidth, self.roll_weight, pos_weights)

    def not_a_number(self, shape: tuple[int, ...]) -> LogitsResult:
        """For a framework in which a logit that overflows should skip a step, and not end the run."""
        return LogitsResult(math.nan, np.full(shape, math.nan), math.nan, math.nan, (None,) * (self.num_labels or 1))


AnyLoss = ThesisLoss | ROLLAlone | WithLogits
AnyResult = Result | MultilabelResult | LogitsResult
