"""Several labels, some of them missing: a mean of the loss over columns. None of this is in the thesis."""

from __future__ import annotations

import math
import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._batch import (
    Batch,
    as_batch,
    as_floats,
    as_reals,
    check_column,
    check_lengths,
    decoded,
    finite_range,
    one_class_error,
    require_classes,
)
from .._families.protocol import Family, check_family
from .._request import Fits, Request, Result
from .rescue import rescued_answer


class LabelTable(NamedTuple):
    """Checked labels, with a row for each sample and a column for each label."""

    known: NDArray[np.bool_]  # not ignored
    positive: NDArray[np.bool_]
    usable: NDArray[np.bool_]  # for each column, whether it has both classes


def mean_over_columns(
    request: Request, scores: ArrayLike, labels: ArrayLike, family: Family, ignore_index: float | None
) -> Result:
    given, marks = as_reals("scores", scores), as_reals("labels", labels)
    count = column_count(given.shape, marks.shape)
    if count == 1 and ignore_index is None:  # the usual step of training, which needs no table
        own = rescued_answer(request, as_batch(given, marks), family)
        return replace(own, columns=(own,))

    check_family(family)
    table = label_table(marks, ignore_index)
    values = np.where(table.known, as_floats("scores", given).reshape(table.known.shape), 0.0)
    finite_range(values)  # of the skipped columns too
    columns = tuple(
        _column_answer(request, values, table, k, family) if table.usable[k] else None for k in range(count)
    )
    used = {k: column for k, column in enumerate(columns) if column is not None}
    grad = np.zeros(values.shape)
    for k, column in used.items():
        grad[:, k] = column.grad / len(used)
    if count == 1:
        own = replace(used[0], grad=grad.reshape(given.shape))
        return replace(own, columns=(own,))
    loss = math.fsum(column.loss for column in used.values()) / len(used)
    rescued, none = any(column.rescued for column in used.values()), np.empty(0)
    return Result(loss, grad, none, none, none, Fits(None, None), None, rescued, columns)


def _column_answer(request: Request, scores: NDArray[Any], table: LabelTable, k: int, family: Family) -> Result:
    """Column k's own result. Its gradient has a zero for each entry that is ignored."""
    known = table.known[:, k]
    own = scores[:, k][known]
    batch = Batch(own, table.positive[:, k][known], own.shape, *finite_range(own))
    try:
        result = rescued_answer(request, batch, family)
    except ValueError as error:
        raise ValueError(f"in column {k}, {error}") from error
    if own.size == known.size:
        return result
    grad = np.zeros(known.size)
    grad[known] = result.grad
    return replace(result, grad=grad)


def column_count(scores: tuple[int, ...], labels: tuple[int, ...]) -> int:
    """From the two shapes, which must be one column each, or both (n, k)."""
    if len(scores) == len(labels) == 2 and min(scores[1], labels[1]) > 1:
        if scores != labels:
            raise ValueError(f"scores has shape {scores} but labels has {labels}; give one label per score")
        return scores[1]
    check_column("scores", scores)
    check_column("labels", labels)
    check_lengths(scores[0], labels[0])
    return 1


def label_table(labels: NDArray[Any], ignore_index: float | None) -> LabelTable:
    """For labels of shape (n,) or (n, k). All columns share one coding, and at least one must have both classes."""
    labels = labels[:, None] if labels.ndim == 1 else labels
    if ignore_index is None:
        known = np.ones(labels.shape, bool)
    else:  # in float64, since the labels' own dtype may round the index
        known = ~np.isnan(labels) if math.isnan(ignore_index) else labels.astype(np.float64) != ignore_index
    if labels.size and not known.any():
        raise one_class_error("no sample that is not ignored")
    require_classes(decoded(labels[known]))
    positive = known & (labels == 1)
    usable = np.logical_and(positive.any(axis=0), (known & ~positive).any(axis=0))
    if not usable.any():
        raise one_class_error("no column with a positive and a negative sample")
    return LabelTable(known, positive, usable)


def as_ignore_index(value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"ignore_index must be a number, NaN or None; got {value!r}")
    # Always the same NaN, so that two equal losses compare equal and share their compiled code.
    return math.nan if math.isnan(value) else float(value)
