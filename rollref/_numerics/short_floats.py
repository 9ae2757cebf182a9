"""What a user wrote, given a rate that has since been rounded to float32 or less.

float32(0.05) is 0.0500000007. Taken as it stands it misses the whole-count rule, and puts a threshold at the other end
of a gap between scores. So we take the number with the fewest digits that rounds to it.
"""

import math
from fractions import Fraction
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

# The significand's bits, and the exponent of the least step. The names are those of NumPy, PyTorch and JAX alike.
_FORMATS = {"float32": (24, -149), "float16": (11, -24), "bfloat16": (8, -133)}
_DENOMINATORS = 10, 100, 1000  # nobody writes a rate as a longer fraction


def is_short(source: Any) -> bool:
    """Whether an array or a scalar of any framework has fewer bits than float64."""
    return dtype_name(source) in _FORMATS


def keep_bits(values: Any, bits: int) -> np.ndarray:
    """The nearest numbers that have only so many significant bits."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2.0**bits), exponent - bits)


@lru_cache(maxsize=1024)
def as_written(rate: float, dtype: str) -> float:
    """The shortest decimal or fraction, or 1 minus one, that becomes `rate` in that dtype."""
    digits, value = _shortest(rate, dtype)
    if not (1 - rate < 1 and _rounded(1 - rate, dtype) == 1 - rate):  # it cannot have been written as 1 minus a number
        return float(value)
    complement_digits, complement = _shortest(1 - rate, dtype)
    # Rounding 0.0123 to 16 bits can give 1 - 0.99 by chance, but it does not save half of the digits.
    return float(1 - complement if 2 * complement_digits < digits else value)


def _shortest(rate: float, dtype: str) -> tuple[int, Fraction]:
    """A count of significant digits, and the number that has them. A decimal comes before a fraction of as many."""
    digits = next(d for d in count(1) if _rounded(float(f"{rate:.{d}g}"), dtype) == rate)
    found = [(digits, Fraction(f"{rate:.{digits}g}"))]
    for fraction in (Fraction(rate).limit_denominator(most) for most in _DENOMINATORS):
        if _rounded(float(fraction), dtype) == rate:
            found.append((len(f"{fraction.numerator}{fraction.denominator}"), fraction))
    return min(found, key=lambda written: written[0])


def _rounded(value: float, dtype: str) -> float:
    bits, least_step = _FORMATS[dtype]
    step = max(math.frexp(value)[1] - bits, least_step)
    return math.ldexp(round(math.ldexp(value, -step)), step)


def dtype_name(source: Any) -> str:
    return str(getattr(source, "dtype", "")).rpartition(".")[2].lower()
