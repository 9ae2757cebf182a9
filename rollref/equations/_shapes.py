"""The shapes that the equations work in: exact rates, and a row for each."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .._batch import Floats

Rates = float | Sequence[float] | Sequence[Fraction] | Floats


def exact(alpha: Rates) -> list[Fraction]:
    """One rate or several as fractions, so that 1 - alpha loses nothing."""
    return [Fraction(rate) for rate in np.ravel(np.asarray(alpha)).tolist()]


def column(values: Sequence[Any]) -> Floats:
    return np.array(values, dtype=float)[:, None]
