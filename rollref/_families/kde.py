"""The KDE family: a logistic kernel on every score (sec:roll-kde)."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._batch import MAX_MAGNITUDE, Batch, Floats, check_choice, positive_number
from .._numerics import kernel_sums
from .._numerics.cells import add_interpolated, condense
from .._numerics.kernel_sums import Places
from .._numerics.moments import Moments, moments, pooled
from .._numerics.sorting import Indices, SortedClass, scatter_add, sort_classes, take
from .._numerics.underflow import allows_underflow
from .._request import Levels, Request, Result
from . import auto, bandwidth as rules
from .kde_quadrature import trapezoid_nodes
from .protocol import Family, Fit, Reading, Sweep, Thresholds, elementwise


@dataclass(frozen=True)
class KDE(Family):
    """F(t) = mean sigmoid((t - s)/h) over a class's scores s; the thesis's v is 1/h (sec:roll-kde-forward).

    bandwidth: "auto" is the thesis's "isj" where that resolves the scores and the loss asked for is near their own, and
        else the widest fit that is. Or "isj", "silverman", "kdepy" or "isj-logistic"; a callable from one class's
        normalised scores to h; or h itself, or (h0, h1), in the units of the scores.
    widen: multiplies both bandwidths, after the cap (sec:kde-bandwidth-scaling).
    normalize, ddof: whether rules see scores divided by the batch's standard deviation, and its ddof.
    gradient: "frozen" holds the bandwidths constant, as the thesis does (eq:kde-grad-combined). "adaptive" is the true
        derivative of the loss (sec:bandwidth-freeze-general), also through ISJ, normalisation and the cap.
    solver: "bisection" as in the thesis, or "halley", which finds the same thresholds sooner.

    >>> import rollref
    >>> rollref.aoc_loss([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1], family=rollref.KDE((0.5, 0.25), widen=2)).bandwidths
    (1.0, 0.5)
    """

    bandwidth: rules.Rule | float | tuple[float, float] = "auto"
    widen: float = 1.0
    normalize: bool = True
    ddof: int = 0
    gradient: str = "frozen"
    solver: str = "halley"

    name = "kde"
    has_bandwidths = True
    plain_forms = (
        "bandwidths (sec:kde-bandwidth)",
        "kde_threshold (sec:roll-kde-forward)",
        "kde_gradient (eq:kde-grad-combined)",
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "bandwidth", _checked_bandwidth(self.bandwidth))
        object.__setattr__(self, "widen", positive_number("widen", self.widen))
        check_choice("normalize", self.normalize, (True, False))
        check_choice("ddof", self.ddof, (0, 1))
        check_choice("gradient", self.gradient, ("frozen", "adaptive"))
        check_choice("solver", self.solver, ("halley", "bisection"))
        if self.gradient == "adaptive" and (callable(self.bandwidth) or self.bandwidth == "kdepy"):
            raise ValueError(
                "gradient='adaptive' needs the derivative of the bandwidth rule, which 'kdepy' and callables do not "
                "have; use 'auto', 'isj', 'isj-logistic' or 'silverman'"
            )

    @property
    def bandwidth_rule(self) -> str:
        if isinstance(self.bandwidth, str):
            return self.bandwidth
        return "callable" if callable(self.bandwidth) else "given"

    @property
    def freezes_bandwidths(self) -> bool:
        return self.gradient == "frozen"

    @property
    def scale_equivariant(self) -> bool:
        return self.bandwidth_rule in ("given", "silverman", "isj-logistic")

    def fit_classes(self, batch: Batch) -> tuple["KDEFit", "KDEFit"]:
        classes, slots = sort_classes(batch.scores, batch.positive, batch.low, batch.high)
        own = [moments(part.scores, float(part.scores[0]), float(part.scores[-1])) for part in classes]
        whole = pooled(*own) if batch.low < batch.high else None
        scale = whole.sample_std(self.ddof) if whole and self.normalize else 1.0
        if scale < 1 / MAX_MAGNITUDE:
            raise ValueError(f"scores has standard deviation {scale:g}, below the limit of 1e-300; rescale them")
        if isinstance(self.bandwidth, str):
            rule = "isj" if self.bandwidth == "auto" else self.bandwidth
            choices = [rules.choose(rule, classes[k].scores, own[k], scale) for k in (0, 1)]
            if self.bandwidth == "auto" and whole:
                choices = auto.starts(choices, own, whole)
        elif callable(self.bandwidth):
            in_order = batch.scores[~batch.positive], batch.scores[batch.positive]
            choices = [rules.choose(self.bandwidth, in_order[k], own[k], scale) for k in (0, 1)]
        else:
            pair = self.bandwidth if isinstance(self.bandwidth, tuple) else (self.bandwidth, self.bandwidth)
            choices = [rules.Choice(h, "given") for h in pair]
        shared = _Shared(classes, slots, whole)
        negative, positive = (KDEFit(self, classes[k], own[k], choices[k], shared) for k in (0, 1))
        return negative, positive

    def revised(self, first: Result, request: Request, answer: Callable[[Any, Request], Result]) -> Result:
        """Under "auto". The answer is checked before `widen`, which applies last."""
        negative, positive = first.fits
        if self.bandwidth != "auto" or negative._shared.whole is None:
            return first
        checked = first if self.widen == 1 else answer((negative.under(math.inf), positive.under(math.inf)), request)
        if auto.misfit(request, negative.sorted_scores, positive.sorted_scores, checked) <= 1:
            return first
        return self._narrowed(negative, positive, request, answer)

    def _narrowed(self, negative: Any, positive: Any, request: Request, answer: Callable[..., Result]) -> Result:
        @lru_cache(maxsize=2)  # the answer that is kept is usually one of the last two that were tried
        def answer_under(ceiling: float, asked: Request, widen: float) -> Result:
            return answer((negative.under(ceiling, widen), positive.under(ceiling, widen)), asked)

        def misfit_under(ceiling: float, asked: Request) -> float:
            return auto.misfit(asked, negative.sorted_scores, positive.sorted_scores, answer_under(ceiling, asked, 1))

        widest, std = max(negative._choice.h, positive._choice.h), negative._shared.whole.std
        return answer_under(auto.ceiling(request, widest, std, misfit_under), request, self.widen)

    def holding(self, fits: tuple["KDEFit", "KDEFit"]) -> "KDE":
        return KDE(self.bandwidths_of(*fits), solver=self.solver)

    def bandwidths_of(self, negative: "KDEFit", positive: "KDEFit") -> tuple[float, float]:
        return negative.bandwidth, positive.bandwidth

    def loss_gradient(self, fits: tuple["KDEFit", "KDEFit"], sweep: Sweep, size: int) -> Floats:
        """The fits add by slot, which keeps a large batch's scattering in the cache."""
        return fits[0]._shared.by_sample(super().loss_gradient(fits, sweep, size))

    def aoc_quadrature(self, fits: tuple["KDEFit", "KDEFit"]) -> Iterator[Sweep]:
        """The integral of f_0 F_1, or of f_1 (1 - F_0), whichever has the narrower density."""
        fixed = int(fits[1].bandwidth < fits[0].bandwidth)
        narrow, other = fits[fixed], fits[1 - fixed]
        h = narrow.bandwidth
        for points, step in trapezoid_nodes(narrow._cells, other._cells):
            places, (reading, state) = narrow.read(points)[1], other.read(points)
            # step * density, without passing through the density, which can underflow when h is huge. A weight can
            # underflow in turn where its product with the other class's density does not, when h is tiny.
            half = np.exp(-places.depth / 2)
            head = step / h / narrow.sorted_scores.size * places.mass * half
            states = (state, places) if fixed else (places, state)
            yield Sweep(fixed, head * half, head * reading.density * half, reading, states)


