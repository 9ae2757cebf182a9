"""What is asked of a loss, and what comes back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._batch import MAX_RATES, Floats, as_rates
from ._pickles import OldTuple

OBJECTIVES = ("aoc", "tpr_at_fpr", "fpr_at_tpr")
RATE_NAMES = {"tpr_at_fpr": "fpr", "fpr_at_tpr": "tpr"}  # the rate that each objective holds fixed


class Levels(NamedTuple):
    """Tail masses `parts / whole`, above a threshold if `upper` and else below. The AOC's r/100 stay exact this way."""

    parts: Floats
    whole: float
    upper: bool

    @property
    def rates(self) -> Floats:
        return self.parts / self.whole


_AOC_LEVELS = Levels(np.arange(1.0, 100.0), 100.0, upper=True)


@dataclass(frozen=True)
class Request:
    """Thresholds go at the `levels` of class `fixed`. The loss is the other class's errors there, over `divisor`."""

    objective: str  # one of OBJECTIVES, or "exact_aoc", which has no thresholds
    rates: tuple[float, ...] = ()  # checked, and empty for either AOC
    # These follow from the two above. They are kept, since one request serves every step of training.
    fixed: int = field(init=False, compare=False, repr=False)
    levels: Levels = field(init=False, compare=False, repr=False)
    divisor: int = field(init=False, compare=False, repr=False)

    def __new__(cls, *fields: Any, **_: Any) -> Any:
        """A loss that 0.5.0 pickled asks for this name with three fields, which `_pickles` then reads."""
        return OldTuple(*fields) if len(fields) == 3 else super().__new__(cls)

    def __post_init__(self) -> None:
        if bool(self.rates) != (self.objective in RATE_NAMES):
            raise ValueError(f"{self.objective} takes {'no' if self.rates else 'a'} rate")
        levels = Levels(np.array(self.rates), 1.0, upper=True) if self.rates else _AOC_LEVELS
        vars(self).update(fixed=int(self.objective == "fpr_at_tpr"), levels=levels, divisor=len(self.rates) or 100)


AOC, EXACT_AOC = Request("aoc"), Request("exact_aoc")


def request_for(objective: str, rate: Any) -> Request:
    """From a user's rate or rates, which for either AOC are None.

    Those in Python's floats are checked only once, since every step of training brings them again.
    """
    if rate is None or type(rate) is float:
        return _remembered_request(objective, rate)
    if type(rate) in (list, tuple) and len(rate) <= MAX_RATES and all(type(each) is float for each in rate):
        return _remembered_request(objective, tuple(rate))
    return _checked_request(objective, rate)


def _checked_request(objective: str, rate: Any) -> Request:
    if rate is None and objective not in RATE_NAMES:
        return Request(objective)
    return Request(objective, tuple(as_rates(RATE_NAMES.get(objective, "rate"), rate).tolist()))


_remembered_request = lru_cache(maxsize=64)(_checked_request)


def objective_of(fpr: ArrayLike | None, tpr: ArrayLike | None) -> tuple[str, ArrayLike | None]:
    """The objective and the rate that a caller means by giving `fpr`, `tpr` or neither."""
    if fpr is not None and tpr is not None:
        raise ValueError("give fpr or tpr, not both")
    if fpr is not None:
        return "tpr_at_fpr", fpr
    if tpr is not None:
        return "fpr_at_tpr", tpr
    return "aoc", None


def request_at(fpr: ArrayLike | None, tpr: ArrayLike | None) -> Request:
    return request_for(*objective_of(fpr, tpr))


def request_named(objective: str, rate: Any) -> Request:
    """From a user's name for one of the thesis's three objectives."""
    if not isinstance(objective, str) or objective not in OBJECTIVES or (rate is None) != (objective == "aoc"):
        raise ValueError(
            f"objective must be 'aoc', or 'tpr_at_fpr' or 'fpr_at_tpr' with a rate; got {objective!r} and rate {rate!r}"
        )
    return Request(objective, () if rate is None else tuple(as_rates("rate", rate).tolist()))


SomeFit = TypeVar("SomeFit", covariant=True)


class Fits(NamedTuple, Generic[SomeFit]):
    """Both classes' fits. Indexing by a label, 0 or 1, gives that class's."""

    negative: SomeFit
    positive: SomeFit


@dataclass(frozen=True, eq=False)
class Result:
    """A loss and what led to it, all in the units of the scores given.

    Attributes
    ----------
    loss : float
        Between 0 and 1.
    grad : ndarray
        The derivative of the loss in each score, in float64 and in the shape and order of `scores`.
    thresholds, fpr, tpr : ndarray
        The operating points, one for each rate in the order given. `exact_aoc_loss` has none.
    fits : tuple
        The negatives' and the positives' fitted distributions. Each has the methods `cdf`, `sf`, `pdf`, `ppf` and
        `isf`, as in `scipy.stats`, and the values that its family lists.
    bandwidths : tuple of float or None
        (h0, h1) for KDE, and None for the other families.
    rescued : bool
        Whether `roll_loss` replaced `grad`, since the batch was no better than chance.

    Examples
    --------
    >>> import rollref
    >>> result = rollref.tpr_at_fpr_loss([-1, 1, 0], [0, 0, 1], fpr=0.5, family=rollref.KDE(1.0))
    >>> result.loss, result.thresholds, result.grad
    (0.5, array([0.]), array([ 0.125,  0.125, -0.25 ]))
    """

    loss: float
    grad: Floats
    thresholds: Floats
    fpr: Floats
    tpr: Floats
    fits: Fits[Any]
    bandwidths: tuple[float, float] | None
    rescued: bool = False
