"""A case's loss and gradient as functions of its thresholds, which tolerances and diagnoses both need.

Thresholds are on the family's own axis, which for Beta is the logit. The sums are the fast path's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._batch import Floats, as_batch
from ..._families.protocol import Thresholds, weighted_terms
from ..._request import Fits, Levels, request_for
from .._cases.case import Case

_LEAST_RATE, _GREATEST_RATE = 1e-300, 1 - 2**-53  # the rates nearest to 0 and 1 that the fits can invert
_RUNS = 3  # thresholds are moved in this many runs, each split this many ways again


@dataclass(frozen=True, eq=False)
class Reference:
    """rollref's fits to one case. The loss is the sum of the point losses at `rates`, over `divisor`."""

    case: Case
    fits: Fits[Any]
    rates: Floats
    divisor: float
    fixed: int  # the class whose rate is held

    @cached_property
    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """Which scores are negatives, and which positives."""
        return self.case.labels != 1, self.case.labels == 1

    @cached_property
    def classes(self) -> list[Floats]:
        return [self.case.scores[members] for members in self.members]

    @cached_property
    def bandwidths(self) -> Floats:
        return np.array([fit.bandwidth for fit in self.fits])

    @cached_property
    def right_thresholds(self) -> Floats:
        return self.thresholds(self.rates)

    @cached_property
    def right_answer(self) -> tuple[float, Floats]:
        """The loss and the gradient at the exact thresholds."""
        return self.at(self.right_thresholds)

    def with_bandwidths(self, bandwidths: Any, adaptive: Any = (None, None)) -> Self:
        """`adaptive` says for each class whether the gradient passes through its bandwidth; None leaves that be."""
        negative, positive = (self.fits[k].with_bandwidth(bandwidths[k], adaptive=adaptive[k]) for k in (0, 1))
        return replace(self, fits=Fits(negative, positive))

    def to_axis(self, scores: Floats) -> Floats:
        return np.add(*self.fits[0].to_axis(scores))

    def from_axis(self, thresholds: Floats) -> Floats:
        return self.fits[0].from_axis(_points(thresholds))

    def thresholds(self, rates: Floats) -> Floats:
        """A rate that a tolerance moves out of (0, 1) stays at the edge, where its budget is huge."""
        levels = Levels(np.clip(rates, _LEAST_RATE, _GREATEST_RATE), 1.0, upper=True)
        return np.add(*self.fits[self.fixed].quantiles(levels)[0])

    def rates_at(self, thresholds: Floats) -> Floats:
        """The held class's mass above each threshold."""
        return self.fits[self.fixed].read(_points(thresholds))[0].above

    def losses(self, thresholds: Floats) -> Floats:
        """Each threshold's share of the loss."""
        tails = self.fits[1 - self.fixed].read(_points(thresholds))[0]
        return (tails.above if self.fixed else tails.below) / self.divisor

    def thresholds_for_loss(self, loss: float) -> Floats:
        """The one threshold at which a point loss is this."""
        return np.add(*self.fits[1 - self.fixed].quantiles(Levels(np.array([loss]), 1.0, upper=bool(self.fixed)))[0])

    def densities(self, thresholds: Floats) -> Floats:
        """The measured class's, which is how fast each point loss changes with its threshold."""
        return self.fits[1 - self.fixed].read(_points(thresholds))[0].density

    @property
    def narrowest(self) -> float:
        """The shortest length over which either fit changes."""
        return min(fit.width for fit in self.fits)

    def gradient(self, thresholds: Floats) -> Floats:
        both_tails, states = zip(*(fit.read(_points(thresholds)) for fit in self.fits), strict=True)
        terms = weighted_terms(
            self.fixed, np.full(thresholds.size, 1 / self.divisor), both_tails[1 - self.fixed], states
        )
        return self.case.family.loss_gradient(self.fits, terms, self.case.scores.size)

    def at(self, thresholds: Floats) -> tuple[float, Floats]:
        return float(self.losses(thresholds).sum()), self.gradient(thresholds)

    def change(self, centre: Floats, low: Floats, high: Floats) -> Floats:
        """How far the loss, and the gradient's worst entry, can move while each threshold stays in [low, high].

        Thresholds err on their own, so their effects must not cancel. They move in nine groups: three runs, which
        part thresholds that are close together, times every third, which parts those that are not. A narrow measured
        class can lie within one run, where its two flanks would cancel, so they also all move up its density.
        """
        moves = np.abs([self.losses(low), self.losses(high)] - self.losses(centre)).max(axis=0)
        total, whole = np.zeros((2, self.case.scores.size))
        index = np.arange(centre.size)
        groups = _RUNS * (_RUNS * index // index.size) + index % _RUNS
        for run in (index[groups == group] for group in np.unique(groups)):
            middle = self.gradient(centre[run])
            whole += middle
            total += np.maximum(*(np.abs(self.gradient(end[run]) - middle) for end in (low, high)))
        if centre.size > _RUNS**2:
            before, after = self.densities(low), self.densities(high)
            total = np.maximum(total, np.abs(self.gradient(np.where(after > before, high, low)) - whole))
        # An interval wider than the measured fit's features can hide a peak, which is about its mass over their width.
        width = self.fits[1 - self.fixed].width
        return np.array([moves.sum(), total.max() + moves[~(high - low <= width)].sum() / width])


def reference(case: Case) -> Reference:
    """Fit the case's family to its batch."""
    request, batch = request_for(case.objective, case.rate), as_batch(case.scores, case.labels)
    return Reference(case, case.family.fit_classes(batch), request.levels.rates, request.divisor, request.fixed)


def _points(thresholds: Floats) -> Thresholds:
    return Thresholds(np.ascontiguousarray(thresholds), np.zeros(thresholds.size))
