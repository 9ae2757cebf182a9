"""The KDE family: a logistic kernel on every score (sec:roll-kde)."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import MAX_MAGNITUDE, Batch, Floats, check_choice, positive_number
from .._numerics import kernel_sums
from .._numerics.cells import add_interpolated, condense
from .._numerics.kernel_sums import ThresholdPositions
from .._numerics.sorting import scatter_add
from .._numerics.underflow import allows_underflow
from .._pickles import public_in
from .._request import Levels
from . import bandwidth as rules
from .kde_quadrature import trapezoid_nodes
from .protocol import Family, Fit, Fits, LossTerms, TailsAndDensity, Thresholds, elementwise
from .sorted_batch import SortedBatch


@public_in("rollref")
@dataclass(frozen=True)
class KDE(Family):
    """A kernel density estimate with a logistic kernel (sec:roll-kde-forward).

    Over a class's scores s, F(t) = mean sigmoid((t - s)/h). h is the bandwidth, and the thesis's v is 1/h.

    Parameters
    ----------
    bandwidth : str, float, pair of float or callable, optional
        "auto" is the thesis's rule, "isj", unless that misdescribes the scores. The other rules are "silverman",
        "kdepy" and "isj-logistic". A callable takes one class's normalised scores, and returns h. A number h, or a pair
        (h0, h1) for the negatives and the positives, is in the units of the scores.
    widen : float, optional
        Multiplies both bandwidths, after everything else (sec:kde-bandwidth-scaling).
    normalize : bool, optional
        Whether a rule sees the scores divided by the batch's standard deviation.
    ddof : {0, 1}, optional
        That standard deviation's delta degrees of freedom.
    gradient : {"frozen", "adaptive"}, optional
        "frozen" holds the bandwidths constant, as the thesis does (eq:kde-grad-combined). "adaptive" is the true
        derivative of the loss (sec:bandwidth-freeze-general), also through ISJ, normalisation and the cap.
    solver : {"halley", "bisection"}, optional
        The thesis bisects for the thresholds. Halley's method finds the same ones sooner.

    Notes
    -----
    Each fit has its `bandwidth`, and the `rule` that gave it: a rule's name, "kdepy-silverman", "constant", "callable"
    or "given". `fallback` says whether that rule stood in for the one that was asked for, and `capped` whether the
    thesis's cap on v raised the bandwidth. `reason` says why "auto" left ISJ, if it did.

    A fit's `rho(t)` is dF(t)/dv (eq:bandwidth-sensitivity). Its `dv_ds()` is the derivative of v in every score of the
    batch.

    Examples
    --------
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

    def fit_classes(self, batch: Batch) -> Fits["KDEFit"]:
        """For every rule but "auto", whose fits depend on what is asked. `auto.DefaultRule` makes those."""
        classes = SortedBatch(batch, self.normalize, self.ddof)
        if isinstance(self.bandwidth, str):
            choices = classes.choose(self.bandwidth)
        elif callable(self.bandwidth):
            in_order = batch.scores[~batch.positive], batch.scores[batch.positive]
            choices = [rules.choose(self.bandwidth, in_order[k], classes.moments[k], classes.scale) for k in (0, 1)]
        else:
            pair = self.bandwidth if isinstance(self.bandwidth, tuple) else (self.bandwidth, self.bandwidth)
            choices = [rules.Choice(h, "given") for h in pair]
        return self.fits(classes, choices, self.widen)

    def fits(self, classes: SortedBatch, choices: list[rules.Choice], widen: float) -> Fits["KDEFit"]:
        """Under these bandwidths, times `widen`."""
        return Fits(KDEFit(self, classes, 0, choices[0], widen), KDEFit(self, classes, 1, choices[1], widen))

    def with_fixed_bandwidths(self, fits: Fits["KDEFit"]) -> "KDE":
        return KDE(self.bandwidths_of(*fits), solver=self.solver)

    def bandwidths_of(self, negative: "KDEFit", positive: "KDEFit") -> tuple[float, float]:
        return negative.bandwidth, positive.bandwidth

    def loss_gradient(self, fits: Fits["KDEFit"], terms: LossTerms, size: int) -> Floats:
        """The fits add by slot, which keeps a large batch's scattering in the cache."""
        return fits[0]._batch.by_sample(super().loss_gradient(fits, terms, size))

    def aoc_quadrature(self, fits: Fits["KDEFit"]) -> Iterator[LossTerms]:
        """The integral of f_0 F_1, or of f_1 (1 - F_0), whichever has the narrower density."""
        fixed = int(fits[1].bandwidth < fits[0].bandwidth)
        narrow, other = fits[fixed], fits[1 - fixed]
        h = narrow.bandwidth
        for points, step in trapezoid_nodes(narrow._cells, other._cells):
            positions, (tails, state) = narrow.read(points)[1], other.read(points)
            # step * density, without passing through the density, which can underflow when h is huge. A weight can
            # underflow in turn where its product with the other class's density does not, when h is tiny.
            half = np.exp(-positions.depth / 2)
            head = step / h / narrow.sorted_scores.size * positions.mass * half
            states = (state, positions) if fixed else (positions, state)
            yield LossTerms(fixed, head * half, head * tails.density * half, tails, states)


