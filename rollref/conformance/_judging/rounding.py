"""What the working precision does to one case's inputs, before any mistake is made."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._batch import Floats
from ..._families.kde import KDE
from ..._numerics.moments import Moments, moments
from ..._numerics.sorting import nearest
from .._cases.case import ISJ_RULES
from .._cases.recipes import uniforms
from .._precision import Precision
from .reference import Reference, reference

ULPS = 4  # what a few roundings in a row add up to, such as centring, scaling and subtracting
_KDEPY_ROOT = 2e-12  # KDEpy finds t = (h/range)^2 to this, absolutely: it is brentq's default tolerance
_NOISE_LEVELS = 1021  # a prime, so that every bit of a score has a say in which noise it gets
_UNDERFLOW_HEADROOM = 1e3  # a term this far above the least normal number can still underflow on the way


class Rounding:
    """Computed on first use, and shared by all the references that a diagnosis tries on the case."""

    def __init__(self, model: Reference, limits: Precision):
        self._model, self._limits, self._family = model, limits, model.case.family
        scores = model.case.scores
        self.batch = moments(scores, float(scores.min()), float(scores.max()))

    def with_known_bandwidths(self) -> "Rounding":
        """For a backend that has shown its own, which are then uncertain only by a change of units."""
        known = copy.copy(self)
        known.bandwidth_errors = np.minimum(self.bandwidth_errors, ULPS * self._limits.eps)
        return known

    @cached_property
    def std_errors(self) -> Floats:
        """The relative error, in each class, of a score's distance from the mean, and so of a standard deviation."""
        errors = []
        for scores, fit in zip(self._model.classes, self._model.fits, strict=True):
            own = _offset(moments(scores, float(scores.min()), float(scores.max())))
            follows_batch = self._family.has_bandwidths and (fit.capped or fit.rule == "constant")
            offset = _offset(self.batch) if follows_batch else own
            # A running sum's error in the mean can lift a tight class's own spread above the cap.
            errors.append(self._limits.eps * (ULPS + offset) + self._limits.summed * (1 + max(offset, own)))
        return np.array(errors)

    @cached_property
    def bandwidth_errors(self) -> Floats:
        """The relative error of each bandwidth."""
        model, family = self._model, self._family
        if not isinstance(family, KDE) or family.bandwidth_rule == "given":
            return np.zeros(2)
        if family.bandwidth_rule == "silverman":
            return self.std_errors
        errors = self.std_errors + self._limits.isj
        if family.bandwidth_rule in ISJ_RULES:
            ranges = np.array([np.ptp(scores) for scores in model.classes])
            errors += _KDEPY_ROOT * (family.widen * ranges / model.bandwidths) ** 2
            errors += self._isj_jumps(family)
        return errors

    def _isj_jumps(self, family: KDE) -> Floats:
        """ISJ can jump between roots. This is how far it does, when the scores move by their rounding."""
        model, eps = self._model, self._limits.eps
        if family.bandwidth_rule == "kdepy":  # our own ISJ has the same roots, much sooner
            model = reference(replace(model.case, family=replace(family, bandwidth="isj")))
        case = model.case
        by_value = case.scores.view(np.uint64) % np.uint64(_NOISE_LEVELS)  # so that ties stay tied
        noise = 2 * uniforms("rounding", _NOISE_LEVELS)[by_value] - 1
        nearby = [case.scores * (1 + sign * (eps + self._limits.summed) * noise) for sign in (1, -1)]
        if case.tags and "generated" not in case.tags:  # a stored batch can hold scores that normalising merges
            fraction, exponent = np.frexp(case.scores)
            nearby.append(np.ldexp(np.round(fraction / (2 * eps)) * 2 * eps, exponent))
        moved = [reference(replace(case, scores=scores)).bandwidths for scores in nearby]
        return np.abs(moved / model.bandwidths - 1).sum(axis=0)

    @cached_property
    def underflow(self) -> float:
        """Each term of a gradient can underflow before it is divided or multiplied by a width."""
        terms = self._model.case.scores.size * self._model.rates.size
        widths = [fit.width for fit in self._model.fits]
        least_normal = float(np.finfo(self._limits.work).tiny)
        return least_normal * (_UNDERFLOW_HEADROOM + terms) * max(*widths, 1 / min(widths), 1)

    def around(self, thresholds: Floats, times: float = 1.0) -> tuple[Floats, Floats]:
        """Each threshold less and plus the rounding of the numbers that it is subtracted from."""
        model, at = self._model, self._model.from_axis(thresholds)
        size = np.abs(at)
        if not self._family.has_own_scale:
            for fit, scores in zip(model.fits, model.classes, strict=True):
                near = nearest(fit.sorted_scores, at) if self._family.has_bandwidths else abs(scores.mean()) + fit.width
                size = np.maximum(size, np.abs(near))
            size += (abs(self.batch.low + self.batch.lift) + self.batch.std) / ULPS  # a backend may centre its scores
        elif not self._family.takes_probabilities:  # a logit near 0 passes through a probability near 1/2
            size = np.maximum(size, 1)
        size *= times * ULPS * self._limits.eps
        return np.minimum(model.to_axis(at - size), thresholds), np.maximum(model.to_axis(at + size), thresholds)


def _offset(sample: Moments) -> float:
    """The mean's distance from 0, in standard deviations."""
    return abs(sample.low + sample.lift) / sample.std if sample.std else 0.0
