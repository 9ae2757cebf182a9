"""The bandwidth scheduler."""

from dataclasses import dataclass

from .._batch import positive_number, whole_number
from .._pickles import public_in


@public_in("rollref")
@dataclass(frozen=True)
class StepSchedule:
    """A schedule for `KDE(widen=...)`, which you call with an epoch, counted from 0.

    sec:kde-bandwidth-scaling describes it in words. We reconstruct it as::

        schedule(epoch) = max(1, initial * factor ** (epoch // every))

    Parameters
    ----------
    initial : float, optional
        The widening at the start.
    factor : float, optional
        What each step down multiplies it by, which is at most 1.
    every : int, optional
        The number of epochs between two steps.

    Examples
    --------
    >>> import rollref
    >>> schedule = rollref.StepSchedule(initial=8, factor=0.5, every=10)
    >>> [schedule(epoch) for epoch in (0, 10, 20, 99)]
    [8.0, 4.0, 2.0, 1.0]
    """

    initial: float = 32.0
    factor: float = 0.5
    every: int = 20

    def __post_init__(self) -> None:
        for name in "initial", "factor":
            object.__setattr__(self, name, positive_number(name, getattr(self, name)))
        object.__setattr__(self, "every", whole_number("every", self.every, least=1))
        if self.factor > 1:
            raise ValueError(f"factor must be at most 1, so that the bandwidth tapers; got {self.factor!r}")

    def __call__(self, epoch: int) -> float:
        return max(1.0, float(self.initial * self.factor ** (whole_number("epoch", epoch, least=0) // self.every)))
