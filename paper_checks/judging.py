"""The two tests that every check is made of. They judge, and leave the wording of evidence to the check.

Wanted numbers that are written out in the checks come from separate computations: mpmath at 50 digits, or KDEpy for
ISJ.
"""

from typing import Any

import numpy as np

# Relative tolerances, by what is being compared.
ROUNDING = 1e-12  # two forms of one expression, each with a few roundings
SOLVED = 1e-10  # two computations that each solve for their thresholds
SUMMED = 1e-9  # the same, where entries or shapes come from sums that partly cancel
DIFFERENCES = 1e-6  # against central differences, or a number written to 7 or 8 digits
SIX_DIGITS = 1e-5  # against a number written to 6 digits, or one that rests on KDEpy's ISJ root, which is no better
SAMPLING = 0.1  # a mean or a median over random samples, whose stream NumPy may change
NEARLY_ZERO = 1e-14  # absolute, for a quantity of order 1 that cancels exactly


class Contradiction(Exception):
    """A computation disagrees with the recorded verdict."""


def require(condition: Any, what: str) -> None:
    """Only truth values count: NaN is truthy, and an empty list has no false entry."""
    found = np.asarray(condition)
    if not (found.dtype == bool and found.size and found.all()):
        raise Contradiction(f"expected that {what}")


def agree(found: Any, wanted: Any, *, rel: float = DIFFERENCES, floor: float = 0.0) -> None:
    """Require each entry to be within `rel` of the wanted one, plus `floor`."""
    error = np.abs(np.subtract(found, wanted))
    if not (error.size and np.isfinite(error).all() and np.all(error <= rel * np.abs(wanted) + floor)):
        computed, expected = (np.array2string(np.ravel(x), precision=9, threshold=8) for x in (found, wanted))
        raise Contradiction(f"computed {computed} but expected {expected}")
