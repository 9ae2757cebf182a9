"""What each floating-point type can resolve."""

from typing import Any, NamedTuple

import numpy as np


class Precision(NamedTuple):
    dtype: str  # of the answer
    work: str  # of the arithmetic behind it
    rate: float  # how far a solver may miss its rate
    loss_floor: float
    grad_floor: float  # as a share of the largest entry
    isj: float  # relative error of an ISJ bandwidth
    rounding: float = 0.0  # relative, of an answer that is cast to 16 bits at the end
    quantum: float = 0.0  # the same, absolutely, among subnormal numbers
    stop: float = 0.0  # a deliberate further miss of the rate
    sharpness: float = 0.005  # a gradient budget above this share of the largest entry cannot pass a case

    @property
    def eps(self) -> float:
        return float(np.finfo(self.work).eps)


_SINGLE = Precision("float32", "float32", rate=5e-7, loss_floor=5e-7, grad_floor=1e-5, isj=3e-5)
_PRECISIONS = {
    "float32": _SINGLE,
    # The rate's slack exceeds the 1e-12 within which a rate counts as k/n. KDEpy's root is good to about 1e-5.
    "float64": Precision("float64", "float64", rate=4e-12, loss_floor=1e-12, grad_floor=1e-9, isj=1e-5),
    "float16": _SINGLE._replace(dtype="float16", rounding=2**-11, quantum=2**-25),
    "bfloat16": _SINGLE._replace(dtype="bfloat16", rounding=2**-8),
}
PROFILES: dict[str, dict[str, Any]] = {"strict": {}, "bisection-1e-4": {"stop": 1e-4, "sharpness": 0.05}}


def precision(dtype: Any, profile: str = "strict") -> Precision:
    name = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]  # also np.float32 and torch.float32
    if name not in _PRECISIONS:
        raise ValueError(f"dtype must be one of {', '.join(map(repr, _PRECISIONS))}; got {dtype!r}")
    if profile not in PROFILES:
        raise ValueError(f"profile must be one of {', '.join(map(repr, PROFILES))}; got {profile!r}")
    return _PRECISIONS[name]._replace(**PROFILES[profile])


def rounded(values: Any, dtype: str) -> np.ndarray:
    """The nearest numbers of that type, as float64."""
    if dtype == "bfloat16":  # which NumPy lacks: float32's range, with 8 bits
        fraction, exponent = np.frexp(values)
        return np.ldexp(np.round(fraction * 256), exponent - 8)
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(values).astype(dtype).astype(float)
