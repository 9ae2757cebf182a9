"""How far a right answer can lie from the reference, given a case's conditioning.

The budget is twice the most that the reference itself changes when the rates, the thresholds and a rule's bandwidths
move by what the precision cannot resolve, plus floors.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from .._batch import Floats
from .._numerics.moments import moments
from ._precision import Precision
from ._recipes import ISJ_RULES, uniforms
from ._reference import Reference, reference

_ULPS = 4


class Rounding:
    """What the working precision does to one case's inputs. The references that a diagnosis tries all share this."""

    def __init__(self, model: Reference, limits: Precision):
        self._model, self._limits, self._family = model, limits, model.case.family
        scores = model.case.scores
        self.batch = moments(scores, float(scores.min()), float(scores.max()))

    @cached_property
    def spreads(self) -> Floats:
        """The relative error, in each class, of a score's distance from the mean, and so of a standard deviation."""
        found = []
        for scores, fit in zip(self._model.classes, self._model.fits, strict=True):
            follows_batch = self._family.bandwidth_rule and (fit.capped or fit.rule == "constant")
            low, high = float(scores.min()), float(scores.max())
            own = self.batch if follows_batch else moments(scores, low, high)
            found.append(abs(own.low + own.lift) / own.std if own.std else 0.0)
        return self._limits.eps * (_ULPS + np.array(found))

    @cached_property
    def stretches(self) -> Floats:
        """The relative error of each bandwidth."""
        model, rule = self._model, self._family.bandwidth_rule
        if rule in (None, "given"):
            return np.zeros(2)
        if rule == "silverman":
            return self.spreads
        error = self.spreads + self._limits.isj
        if rule in ISJ_RULES:
            # KDEpy finds t = (h/range)^2 to 2e-12, absolutely. And ISJ can jump between roots, so try it nearby.
            error += 2e-12 * (self._family.widen * np.array([np.ptp(s) for s in model.classes]) / model.bandwidths) ** 2
            error += self._isj_jumps()
        return error

    def _isj_jumps(self) -> Floats:
        case, ours = self._model.case, self._family.bandwidth_rule == "kdepy"  # the same roots as KDEpy's, much sooner
        case = replace(case, family=replace(case.family, bandwidth="isj")) if ours else case
        noise = 2 * uniforms("rounding", 1021)[case.scores.view(np.uint64) % np.uint64(1021)] - 1  # keeps ties
        nearby = [case.scores * (1 + sign * self._limits.eps * noise) for sign in (1, -1)]
        if case.tags and "generated" not in case.tags:  # a stored batch can hold scores that normalising merges
            fraction, exponent = np.frexp(case.scores)
            nearby.append(np.ldexp(np.round(fraction / (2 * self._limits.eps)) * 2 * self._limits.eps, exponent))
        widths = (reference(case) if ours else self._model).bandwidths
        return np.sum([np.abs(reference(replace(case, scores=s)).bandwidths / widths - 1) for s in nearby], axis=0)

    @cached_property
    def underflow(self) -> float:
        """Each term of a gradient can underflow before it is divided or multiplied by a width."""
        terms, widths = self._model.case.scores.size * self._model.rates.size, [fit.width for fit in self._model.fits]
        return float(np.finfo(self._limits.work).tiny) * (1e3 + terms) * max(*widths, 1 / min(widths), 1)

    def around(self, thresholds: Floats, times: float = 1.0) -> tuple[Floats, Floats]:
        """Each threshold less and plus the rounding of the numbers that it is subtracted from."""
        model, at = self._model, self._model.from_axis(thresholds)
        size = np.abs(at)
        if self._family.has_own_scale:  # a logit passes through a probability near 1/2
            size = np.maximum(size, not self._family.takes_probabilities)
        else:
            for fit, scores in zip(model.fits, model.classes, strict=True):
                near = (
                    _nearest(fit.sorted_scores, at) if self._family.bandwidth_rule else abs(scores.mean()) + fit.width
                )
                size = np.maximum(size, np.abs(near))
            size += (abs(self.batch.low + self.batch.lift) + self.batch.std) / _ULPS  # a backend may centre its scores
        size *= times * _ULPS * self._limits.eps
        return np.minimum(model.to_axis(at - size), thresholds), np.maximum(model.to_axis(at + size), thresholds)


def stretched(model: Reference, rounding: Rounding) -> list[Reference]:
    """The reference with each bandwidth in turn as wrong as rounding can make it."""
    return [model.with_bandwidths(model.bandwidths * (1 + row)) for row in np.diag(rounding.stretches) if row.any()]


def rate_budget(
    model: Reference, rounding: Rounding, limits: Precision, thresholds: Floats, others: list[Reference]
) -> Floats:
    """How far the rate at each returned threshold may be from its target. `others` is `stretched`."""
    low, high = rounding.around(thresholds, 2)
    allowed = model.rates_at(low) - model.rates_at(high) + 2 * limits.rate + limits.stop
    for other in others:
        allowed += 2 * np.abs(other.rates_at(thresholds) - model.rates_at(thresholds))
    if model.case.family.bandwidth_rule is None:  # the fit's own parameters are rounded
        allowed += rounding.spreads[model.fixed] * (10 if model.case.family.has_own_scale else 1)
    return allowed


def threshold_range(
    model: Reference, rounding: Rounding, limits: Precision, own: Floats | None, others: list[Reference]
) -> tuple[Floats, Floats]:
    """Where a right backend's thresholds can be. `own` holds those that it returned, and `others` is `stretched`."""
    low = high = own
    if low is None or high is None:
        slack = np.full(model.rates.size, limits.rate + limits.stop)
        for other in others:  # the threshold follows its bandwidth, which may err either way
            slack = slack + np.abs(other.rates_at(model.exact_thresholds) - model.rates)
        low, high = model.thresholds(model.rates + slack), model.thresholds(model.rates - slack)
    return rounding.around(low)[0], rounding.around(high)[1]


def budgets(
    model: Reference,
    rounding: Rounding,
    limits: Precision,
    own: Floats | None,
    others: list[Reference],
    want: tuple[float, Floats],
) -> tuple[float, float]:
    """For the loss and for every gradient entry. `own` and `others` are as for `threshold_range`."""
    family = model.case.family
    centre = model.exact_thresholds if own is None else own
    changes = model.change(centre, *threshold_range(model, rounding, limits, own, others))
    if others:
        loss, grad = model.exact if own is None else want
        for other in others:
            moved = other.at(centre)
            changes += abs(moved[0] - loss), np.abs(moved[1] - grad).max()

    largest, floors = float(np.abs(want[1]).max()), 10 if family.has_own_scale else 1
    share = floors * limits.grad_floor
    if not family.freezes_bandwidths:  # the gradient then holds each score's distance from its class's mean
        share += 2 * rounding.spreads.max()
        if (
            family.bandwidth_rule
        ):  # and an adaptive one can cancel to nothing, between its frozen term and either bandwidth's
            for adaptive in (False, False), (None, False):
                part = model.with_bandwidths(model.bandwidths, adaptive).gradient(centre)
                largest = max(largest, np.abs(part).max())
    loss_budget = 2 * changes[0] + floors * limits.loss_floor + limits.quantum
    return float(loss_budget), float(2 * changes[1] + share * largest + rounding.underflow + limits.quantum)


def _nearest(ordered: Floats, points: Floats) -> Floats:
    after, before = (ordered[np.clip(ordered.searchsorted(points) - side, 0, ordered.size - 1)] for side in (0, 1))
    return np.where(abs(after - points) < abs(before - points), after, before)
