"""The Beta family (appendix:beta-roll, reconstructed from the method chapter). Its axis is the logit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

from .._batch import Batch, Floats, check_choice, varying_classes
from .._numerics import incomplete_beta as incomplete
from .._numerics.quadrature import gauss_legendre
from .._numerics.sorting import scatter_add
from .._pickles import public_in
from .._request import Levels
from .protocol import Family, Fit, Fits, LossTerms, TailsAndDensity, Thresholds, terms_at

# Beyond these, rounding would leave fewer than 9 digits, or overflow. The smaller shape sets the conditioning.
_SMALLER_SHAPE = (1e-5, 1e12)
_LARGEST_SHAPE = 1e200
_LEAST_PROBABILITY = 1e-290  # the gradient is divided by a score, and must not overflow
_LEAST_MEAN = 1e-250  # of s or of 1 - s; below this the shapes are beyond their limits, and their terms underflow
_LARGEST_LOGIT = 700.0  # exp overflows soon after, and 1 - s < 1e-304 is as good as 0 to any fit that we accept
_TAIL_REACH = 60  # the panels end where a tail has fallen by e^-60
_NEGLIGIBLE = 50  # and are dropped where the integrand is below e^-50 of its peak


@public_in("rollref")
@dataclass(frozen=True)
class Beta(Family):
    """F(t) = I_t(a, b) for each class, fitted by log moments (eq:beta-params; Chen and Xiao, arXiv 2210.05536)::

        D = cov(s, logit s),   a = mean(s)/D,   b = mean(1 - s)/D

    The thesis differentiates this by autodiff; here the gradient is explicit.

    Parameters
    ----------
    logits : bool, optional
        Whether the scores are logits, and not probabilities. The gradient is then in the logits.

    Notes
    -----
    Each fit has its shapes, `a` and `b`.

    Examples
    --------
    >>> import rollref
    >>> negatives, positives = rollref.aoc_loss([0.25, 0.75, 0.6, 0.9], [0, 0, 1, 1], family=rollref.Beta()).fits
    >>> round(negatives.a, 4), round(negatives.b, 4)
    (1.8205, 1.8205)
    """

    logits: bool = False

    name = "beta"
    has_own_scale = True
    plain_forms = (
        "beta_params (eq:beta-params)",
        "beta_threshold (appendix:beta-roll)",
        "beta_gradient (eq:roll-gradient)",
    )
    slack = 10  # the incomplete beta loses about a digit more than a sigmoid or the normal CDF does

    def __post_init__(self) -> None:
        check_choice("logits", self.logits, (True, False))

    @property
    def takes_probabilities(self) -> bool:
        return not self.logits

    def fit_classes(self, batch: Batch) -> Fits["BetaFit"]:
        if not self.logits and not _LEAST_PROBABILITY <= batch.low <= batch.high < 1:
            found = batch.high if batch.high >= 1 else batch.low
            raise ValueError(
                f"scores must lie strictly between 0 and 1 for Beta (1e-290 at least), but hold {found:g}; "
                "pass the logits with Beta(logits=True) or --family beta-logits, or use KDE"
            )
        negative, positive = (BetaFit(*part, self.logits) for part in varying_classes(batch, "Beta"))
        return Fits(negative, positive)

    def aoc_quadrature(self, fits: Fits["BetaFit"]) -> Iterator[LossTerms]:
        """The integral of f_0 F_1 along the logit, by Gauss-Legendre panels. Each is anchored at its own start."""
        knots = _trimmed(_knots(*fits), *fits)
        offsets, steps = (np.outer(np.diff(knots), unit) for unit in gauss_legendre(np.array([0.0, 1.0])))
        yield terms_at(fits, Thresholds(knots[:-1].repeat(offsets.shape[1]), offsets.ravel()), 0, steps.ravel())


def _knots(negative: "BetaFit", positive: "BetaFit") -> Floats:
    """Panels grow with their distance from where either density bends, or their product, which is a Beta's too."""
    shapes = (negative.a, negative.b), (positive.a, positive.b), (negative.a + positive.a, negative.b + positive.b)
    bends = [(math.log((a + 1) / (b + 1)), min(1.0, 2 * math.sqrt(1 / (a + 1) + 1 / (b + 1)))) for a, b in shapes]
    knots = [min(bends)[0] - _TAIL_REACH / min(negative.a, 1)]  # the tails fall like exp(a y) and exp(-b y)
    while (y := knots[-1]) < max(bends)[0] + _TAIL_REACH / min(negative.b, 1):
        knots.append(y + min(max(least, (y - bend) / 2, (bend - y) / 3) for bend, least in bends))
    return np.array(knots)


