"""A user's features, dense or sparse and in either precision, with the few products that a linear fit needs of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.sparsefuncs import min_max_axis

from .._batch import Floats

Rows = NDArray[np.integer]

_BLOCK = 2**15  # entries of a dense table that are widened or squared at a time, which fit the cache
_ROWS_FOR_A_MEDIAN = 101  # an origin need only lie among the ordinary values
_LARGEST = 1e150  # whose square is a float


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    length = max(1, _BLOCK // columns)
    return (slice(start, start + length) for start in range(0, rows, length))


def linear_scores(table: Any, weights: Floats) -> Floats:
    """table @ weights in float64, without a float64 copy of a dense table."""
    if sparse.issparse(table) or table.dtype == np.float64:
        return table @ weights
    return np.concatenate([table[block] @ weights for block in _blocks(*table.shape)])


class Features:
    """All the rows, as they were given. `ranges` has each feature's greatest value less its least."""

    def __init__(self, table: Any):
        if sparse.issparse(table) and not table.has_canonical_format:
            table = table.copy()
            table.sum_duplicates()
        self._table = table
        ends = np.array(min_max_axis(table, 0) if sparse.issparse(table) else (table.min(0), table.max(0)), float)
        if (too_large := np.abs(ends).max(axis=0) > _LARGEST).any():
            raise ValueError(f"feature {too_large.argmax()} is too large to square; rescale it")
        self.ranges = np.ptp(ends, axis=0)

    def scores(self, weights: Floats) -> Floats:
        return linear_scores(self._table, weights)

    def size_of_terms(self, row: int, weights: Floats) -> float:
        """The sum of the sizes of a score's terms, to which its rounding is in proportion."""
        return (abs(self._table[[row]]) @ np.abs(weights)).item()

    @contextmanager
    def part(self, rows: Rows) -> Iterator[Part]:
        """It is emptied afterwards, since an older SciPy keeps its objective until garbage is collected."""
        yield (part := Part(self._table, rows))
        vars(part).clear()


class Part:
    """A float64 copy of some rows, less an `origin`.

    For dense rows that is a median, which takes off a large offset, and which no far cell can spoil. Sparse rows would
    be filled in by it, so their origin is 0.
    """

    def __init__(self, table: Any, rows: Rows):
        self._squares = None
        if sparse.issparse(table):
            self.origin, self.table = np.zeros(table.shape[1]), table[rows].astype(np.float64, copy=False)
            self._squares = self.table.power(2).T
        else:
            self.origin = np.median(table[rows[:: 1 + rows.size // _ROWS_FOR_A_MEDIAN]].astype(float), axis=0)
            self.table = np.empty((rows.size, table.shape[1]))
            for block in _blocks(*self.table.shape):
                np.subtract(table[rows[block]], self.origin, out=self.table[block])
        self.transposed = self.table.T

    def sums_of_squares(self, row_weights: Floats) -> Floats:
        if self._squares is not None:
            return self._squares @ row_weights
        sums = np.zeros(self.table.shape[1])
        for block in _blocks(*self.table.shape):
            sums += row_weights[block] @ np.square(self.table[block])
        return sums
