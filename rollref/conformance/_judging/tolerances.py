"""How far a right answer can lie from the reference at each stage, given a case's conditioning.

A budget is twice the most that the reference itself changes when the rates, the thresholds and a rule's bandwidths
move by what the precision cannot resolve, plus floors. `_precision` has those amounts for each type, and `rounding`
allows for underflow, for a standard deviation at a large offset, and for ISJ's jumps. A family's `slack` multiplies the
floors. A long batch gets more slack, and a failure is judged again with the most that a running sum can lose.
"""

from functools import cached_property

import numpy as np

from ..._batch import Floats
from .comparison import Comparison
from .reference import Reference
from .rounding import ULPS

SAFETY = 2  # the changes are found by trying a few moves, and another move could be somewhat worse


class Tolerances:
    """The budgets of one comparison. Each is computed when its stage is reached."""

    def __init__(self, comparison: Comparison):
        self._comparison = comparison
        self._model, self._answer, self._limits, self._rounding = comparison
        self._family = self._model.case.family

    def for_fit(self, wanted: Floats) -> Floats:
        """For each class's bandwidth or parameters, in the shape of `wanted`."""
        rounding, limits = self._rounding, self._limits
        widths = np.array([fit.width for fit in self._model.fits])
        if self._family.has_bandwidths:
            share, unit = SAFETY * rounding.bandwidth_errors, wanted
        elif self._family.has_own_scale:  # shapes come from differences between probabilities, of about a width
            share, unit = SAFETY * (rounding.std_errors + ULPS * limits.eps / widths), wanted
        else:  # a mean is measured in standard deviations
            share, unit = SAFETY * rounding.std_errors, widths[:, None]
        # A fit that is off by less than the gradient's floor moves the gradient by about as little.
        share = self._family.slack * (share + limits.grad_floor)
        return share[:, None] * unit + limits.rounding * np.abs(wanted) + limits.quantum

    def for_rates(self, thresholds: Floats) -> Floats:
        """How far the rate at each returned threshold may be from its target."""
        model, limits = self._model, self._limits
        low, high = self._rounding.around(thresholds, SAFETY)
        allowed = model.rates_at(low) - model.rates_at(high) + SAFETY * limits.rate + limits.stop
        for other in self._with_rounded_bandwidths:
            allowed += SAFETY * np.abs(other.rates_at(thresholds) - model.rates_at(thresholds))
        if not self._family.has_bandwidths:  # the fit's own parameters are rounded
            allowed += self._family.slack * self._rounding.std_errors[model.fixed]
        return allowed

    def for_loss(self, wanted: float) -> float:
        limits = self._limits
        floor = self._family.slack * limits.loss_floor + limits.quantum + limits.rounding * wanted
        return float(SAFETY * self._changes[0] + floor)

    def for_gradient(self, wanted: Floats) -> float:
        """For every entry, before any cast to 16 bits."""
        largest, share = float(np.abs(wanted).max()), self._family.slack * self._limits.grad_floor
        if not self._family.freezes_bandwidths:  # the gradient then holds each score's distance from its class's mean
            share += SAFETY * self._rounding.std_errors.max()
        if self._family.adapts_bandwidths:  # it can cancel to nothing, between its frozen term and either bandwidth's
            for adaptive in (False, False), (None, False):
                part = self._model.with_bandwidths(self._model.bandwidths, adaptive)
                largest = max(largest, np.abs(part.gradient(self._comparison.thresholds)).max())
        return float(SAFETY * self._changes[1] + share * largest + self._rounding.underflow + self._limits.quantum)

    @cached_property
    def threshold_range(self) -> tuple[Floats, Floats]:
        """Where a right backend's thresholds can be."""
        model, rounding = self._model, self._rounding
        if self._answer.thresholds is not None:
            return rounding.around(self._answer.thresholds)
        slack = np.full(model.rates.size, self._limits.rate + self._limits.stop)
        for other in self._with_rounded_bandwidths:  # the threshold follows its bandwidth, which may err either way
            slack += np.abs(other.rates_at(model.right_thresholds) - model.rates)
        low, high = model.thresholds(model.rates + slack), model.thresholds(model.rates - slack)
        return rounding.around(low)[0], rounding.around(high)[1]

    @cached_property
    def _with_rounded_bandwidths(self) -> list[Reference]:
        """The reference with each bandwidth in turn as wrong as rounding can make it."""
        moves = [row for row in np.diag(self._rounding.bandwidth_errors) if row.any()]
        return [self._model.with_bandwidths(self._model.bandwidths * (1 + move)) for move in moves]

    @cached_property
    def _changes(self) -> Floats:
        """How far rounded thresholds and bandwidths can move the loss, and the gradient's worst entry."""
        thresholds = self._comparison.thresholds
        changes = self._model.change(thresholds, *self.threshold_range)
        if self._with_rounded_bandwidths:
            loss, grad = self._comparison.wanted()
            for other in self._with_rounded_bandwidths:
                moved_loss, moved_grad = other.at(thresholds)
                changes += abs(moved_loss - loss), np.abs(moved_grad - grad).max()
        return changes