class _Shared(NamedTuple):
    """What both fits need: the classes, each sample's slot, and the batch's moments (None if it is constant)."""

    classes: tuple[SortedClass, SortedClass]
    slots: Indices
    whole: Moments | None

    def by_sample(self, by_slot: Floats) -> Floats:
        """Values kept by slot, put back in the order of the batch."""
        result = np.empty(by_slot.size)
        take(by_slot, self.slots, result)
        return result


class KDEFit(Fit[Places]):
    """One class's KDE.

    bandwidth: h in the units of the scores, `widen` included.
    rule: what gave it: a rule's name, "kdepy-silverman", "constant" (the h = 1 fallback), "callable" or "given".
    fallback: whether that is a stand-in for the rule that was asked for.
    capped: whether the cap v <= 10,000 then replaced it.
    reason: empty, unless the rule is "auto", which means that ISJ was abandoned. Then it is "unresolved" if in either
        class ISJ had no root, or one under its grid's step or the cap; or "unfaithful" if its answer was far from the
        scores' own.
    """

    rule, fallback = property(attrgetter("_choice.rule")), property(attrgetter("_choice.fallback"))
    capped, reason = property(attrgetter("_choice.capped")), property(attrgetter("_choice.reason"))

    def __init__(self, family: KDE, sample: SortedClass, own: Moments, choice: rules.Choice, shared: _Shared):
        self._normalize, self._halley = family.normalize, family.solver == "halley"
        self._adaptive = family.gradient == "adaptive"
        self._sample, self._own, self._choice, self._shared = sample, own, choice, shared
        self.bandwidth = self.width = _within_limits(family.widen * choice.h)
        self._cells = condense(sample.scores, self.bandwidth)

    def __repr__(self) -> str:
        record = f"rule={self.rule!r}, fallback={self.fallback}, capped={self.capped}"
        return f"KDEFit(bandwidth={self.bandwidth}, {record}{f', reason={self.reason!r}' if self.reason else ''})"

    def rho(self, threshold: ArrayLike) -> Any:
        """rho = dF(t)/dv = mean((t - s) sigma'(t - s)) / v, at the threshold t (eq:bandwidth-sensitivity)."""

        def at(points: Floats) -> Floats:
            reading, places = self.read(self.to_axis(points))
            return reading.density * self.bandwidth * kernel_sums.mean_z(self._cells, places) * self.bandwidth

        return elementwise("threshold", threshold, at)

    @allows_underflow
    def dv_ds(self) -> Floats:
        """The derivative of v = 1/bandwidth in every score of the batch, in the batch's order.

        Under Silverman's rule this is eq:silverman-dv-df, and 0 for the other class. ISJ, "auto", the h = 1 fallback
        and the cap depend on the batch's standard deviation, and through it on both classes.
        """
        result = np.zeros(self._shared.slots.size)
        self._add_log_bandwidth_gradient(-1 / self.bandwidth, result)
        return self._shared.by_sample(result)

    @property
    def sorted_scores(self) -> Floats:
        return self._sample.scores

    @property
    def parameters(self) -> dict[str, float]:
        return {"bandwidth": self.bandwidth}

    def summary(self) -> str:
        origin = f"fallback to {self.rule}" if self.fallback else self.rule
        if self.reason:
            origin = f"not isj: {self.reason}"
        if self.capped:
            origin += ", capped"
        return f"{super().summary()} ({origin})"

    def with_bandwidth(self, bandwidth: float, *, adaptive: bool | None = None) -> "KDEFit":
        """The same scores under another bandwidth, which responds to them as this one does."""
        other = copy.copy(self)
        other._adaptive = self._adaptive if adaptive is None else adaptive
        if bandwidth != self.bandwidth:
            other.bandwidth = other.width = _within_limits(float(bandwidth))
            other._cells = condense(self._sample.scores, other.bandwidth)
        return other

    def under(self, ceiling: float, widen: float = 1.0) -> "KDEFit":
        """For "auto": with the rule's bandwidth held to a ceiling, and then widened."""
        other = self.with_bandwidth(widen * min(self._choice.h, ceiling))
        if self._choice.h > ceiling:
            other._choice = rules.Choice(ceiling, "auto", fallback=True, reason=self.reason or "unfaithful")
        return other

    def quantiles(self, levels: Levels) -> tuple[Thresholds, Places]:
        anchors, offsets, places = kernel_sums.solve(self._cells, *levels, self._halley)
        return Thresholds(anchors, offsets), places

    def read(self, thresholds: Thresholds) -> tuple[Reading, Places]:
        below, above, density, places = kernel_sums.read(self._cells, *thresholds)
        return Reading(below, above, density), places

    def add_quantile_vjp(self, state: Places, weights: Floats, sign: float, grad: Floats) -> None:
        """dt/ds = share + (share . z) dh/ds (eq:bandwidth-freeze-tau). The frozen gradient drops the last term."""
        shares = kernel_sums.weighted_shares(self._cells, state, weights)
        add_interpolated(self._cells, shares, self._sample.slots, sign, grad)
        if self._adaptive:
            by_log_h = float((weights * self.bandwidth) @ kernel_sums.mean_z(self._cells, state))
            self._add_log_bandwidth_gradient(sign * by_log_h, grad)

    def _add_log_bandwidth_gradient(self, factor: float, out: Floats) -> None:
        """Add factor * d log h/ds: through the class's own scores, and through the batch's standard deviation."""
        by_score, by_log_scale = rules.log_gradient(self._choice, self._sample.scores, self._own)
        scatter_add(by_score, self._sample.slots, factor, out)
        if by_log_scale and (self._normalize or self.rule == "auto") and self._shared.whole:
            for scores, slots in self._shared.classes:
                by_score = rules.log_std_gradient(scores, self._shared.whole)
                scatter_add(by_score, slots, factor * by_log_scale, out)


def _within_limits(bandwidth: float) -> float:
    """The solver would never end on a bandwidth of 0 or NaN."""
    if not 1 / MAX_MAGNITUDE <= bandwidth <= MAX_MAGNITUDE:
        raise ValueError(f"the bandwidth {bandwidth:g} is outside 1e-300 to 1e300; rescale the scores with it")
    return bandwidth


def _checked_bandwidth(value: Any) -> Any:
    """The `bandwidth` argument as a rule's name, a callable, a float or a pair of floats."""
    if isinstance(value, str):
        if value not in rules.RULES:
            names = ", ".join(map(repr, rules.RULES))
            raise ValueError(f"bandwidth must be one of {names}, a number, a pair or a callable; got {value!r}")
        return value
    if callable(value):
        return value
    if isinstance(value, tuple | list) or np.ndim(value) == 1:
        if len(value) != 2:
            raise ValueError(f"bandwidth must be one number or a pair (h0, h1); got {len(value)} values")
        return tuple(positive_number("bandwidth", h) for h in value)
    return positive_number("bandwidth", value)