class KDEFit(Fit[ThresholdPositions]):
    """One class's KDE.

    bandwidth: h in the units of the scores, `widen` included.
    rule: what gave it: a rule's name, "kdepy-silverman", "constant" (the h = 1 fallback), "callable" or "given".
    fallback: whether that is a stand-in for the rule that was asked for.
    capped: whether the cap v <= 10,000 then replaced it.
    reason: empty, unless the rule is "auto", which means that ISJ was abandoned. Then it is "unresolved" if in either
        class ISJ had no root, or one under its grid's step or the cap; or "unfaithful" if its answer was far from the
        scores' own.
    """

    def __init__(self, family: KDE, classes: SortedBatch, label: int, choice: rules.Choice, widen: float):
        self._normalize = family.normalize
        self._halley = family.solver == "halley"
        self._adaptive = family.gradient == "adaptive"
        self._batch = classes
        self._sample = classes.sorted[label]
        self._label = label
        self._choice = choice
        self.bandwidth = self.width = _within_limits(widen * choice.h)
        self._cells = condense(self._sample.scores, self.bandwidth)

    @property
    def rule(self) -> str:
        return self._choice.rule

    @property
    def fallback(self) -> bool:
        return self._choice.fallback

    @property
    def capped(self) -> bool:
        return self._choice.capped

    @property
    def reason(self) -> str:
        return self._choice.reason

    def __repr__(self) -> str:
        record = f"rule={self.rule!r}, fallback={self.fallback}, capped={self.capped}"
        return f"KDEFit(bandwidth={self.bandwidth}, {record}{f', reason={self.reason!r}' if self.reason else ''})"

    def rho(self, threshold: ArrayLike) -> Any:
        """rho = dF(t)/dv = mean((t - s) sigma'(t - s)) / v, at the threshold t (eq:bandwidth-sensitivity)."""

        def at(points: Floats) -> Floats:
            tails, positions = self.read(self.to_axis(points))
            return tails.density * self.bandwidth * kernel_sums.mean_z(self._cells, positions) * self.bandwidth

        return elementwise("threshold", threshold, at)

    @allows_underflow
    def dv_ds(self) -> Floats:
        """The derivative of v = 1/bandwidth in every score of the batch, in the batch's order.

        Under Silverman's rule this is eq:silverman-dv-df, and 0 for the other class. ISJ, "auto", the h = 1 fallback
        and the cap depend on the batch's standard deviation, and through it on both classes.
        """
        result = np.zeros(self._batch.slots.size)
        self._add_log_bandwidth_gradient(-1 / self.bandwidth, result)
        return self._batch.by_sample(result)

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

    def quantiles(self, levels: Levels) -> tuple[Thresholds, ThresholdPositions]:
        anchors, offsets, positions = kernel_sums.solve(self._cells, *levels, self._halley)
        return Thresholds(anchors, offsets), positions

    def read(self, thresholds: Thresholds) -> tuple[TailsAndDensity, ThresholdPositions]:
        below, above, density, positions = kernel_sums.read(self._cells, *thresholds)
        return TailsAndDensity(below, above, density), positions

    def add_quantile_vjp(self, state: ThresholdPositions, weights: Floats, sign: float, grad: Floats) -> None:
        """dt/ds = share + (share . z) dh/ds (eq:bandwidth-freeze-tau). The frozen gradient drops the last term."""
        shares = kernel_sums.weighted_shares(self._cells, state, weights)
        add_interpolated(self._cells, shares, self._sample.slots, sign, grad)
        if self._adaptive:
            by_log_h = float((weights * self.bandwidth) @ kernel_sums.mean_z(self._cells, state))
            self._add_log_bandwidth_gradient(sign * by_log_h, grad)

    def _add_log_bandwidth_gradient(self, factor: float, out: Floats) -> None:
        """Add factor * d log h/ds: through the class's own scores, and through the batch's standard deviation."""
        own = self._batch.moments[self._label]
        by_score, by_log_scale = rules.log_gradient(self._choice, self._sample.scores, own)
        scatter_add(by_score, self._sample.slots, factor, out)
        if by_log_scale and (self._normalize or self.rule == "auto") and self._batch.whole:
            for scores, slots in self._batch.sorted:
                by_score = rules.log_std_gradient(scores, self._batch.whole)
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
