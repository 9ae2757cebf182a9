"""Recover a hidden stage's value from an answer.

A gradient has an entry for every score, and a stage has only a number or two. So if another value of one stage, with
all else right, gives the whole answer, then that is the stage at fault. This needs no list of mistakes.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ..._batch import Floats
from .._judging.answer import BANDWIDTHS, LOSS, THRESHOLDS, Answer
from .._judging.comparison import Comparison
from .._judging.reference import Reference

_ENOUGH_SCORES = 12  # with fewer entries, two numbers might fit a gradient by chance
_TOO_MANY_SCORES = 200_000  # beyond this, the search for bandwidths takes seconds
_ABOVE_NOISE = 30  # a misfit must be this many times the gradient's floor, and a recovery must shrink it as many times
_NEAR_NOISE = 10  # a true recovery ends within this many floors, and a lookalike seldom does
_SEARCH_PRECISION = 1e-8  # the floor of a search by differences, in float64
_AS_GOOD = 3  # recoveries whose misfits are within this factor cannot be told apart
_SEARCH_STEPS = 25  # a right search ends in under 10, from a start that is off by a factor of 30
_LOG_REACH = 12.0  # the search stays within e^12 of the right bandwidths, which keeps them in range


class Recovery(NamedTuple):
    """A wrong value of one stage that accounts for the answer."""

    stage: str
    misfit: float  # what it leaves unexplained
    description: str


def can_recover(comparison: Comparison) -> bool:
    """Whether this answer is wrong clearly enough, in a large enough batch, for a recovery to mean anything."""
    answer = comparison.answer
    if answer.defect or not answer.grad.any() or not _ENOUGH_SCORES <= answer.grad.size <= _TOO_MANY_SCORES:
        return False
    return _size(_misfits(answer, comparison.model)) > _ABOVE_NOISE * _noise(comparison)


def recover(comparison: Comparison, stages: tuple[str, ...]) -> list[Recovery]:
    """Those of the stages that account for the answer best. Usually that is one, or none."""
    comparison, found = comparison.at_own_bandwidths(), []
    for stage in stages:
        with suppress(ValueError):  # a wild answer can lead beyond rollref's limits
            if stage in _METHODS and (recovery := _METHODS[stage](comparison)):
                found.append(recovery)
    unexplained = _size(_misfits(comparison.answer, comparison.model))
    allowed = min(unexplained / _ABOVE_NOISE, _NEAR_NOISE * max(_noise(comparison), _SEARCH_PRECISION))
    found = [recovery for recovery in found if recovery.misfit < allowed]
    best = max(min((recovery.misfit for recovery in found), default=0.0), _noise(comparison))
    return [recovery for recovery in found if recovery.misfit <= _AS_GOOD * best]


def _other_bandwidths(comparison: Comparison) -> Recovery | None:
    """By least squares, in the logarithms of the two bandwidths."""
    model, answer = comparison.model, comparison.answer
    if not model.case.family.has_bandwidths:
        return None

    def bandwidths(log_factors: Floats) -> Floats:
        return model.bandwidths * np.exp(np.clip(log_factors, -_LOG_REACH, _LOG_REACH))

    def misfits(log_factors: Floats) -> Floats:
        return np.arcsinh(_misfits(answer, model.with_bandwidths(bandwidths(log_factors))))  # tames a wild start

    fitted = least_squares(misfits, np.zeros(2), xtol=1e-12, ftol=1e-3, gtol=None, max_nfev=_SEARCH_STEPS)
    pairs = bandwidths(fitted.x), model.bandwidths, bandwidths(fitted.x) / model.bandwidths
    words = "the whole answer is right for the bandwidths {}, not {}: seen/wanted {}"
    return Recovery(BANDWIDTHS, _size(fitted.fun), words.format(*(f"({h0:.6g}, {h1:.6g})" for h0, h1 in pairs)))


def _other_thresholds(comparison: Comparison) -> Recovery | None:
    """The ones returned, or else the one that a point loss implies."""
    model, answer = comparison.model, comparison.answer
    if answer.thresholds is not None:
        at_own = _size(_misfits(answer, model, answer.thresholds))
        at_exact = _size(_misfits(answer._replace(thresholds=None), model))
        if at_exact < at_own:
            return Recovery(
                THRESHOLDS, at_exact, "the loss and the gradient are right, but not the thresholds returned"
            )
        return Recovery(THRESHOLDS, at_own, "the loss and the gradient are right for the thresholds returned")
    if model.rates.size > 1 or not 0 < answer.loss < 1:
        return None
    implied = model.thresholds_for_loss(answer.loss)
    theirs, ours = model.from_axis(implied)[0], model.from_axis(model.right_thresholds)[0]
    description = f"the loss and the gradient are right for the threshold {theirs:.9g}, not {ours:.9g}"
    return Recovery(THRESHOLDS, _size(_misfits(answer, model, implied)), description)


def _other_loss(comparison: Comparison) -> Recovery | None:
    """A gradient of the right shape vouches for the earlier stages, whatever its size and whatever the loss."""
    seen, wanted = (grad / np.abs(grad).max() for grad in (comparison.answer.grad, comparison.wanted()[1]))
    misfit = _size(seen - (seen @ wanted) / (wanted @ wanted) * wanted)
    return Recovery(LOSS, misfit, "the gradient has the right shape, which takes the right fit and thresholds")


_METHODS: dict[str, Callable[[Comparison], Recovery | None]] = {
    BANDWIDTHS: _other_bandwidths,
    THRESHOLDS: _other_thresholds,
    LOSS: _other_loss,
}


def _misfits(answer: Answer, model: Reference, thresholds: Floats | None = None) -> Floats:
    """The answer less the model's, in comparable units: of the loss, of the largest entry, and of a rate."""
    loss, grad = model.right_answer if thresholds is None else model.at(thresholds)
    parts = [[answer.loss - loss], (answer.grad - grad) / np.abs(answer.grad).max()]
    if thresholds is None and answer.thresholds is not None:
        parts.append(model.rates_at(answer.thresholds) - model.rates)
    return np.concatenate(parts)


def _size(misfits: Floats) -> float:
    return float(np.abs(misfits).max())


def _noise(comparison: Comparison) -> float:
    return comparison.limits.grad_floor + comparison.limits.rounding
