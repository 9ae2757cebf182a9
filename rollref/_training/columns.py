"""The input rules of training, which has several labels, some of them missing. None of this is in the thesis."""

from __future__ import annotations

import math
import numbers
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._batch import (
    MAX_MAGNITUDE,
    TWO_COLUMNS,
    Batch,
    Floats,
    as_reals,
    as_scores,
    check_column,
    check_lengths,
    decoded,
    extremes,
    finite_range,
    whole_number,
)
from .._numerics.survey import LABEL_TYPES, survey
from .weights import as_weights, weights_by_row


class Labels(NamedTuple):
    """Checked labels, in the shape in which they were given."""

    positive: NDArray[np.bool_]
    known: NDArray[np.bool_] | None  # which are not ignored; None if none can be


class Column(NamedTuple):
    """The entries of one column that are not ignored. `scores` may be the caller's own array."""

    scores: Floats
    positive: NDArray[np.bool_]
    rows: NDArray[np.bool_] | slice  # where those entries are in the column
    low: float  # the least and the greatest score, or 0 if there is none
    high: float
    has_both_classes: bool
    weights: Floats | None  # all above 0

    def as_batch(self) -> Batch:
        return Batch(self.scores, self.positive, self.scores.shape, self.low, self.high)


class Table(NamedTuple):
    """A user's scores and labels, checked and taken apart."""

    columns: list[Column]
    shape: tuple[int, ...]  # of the scores as they were given
    rows: int
    heaviest: float  # of the weights of the entries that count

    def with_scores(self, scores: Floats) -> Table:
        """For a solver, whose scores are one column of float64 in which nothing is ignored."""
        low, high = finite_range(scores, sys.float_info.max)
        column = self.columns[0]._replace(scores=scores, low=low, high=high)
        return Table([column], self.shape, self.rows, self.heaviest)

    def joined(self, by_column: dict[int, Floats]) -> Floats:
        """Values for the entries of some columns, in the shape of the scores. All other entries are zero."""
        if len(self.columns) == len(by_column) == 1 and by_column[0].size == self.rows:  # the usual step
            return by_column[0].reshape(self.shape)
        whole = np.zeros((self.rows, len(self.columns)))
        for k, values in by_column.items():
            whole[:, k][self.columns[k].rows] = values
        return whole.reshape(self.shape)


def as_table(
    scores: ArrayLike,
    labels: ArrayLike,
    ignore_index: float | None,
    num_labels: int | None,
    *,
    limit: float = MAX_MAGNITUDE,
    sample_weight: ArrayLike | None = None,
) -> Table:
    """The score of an entry that is ignored, or weighs 0, is never read. Any other must be no larger than `limit`."""
    given, marks = as_reals("scores", scores), as_reals("labels", labels)
    check_shapes(given.shape, marks.shape, num_labels)
    weights, counted, heaviest = None, None, 1.0
    if sample_weight is not None:
        weights, lightest, heaviest = as_weights(sample_weight)
        weights = for_each_entry(weights, marks.shape)
        counted = None if lightest > 0 else weights > 0
    values, rows = as_scores(given), len(given) if given.shape else 1

    if num_labels is None and ignore_index is None and counted is None and marks.dtype in LABEL_TYPES:  # the usual step
        flat, positive = values.ravel(), np.empty(rows, bool)
        low, high, positives, is_ordinary = survey(flat, marks.ravel(), positive)
        if is_ordinary and -limit <= low <= high <= limit:
            flat_weights = None if weights is None else weights.ravel()
            column = Column(flat, positive, slice(None), low, high, 0 < positives < rows, flat_weights)
            return Table([column], given.shape, rows, heaviest)

    positive, known = read_labels(marks, ignore_index, given, counted)
    if weights is not None and known is not None:
        heaviest = float(weights.max(initial=0.0, where=known))
    if num_labels is None:
        columns = [_column(values, positive, known, weights)]
    else:
        columns = [
            _column(values[:, k], positive[:, k], _kth_column(known, k), _kth_column(weights, k))
            for k in range(num_labels)
        ]
    for column in columns:
        if not -limit <= column.low <= column.high <= limit:  # the error names the entry among all the scores
            finite_range(values if known is None else np.where(known.reshape(values.shape), values, 0.0), limit)
    return Table(columns, given.shape, rows, heaviest)


