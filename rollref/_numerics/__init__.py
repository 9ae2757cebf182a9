"""Numerics that know nothing of losses. All compiled code is here, and depends on nothing outside."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

WHOLE_COUNT = 1e-12  # a rate this close to k/n is k/n: 0.29 * 100 is just under 29, and 1 - 0.9 is under 0.1
