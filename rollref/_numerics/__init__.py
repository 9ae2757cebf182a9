"""Numerics that know nothing of losses. All compiled code is here, and depends on nothing outside."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
