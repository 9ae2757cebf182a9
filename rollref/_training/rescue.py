"""ROLL alone as a training loss. The rescue is ours: another gradient for a batch that is no better than chance."""

import math
from dataclasses import replace

import numpy as np

from .._batch import Batch, one_class_error, require_classes
from .._families.kde import KDE
from .._families.protocol import Family, check_family
from .._numerics.moments import moments
from .._objectives import evaluate
from .._request import AOC, Request, Result
from .columns import Column, Table
from .results import MultilabelResult

_RESCUE_BANDWIDTH = 0.5  # of the batch's standard deviation, which grows as the classes part, so kernels always reach


def rescued_answer(request: Request, batch: Batch, family: Family) -> Result:
    """The thesis's answer, rescued if the batch needs it."""
    result = evaluate(request, batch, family)
    if math.fsum(result.tpr.tolist()) > math.fsum(result.fpr.tolist()):
        return result
    std = moments(batch.scores, batch.low, batch.high).std or 1.0  # as in normalising, when all scores are equal
    return replace(result, grad=evaluate(AOC, batch, KDE(_RESCUE_BANDWIDTH * std)).grad, rescued=True)


def of_one_column(request: Request, table: Table, family: Family) -> Result:
    """With a gradient in the shape of the scores."""
    (column,) = table.columns
    require_a_usable_column(table)
    result = rescued_answer(request, column.as_batch(), family)
    return result if result.grad.shape == table.shape else replace(result, grad=table.joined({0: result.grad}))


def mean_over_columns(request: Request, table: Table, family: Family) -> MultilabelResult:
    """Each column with both classes is fitted and rescued alone."""
    check_family(family)
    require_a_usable_column(table)
    used = {}
    for k, column in enumerate(table.columns):
        if column.has_both_classes:
            try:
                used[k] = rescued_answer(request, column.as_batch(), family)
            except ValueError as error:
                raise ValueError(f"in column {k}, {error}") from error
    return MultilabelResult(
        loss=math.fsum(own.loss for own in used.values()) / len(used),
        grad=table.joined({k: own.grad / len(used) for k, own in used.items()}),
        columns=tuple(
            _on_all_rows(used[k], column, table.rows) if k in used else None for k, column in enumerate(table.columns)
        ),
        rescued=any(own.rescued for own in used.values()),
    )


def require_a_usable_column(table: Table) -> None:
    """ROLL alone has no value unless some column has both classes."""
    if any(column.has_both_classes for column in table.columns):
        return
    require_classes(np.concatenate([column.positive for column in table.columns]), rows=table.rows)
    raise one_class_error("no column with a positive and a negative sample")


def _on_all_rows(result: Result, column: Column, rows: int) -> Result:
    """The gradient gains a zero for each entry that is ignored."""
    grad = np.zeros(rows)
    grad[column.rows] = result.grad
    return replace(result, grad=grad)
