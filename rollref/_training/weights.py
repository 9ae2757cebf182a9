"""The input rules of sample weights and of `pos_weight`. Neither is in the thesis."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Floats, as_floats, extremes
from .._numerics.underflow import allows_underflow

MOST_POS_WEIGHT = 1e12  # far more than the ratio of any two classes, and little enough that no sum overflows
_ORDINARY = 2.0**-20, 2.0**20  # a heaviest weight in this range neither overflows a sum nor makes its terms underflow


class Weights(NamedTuple):
    """Checked sample weights. `values` may be the caller's own array."""

    values: Floats
    lightest: float
    heaviest: float


def as_weights(sample_weight: ArrayLike) -> Weights:
    values = as_floats("sample_weight", sample_weight)
    if not values.size:
        return Weights(values, 1.0, 1.0)
    lightest, heaviest = extremes(values)
    if not 0 <= lightest <= heaviest < math.inf:
        index = tuple(np.argwhere(~((values >= 0) & (values < math.inf)))[0])
        entry = f"sample_weight[{', '.join(map(str, index))}]" if index else "it"
        raise ValueError(f"sample_weight must be finite and not negative, but {entry} is {values[index]:g}")
    return Weights(values if values.flags.behaved else values.copy(), lightest, heaviest)


def weights_by_row(weights: tuple[int, ...], labels: tuple[int, ...]) -> tuple[int, int]:
    """From the two shapes, that of the weights as a table, with one column or with one for each label."""
    rows = labels[0] if labels else 1
    if (weights or (1,)) in ((rows,), (rows, 1)):
        return rows, 1
    if weights != labels:
        raise ValueError(f"sample_weight must have shape ({rows},), or the labels' shape, {labels}; got {weights}")
    return rows, labels[1]


def in_ordinary_units(weights: Floats, heaviest: float) -> Floats:
    """Times a power of two, if the heaviest is far from 1. Their unit does not matter to the loss."""
    return weights if _ORDINARY[0] <= heaviest <= _ORDINARY[1] else _rescaled(weights, heaviest)


@allows_underflow
def _rescaled(weights: Floats, heaviest: float) -> Floats:
    return np.ldexp(weights, -math.frexp(heaviest)[1])


def as_pos_weights(pos_weight: Any, num_labels: int | None) -> list[float]:
    """One for each column."""
    columns = num_labels or 1
    if pos_weight is None:
        return [1.0] * columns
    values = as_floats("pos_weight", pos_weight)
    check_pos_weight_shape(values.shape, num_labels)
    listed = values.ravel().tolist()
    for value in listed:
        if not 0 <= value <= MOST_POS_WEIGHT:
            raise ValueError(f"pos_weight must lie between 0 and 1e12; got {value:g}")
    return listed * (columns // len(listed))


def check_pos_weight_shape(shape: tuple[int, ...], num_labels: int | None) -> None:
    if shape not in ((), (1,), (1, 1), (num_labels,), (1, num_labels)):
        each = f"one for each of the {num_labels} labels" if num_labels else "with num_labels, one for each label"
        raise ValueError(f"pos_weight must be one number, or {each}; got shape {shape}. For samples, use sample_weight")
