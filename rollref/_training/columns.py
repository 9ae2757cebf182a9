"""The input rules of training, which has several labels, some of them missing. None of this is in the thesis."""

from __future__ import annotations

import math
import numbers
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
    finite_range,
    whole_number,
)


class Labels(NamedTuple):
    """Checked labels, in the shape in which they were given."""

    positive: NDArray[np.bool_]
    known: NDArray[np.bool_] | None  # which are not ignored; None if there is no `ignore_index`


class Column(NamedTuple):
    """The entries of one column that are not ignored. `scores` may be the caller's own array."""

    scores: Floats
    positive: NDArray[np.bool_]
    rows: NDArray[np.bool_] | slice  # where those entries are in the column
    low: float  # the least and the greatest score, or 0 if there is none
    high: float
    has_both_classes: bool

    def as_batch(self) -> Batch:
        return Batch(self.scores, self.positive, self.scores.shape, self.low, self.high)


class Table(NamedTuple):
    """A user's scores and labels, checked and taken apart."""

    columns: list[Column]
    shape: tuple[int, ...]  # of the scores as they were given

    def joined(self, by_column: dict[int, Floats]) -> Floats:
        """Values for the entries of some columns, in the shape of the scores. All other entries are zero."""
        if len(self.columns) == len(by_column) == 1 and by_column[0].size == self.shape[0]:  # the usual step
            return by_column[0].reshape(self.shape)
        whole = np.zeros((self.shape[0], len(self.columns)))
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
) -> Table:
    """The score of an ignored entry is never read. Any other must be no larger than `limit`."""
    given, marks = as_reals("scores", scores), as_reals("labels", labels)
    check_shapes(given.shape, marks.shape, num_labels)
    positive, known = read_labels(marks, ignore_index, given)
    values = as_scores(given)

    if num_labels is None:
        columns = [_column(values.ravel(), positive.ravel(), None if known is None else known.ravel())]
    else:
        columns = [
            _column(values[:, k], positive[:, k], None if known is None else known[:, k]) for k in range(num_labels)
        ]
    for column in columns:
        if not -limit <= column.low <= column.high <= limit:  # the error names the entry among all the scores
            finite_range(values if known is None else np.where(known.reshape(values.shape), values, 0.0), limit)
    return Table(columns, given.shape)


def _column(scores: Floats, positive: NDArray[np.bool_], known: NDArray[np.bool_] | None) -> Column:
    scores, positive = (scores.ravel(), positive.ravel()) if known is None else (scores[known], positive[known])
    # On a small batch, min() takes twice as long as argmin(). Either finds a NaN.
    low, high = (scores.item(scores.argmin()), scores.item(scores.argmax())) if scores.size else (0.0, 0.0)
    has_both_classes = 0 < int(np.count_nonzero(positive)) < positive.size
    return Column(scores, positive, slice(None) if known is None else known, low, high, has_both_classes)


def check_shapes(scores: tuple[int, ...], labels: tuple[int, ...], num_labels: int | None) -> None:
    """Both are (n, num_labels), or without `num_labels` one column each. What a table means is never guessed."""
    if num_labels is not None:
        if scores[1:] != (num_labels,):
            raise ValueError(f"with num_labels={num_labels}, scores must have shape (n, {num_labels}); got {scores}")
        if labels != scores:
            raise ValueError(f"scores has shape {scores} but labels has {labels}; give one label per score")
        return
    if scores[1:] not in ((), (1,)):
        raise ValueError(
            f"scores must have shape (n,) or (n, 1); got {scores}. For k labels to a sample, pass num_labels=k and "
            "the shape (n, k); for tokens or pixels, flatten both, as scores.reshape(-1) and labels.reshape(-1); "
            f"{TWO_COLUMNS}"
        )
    check_column("scores", scores)
    check_column("labels", labels)
    check_lengths(scores[0], labels[0])


def read_labels(labels: NDArray[Any], ignore_index: float | None, scores: NDArray[Any] | None = None) -> Labels:
    """All columns share one coding. `scores` serve only to tell whether the two arguments were swapped."""
    if ignore_index is None:
        return Labels(decoded(labels, scores), None)
    # In float64, since the labels' own dtype may round the index.
    known = ~np.isnan(labels) if math.isnan(ignore_index) else labels.astype(np.float64) != ignore_index
    decoded(labels[known], scores)
    return Labels(known & (labels == 1), known)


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
