"""What each floating-point type can resolve."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._numerics.short_floats import keep_bits


class Precision(NamedTuple):
    """The slack that an answer gets for its type, and for the profile under which it is judged."""

    dtype: str  # of the answer
    work: str  # of the arithmetic behind it
    rate: float  # how far a solver may miss its rate
    loss_floor: float  # absolute
    grad_floor: float  # as a share of the largest entry
    isj: float  # relative error of an ISJ bandwidth
    rounding: float = 0.0  # relative, of an answer that is cast to 16 bits at the end
    quantum: float = 0.0  # the same, absolutely, among subnormal numbers
    stop: float = 0.0  # a deliberate further miss of the rate
    summed: float = 0.0  # relative error of a sum over the batch, beyond a pairwise sum's
    # A case whose gradient budget is above this share of the largest entry is undecided. At half a percent, no case
    # passes a gradient that is 1% off.
    widest_budget: float = 0.005

    @property
    def eps(self) -> float:
        return float(np.finfo(self.work).eps)

    def for_sums_of(self, size: int) -> "Precision":
        """With more slack for a long sum, which taken in order gathers rounding like the root of its length."""
        growth = min(max(math.sqrt(size / _SHORT_SUM), 1), _MOST_GROWTH)
        return self._replace(rate=growth * self.rate, loss_floor=growth * self.loss_floor)

    def for_running_sums_of(self, size: int) -> "Precision":
        """With the most that a running sum can lose, as it nearly does on ties, whose roundings all lean one way.

        Each step loses up to eps/2 of the sum so far, which on average is half of the total.
        """
        lost = size * self.eps / 4
        rate = self.rate + lost / 2  # this slack is doubled later
        return self._replace(
            summed=lost, rate=rate, loss_floor=self.loss_floor + lost, grad_floor=self.grad_floor + lost
        )


_SHORT_SUM = 512  # terms; up to here the floors below cover the usual rounding of a running sum
_MOST_GROWTH = 8  # beyond this a backend must sum pairwise or in blocks, as every framework does

# A mean of float32 sigmoids is good to about 4 eps, which is 5e-7. A gradient entry also carries the rounding of its
# distance from the threshold, some tens of bandwidths. ISJ's slack is KDEpy's root, good to 1e-5, and float32 input.
_SINGLE = Precision("float32", "float32", rate=5e-7, loss_floor=5e-7, grad_floor=1e-5, isj=3e-5)
_PRECISIONS = {
    "float32": _SINGLE,
    # The rate's slack exceeds the 1e-12 within which a rate counts as k/n. The floors leave room for any sound method.
    "float64": Precision("float64", "float64", rate=4e-12, loss_floor=1e-12, grad_floor=1e-9, isj=1e-5),
    # Half a unit in the last of 11 and of 8 bits, and half of float16's least subnormal number.
    "float16": _SINGLE._replace(dtype="float16", rounding=2**-11, quantum=2**-25),
    "bfloat16": _SINGLE._replace(dtype="bfloat16", rounding=2**-8),
}
PROFILES: dict[str, dict[str, Any]] = {
    "strict": {name: Precision._field_defaults[name] for name in ("stop", "widest_budget")},
    # The thesis's code stops there, which widens the budgets: at half a percent it could pass hardly any case.
    "bisection-1e-4": {"stop": 1e-4, "widest_budget": 0.05},
}


def precision(dtype: Any, profile: str = "strict") -> Precision:
    """The slack for a dtype, given as a name or as any framework's own object."""
    name = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]  # also np.float32 and torch.float32
    if name not in _PRECISIONS:
        raise ValueError(f"dtype must be one of {', '.join(map(repr, _PRECISIONS))}; got {dtype!r}")
    if profile not in PROFILES:
        raise ValueError(f"profile must be one of {', '.join(map(repr, PROFILES))}; got {profile!r}")
    return _PRECISIONS[name]._replace(**PROFILES[profile])


def rounded(values: Any, dtype: str) -> np.ndarray:
    """The nearest numbers of that type, as float64."""
    if dtype == "bfloat16":  # which NumPy lacks: float32's range, with 8 bits
        return keep_bits(values, 8)
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(values).astype(dtype).astype(float)