def _trimmed(knots: Floats, negative: "BetaFit", positive: "BetaFit") -> Floats:
    """Without the ends at which both f_0 f_1 and f_0 F_1 are negligible. Each is log-concave."""

    def log_density(fit: BetaFit, y: Floats) -> Floats:
        return fit.a * log_expit(y) + fit.b * log_expit(-y)

    # Within a slowly varying factor, F_1 is f_1 up to the mode, and constant beyond it.
    logs = log_density(negative, knots) + log_density(positive, np.minimum(knots, [[np.inf], [sum(positive._mode)]]))
    kept = np.flatnonzero((logs >= logs.max(axis=1, keepdims=True) - _NEGLIGIBLE).any(axis=0))
    return knots[max(kept[0] - 1, 0) : kept[-1] + 2]


class BetaFit(Fit[Floats]):
    """One class's shapes `a` and `b`."""

    def __init__(self, scores: Floats, positions: NDArray[np.intp], low: float, high: float, logits: bool):
        self._logits, self._positions = logits, positions
        # s is the probability, t = 1 - s and y the logit. They share one block, as fresh arrays would cost page faults.
        s, t, ds, dy = np.empty((4, scores.size))
        if logits:
            np.exp(np.minimum(scores, _LARGEST_LOGIT, out=s), out=s)
            s *= np.reciprocal(np.add(1, s, out=t), out=t)
        else:
            s = scores
            np.subtract(1, s, out=t)
        self._means = float(s.mean()), float(t.mean())
        if min(self._means) < _LEAST_MEAN:
            raise ValueError(f"a class's scores, {low:g} to {high:g}, are too saturated for Beta; use Gaussian or KDE")

        logit_range = high - low if logits else logit(high) - logit(low)
        centre = self._centre_spread_scores if logit_range > 1 else self._centre_close_scores
        self._mode = centre(scores, s, t, ds, dy)
        self._covariance = float(np.einsum("i,i", ds, dy)) / scores.size
        self.a, self.b = self._checked_shapes(low, high)
        self._shapes = incomplete.shapes(self.a, self.b)
        self.width = min(1.0, math.sqrt(1 / self.a + 1 / self.b))

        # Per unit of y, n d mean(s) = s t and n dD = s t (y - mean y) + (s - mean s). Per unit of s, divide by s t.
        slope = np.multiply(s, t, out=t)
        if logits:
            dy *= slope
        else:
            ds /= slope
            slope[:] = 1
        self._dmean, self._dcovariance = slope, np.add(dy, ds, out=dy)

    def _centre_spread_scores(
        self, scores: Floats, s: Floats, t: Floats, ds: Floats, dy: Floats
    ) -> tuple[float, float]:
        """Fill `ds` and `dy` with s and y less their means. Returns the mode, log(mean s / mean t), in two parts."""
        mean_s, mean_t = self._means
        if mean_s < 0.5:  # of s and t, the smaller has the more digits
            np.subtract(s, mean_s, out=ds)
        else:
            np.subtract(mean_t, t, out=ds)
        y = scores if self._logits else np.log(np.divide(s, t, out=dy), out=dy)
        np.subtract(y, y.mean(), out=dy)
        return math.log(mean_s / mean_t), 0.0

    def _centre_close_scores(self, scores: Floats, s: Floats, t: Floats, ds: Floats, dy: Floats) -> tuple[float, float]:
        """The same for scores that share their leading digits, from exact differences with the first."""
        if self._logits:
            first, y = float(scores[0]), scores - scores[0]
            ds[:] = s[0] * t * np.expm1(y)
        else:
            first, y = float(logit(s[0])), np.log1p((s - s[0]) / s[0] / t)
            ds[:] = s - s[0]
        shift = float(ds.mean())
        ds -= shift
        np.subtract(y, y.mean(), out=dy)
        return first, math.log1p(shift / s[0]) - math.log1p(-shift / t[0])

    def _checked_shapes(self, low: float, high: float) -> tuple[float, float]:
        """a and b (eq:beta-params). `low` and `high` are the class's ends, for the message."""
        a, b = (mean / self._covariance if self._covariance > 0 else math.inf for mean in self._means)
        smaller, larger = sorted((a, b))
        if not (_SMALLER_SHAPE[0] <= smaller <= _SMALLER_SHAPE[1] and larger <= _LARGEST_SHAPE):
            raise ValueError(
                f"a class with scores from {low!r} to {high!r} has Beta shapes {smaller:.3g} and {larger:.3g}, but the "
                "smaller must lie between 1e-5 and 1e12 and the larger below 1e200; use Gaussian or KDE"
            )
        return a, b

    def __repr__(self) -> str:
        return f"BetaFit(a={self.a}, b={self.b})"

    @property
    def parameters(self) -> dict[str, float]:
        return {"a": self.a, "b": self.b}

    def quantiles(self, levels: Levels) -> tuple[Thresholds, Floats]:
        d, table = incomplete.quantiles(self._shapes, levels.rates, levels.upper)
        return self._from_mode(d), table

    def read(self, thresholds: Thresholds) -> tuple[TailsAndDensity, Floats]:
        table = incomplete.evaluate(self._shapes, thresholds.minus(*self._mode))
        below, above = table[:, incomplete.BELOW].copy(), table[:, incomplete.ABOVE].copy()
        return TailsAndDensity(below, above, np.exp(table[:, incomplete.LOG_DENSITY])), table

    def add_quantile_vjp(self, state: Floats, weights: Floats, sign: float, grad: Floats) -> None:
        """With m = mean(s): d log a = dm/m - dD/D, and d log b = -dm/(1 - m) - dD/D."""
        by_log_a, by_log_b = (weights @ state[:, [incomplete.BY_LOG_A, incomplete.BY_LOG_B]]).tolist()
        by_mean, by_covariance = by_log_a / self._means[0] - by_log_b / self._means[1], -(by_log_a + by_log_b)
        for slopes, factor in (self._dmean, by_mean), (self._dcovariance, by_covariance / self._covariance):
            scatter_add(slopes, self._positions, sign * factor / slopes.size, grad)

    def to_axis(self, x: Floats) -> Thresholds:
        return super().to_axis(x if self._logits else logit(np.clip(x, 0, 1)))  # there is no mass outside [0, 1]

    def from_axis(self, thresholds: Thresholds) -> Floats:
        y = super().from_axis(thresholds)
        return y if self._logits else expit(y)

    def _pdf(self, x: Floats) -> Floats:
        if self._logits:
            return super()._pdf(x)
        inside, result = (x > 0) & (x < 1), np.zeros_like(x)
        table = incomplete.evaluate(self._shapes, self.to_axis(x[inside]).minus(*self._mode))
        with np.errstate(over="ignore"):
            result[inside] = np.exp(table[:, incomplete.LOG_DENSITY] - np.log(x[inside] * (1 - x[inside])))
        for end, near, far in (0, self.a, self.b), (1, self.b, self.a):
            if near < 1:
                result[x == end] = math.inf
            elif near == 1:
                result[x == end] = far
        return result

    def _from_mode(self, d: Floats) -> Thresholds:
        return Thresholds(np.full(d.size, self._mode[0]), self._mode[1] + d)
