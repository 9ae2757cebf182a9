"""Random numbers that are the same on every machine and under every NumPy, since they come from SHAKE-128."""

import hashlib

import numpy as np

from ..._batch import Floats


def uniforms(key: str, count: int) -> Floats:
    """Numbers in (0, 1) that depend on the key alone. A larger count continues the same sequence."""
    return (np.frombuffer(hashlib.shake_128(key.encode()).digest(4 * count), "<u4") + 0.5) / 2**32


def nearly_normal(key: str, count: int) -> Floats:
    """Tukey's lambda distribution at 1/8, whose quantiles need only square roots, scaled to a variance of about 1."""
    u = uniforms(key, count)
    low, high = np.sqrt(np.sqrt(np.sqrt([u, 1 - u])))
    return 5.4 * (low - high)