def for_each_entry(weights: Floats, labels: tuple[int, ...]) -> Floats:
    """The weights, in that shape of the labels."""
    if weights.shape == labels:
        return weights
    table = weights.reshape(weights_by_row(weights.shape, labels))
    return table.repeat(math.prod(labels[1:]), axis=1).reshape(labels)


def _kth_column(table: NDArray[Any] | None, k: int) -> NDArray[Any] | None:
    return None if table is None else table[:, k]


def _column(
    scores: Floats, positive: NDArray[np.bool_], known: NDArray[np.bool_] | None, weights: Floats | None
) -> Column:
    scores, positive, weights = scores.ravel(), positive.ravel(), None if weights is None else weights.ravel()
    if known is not None:
        known = known.ravel()
        scores, positive, weights = scores[known], positive[known], None if weights is None else weights[known]
    low, high = extremes(scores) if scores.size else (0.0, 0.0)
    has_both_classes = 0 < int(np.count_nonzero(positive)) < positive.size
    return Column(scores, positive, slice(None) if known is None else known, low, high, has_both_classes, weights)


def check_shapes(scores: tuple[int, ...], labels: tuple[int, ...], num_labels: int | None) -> None:
    """Both are (n, num_labels), or without `num_labels` one column each. What a table means is never guessed."""
    if num_labels is None and scores == labels and scores[1:] in ((), (1,)):  # the usual step
        return
    if num_labels is not None:
        if scores[1:] != (num_labels,):
            raise ValueError(f"with num_labels={num_labels}, scores must have shape (n, {num_labels}); got {scores}")
        if labels != scores:
            raise ValueError(f"scores has shape {scores} but labels has {labels}; give one label per score")
        return
    scores, labels = scores or (1,), labels or (1,)  # as `squeeze` leaves a batch of one
    if scores[1:] not in ((), (1,)):
        raise ValueError(
            f"scores must have shape (n,) or (n, 1); got {scores}. For k labels to a sample, pass num_labels=k and "
            "the shape (n, k); for tokens or pixels, flatten both, as scores.reshape(-1) and labels.reshape(-1); "
            f"{TWO_COLUMNS}"
        )
    check_column("scores", scores)
    check_column("labels", labels)
    check_lengths(scores[0], labels[0])


def read_labels(
    labels: NDArray[Any],
    ignore_index: float | None,
    scores: NDArray[Any] | None = None,
    counted: NDArray[np.bool_] | None = None,
) -> Labels:
    """All columns share one coding. `scores` serve only to tell whether the two arguments were swapped.

    Entries that are not `counted` are ignored too.
    """
    known = counted
    if ignore_index is not None:
        ignored = _is_ignored(labels, ignore_index)
        known = ~ignored if counted is None else counted & ~ignored
    if known is None:
        return Labels(decoded(labels, scores), None)
    decoded(labels[known], scores)
    return Labels(known & (labels == 1), known)


def _is_ignored(labels: NDArray[Any], ignore_index: float) -> NDArray[np.bool_]:
    """Compared in float64, since the labels' own dtype may round the index."""
    return np.isnan(labels) if math.isnan(ignore_index) else labels.astype(np.float64) == ignore_index


def as_ignore_index(value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"ignore_index must be a number, NaN or None; got {value!r}")
    # Always the same NaN, so that two equal losses compare equal and share their compiled code.
    return math.nan if math.isnan(value) else float(value)


def as_num_labels(value: Any) -> int | None:
    return None if value is None else whole_number("num_labels", value, least=1)


def checked_layout(ignore_index: Any, num_labels: Any) -> tuple[float | None, int | None]:
    return as_ignore_index(ignore_index), as_num_labels(num_labels)
