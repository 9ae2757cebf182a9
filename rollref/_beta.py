"""The Beta family (appendix:beta-roll, reconstructed from the method chapter). Its axis is the logit."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from . import _incomplete_beta as incomplete
from ._batch import Batch, Floats, check_choice, varying_classes
from ._protocols import Family, Fit, Levels, Reading, Thresholds
from ._sorting import scatter_add

# Beyond these, rounding would cost more than 9 digits or overflow. The smaller shape sets the conditioning.
_SMALLER_SHAPE = (1e-6, 1e12)
_LARGEST_SHAPE = 1e200


@dataclass(frozen=True)
class Beta(Family):
    """F(t) = I_t(a, b) for each class, fitted by log moments (eq:beta-params; Chen and Xiao, arXiv 2210.05536):

        D = cov(s, logit s),   a = mean(s)/D,   b = mean(1 - s)/D

    The thesis differentiates this by autodiff; here the gradient is explicit.

    logits: whether the scores are logits, not probabilities. The gradient is then with respect to the logits.
    """

    logits: bool = False

    def __post_init__(self) -> None:
        check_choice("logits", self.logits, (True, False))

    def _fit(self, batch: Batch) -> tuple["BetaFit", "BetaFit"]:
        if not self.logits and not 1e-300 <= batch.low <= batch.high < 1:
            found = batch.high if batch.high >= 1 else batch.low
            raise ValueError(
                f"scores must lie strictly between 0 and 1 for Beta (1e-300 at least), but hold {found:g}; "
                "pass the logits with Beta(logits=True) or --family beta-logits, or use KDE"
            )
        negative, positive = (BetaFit(*part, self.logits) for part in varying_classes(batch, "Beta"))
        return negative, positive

    def _exact_aoc(self, negative: "BetaFit", positive: "BetaFit") -> float:
        """The integral of f_0 F_1 along the logit, by Gauss-Legendre panels that are short wherever either fit bends."""
        origin = negative._mode[0]
        knots = np.unique(np.concatenate([fit._knots().minus(origin, 0.0) for fit in (negative, positive)]))
        nodes, weights = np.polynomial.legendre.leggauss(12)
        half = np.diff(knots)[:, None] / 2
        offsets = (knots[:-1, None] + half * (1 + nodes)).ravel()
        points = Thresholds(np.full(offsets.size, origin), offsets)
        return float((half * weights).ravel() @ (negative._read(points)[0].density * positive._read(points)[0].below))


class BetaFit(Fit[Floats]):
    """One class's shapes `a` and `b`."""

    def __init__(self, scores: Floats, positions: NDArray[np.intp], low: float, high: float, logits: bool):
        self._logits, self._positions = logits, positions
        s, t = _probabilities(scores) if logits else (scores, 1 - scores)
        self._means = mean_s, mean_t = float(s.mean()), float(t.mean())
        if min(self._means) < 1e-300:
            raise ValueError(f"a class's logits, {low:g} to {high:g}, are too far from 0 for Beta; use Gaussian or KDE")

        # Centre s and y = logit(s), and find the mode log(a/b) = log(mean(s)/mean(1 - s)).
        if (high - low if logits else logit(high) - logit(low)) > 1:
            ds = s - mean_s if mean_s < 0.5 else mean_t - t
            dy = scores if logits else np.log(s / t)
            self._mode = (math.log(mean_s / mean_t), 0.0)
        else:  # the scores share their leading digits, so work with exact differences from the first
            dy = scores - scores[0] if logits else np.log1p((s - s[0]) / s[0] / t)
            ds = s[0] * t * np.expm1(dy) if logits else s - s[0]
            shift = float(ds.mean())
            ds -= shift
            first = float(scores[0] if logits else logit(s[0]))
            self._mode = (first, math.log1p(shift / s[0]) - math.log1p(-shift / t[0]))
        dy -= dy.mean()
        self._covariance = float(np.einsum("i,i", ds, dy)) / scores.size

        smaller, larger = sorted(mean / self._covariance if self._covariance > 0 else math.inf for mean in self._means)
        if not (_SMALLER_SHAPE[0] <= smaller <= _SMALLER_SHAPE[1] and larger <= _LARGEST_SHAPE):
            raise ValueError(
                f"a class with scores from {low!r} to {high!r} has Beta shapes {smaller:.3g} and {larger:.3g}, but the "
                "smaller must lie between 1e-6 and 1e12 and the larger below 1e200; use Gaussian or KDE"
            )
        self.a, self.b = mean_s / self._covariance, mean_t / self._covariance
        self._shapes = incomplete.shapes(self.a, self.b)

        # n d mean(s) and n dD per score, where ds = s (1 - s) dy links the two kinds of score.
        slope = np.multiply(s, t, out=t)
        if logits:
            dy *= slope
        else:
            ds /= slope
        dy += ds
        self._dmean, self._dcovariance = slope if logits else 1.0, dy

    def __repr__(self) -> str:
        return f"BetaFit(a={self.a}, b={self.b})"

    def _quantiles(self, levels: Levels) -> tuple[Thresholds, Floats]:
        d, table = incomplete.quantiles(self._shapes, levels.rates, levels.upper)
        return self._from_mode(d), table

    def _read(self, thresholds: Thresholds) -> tuple[Reading, Floats]:
        table = incomplete.evaluate(self._shapes, thresholds.minus(*self._mode))
        below, above = table[:, incomplete.BELOW].copy(), table[:, incomplete.ABOVE].copy()
        return Reading(below, above, np.exp(table[:, incomplete.LOG_DENSITY])), table

    def _add_quantile_vjp(self, state: Floats, weights: Floats, sign: float, grad: Floats) -> None:
        """With m = mean(s): d log a = dm/m - dD/D, and d log b = -dm/(1 - m) - dD/D."""
        by_log_a, by_log_b = weights @ state[:, [incomplete.BY_LOG_A, incomplete.BY_LOG_B]]
        with np.errstate(over="ignore"):
            values = self._dcovariance * (-(by_log_a + by_log_b) / self._covariance)
        values += self._dmean * (by_log_a / self._means[0] - by_log_b / self._means[1])
        if not self._logits and not np.isfinite(values).all():
            raise ValueError("the gradient overflows at a score so near 0; pass the logits with Beta(logits=True)")
        scatter_add(values, self._positions, sign / values.size, grad)

    def _to_axis(self, x: Floats) -> Thresholds:
        return super()._to_axis(x if self._logits else logit(np.clip(x, 0, 1)))  # there is no mass outside [0, 1]

    def _from_axis(self, thresholds: Thresholds) -> Floats:
        y = super()._from_axis(thresholds)
        return y if self._logits else expit(y)

    def _pdf(self, x: Floats) -> Floats:
        if self._logits:
            return super()._pdf(x)
        inside, result = (x > 0) & (x < 1), np.zeros_like(x)
        table = incomplete.evaluate(self._shapes, self._to_axis(x[inside]).minus(*self._mode))
        with np.errstate(over="ignore"):
            result[inside] = np.exp(table[:, incomplete.LOG_DENSITY] - np.log(x[inside] * (1 - x[inside])))
        for end, near, far in (0, self.a, self.b), (1, self.b, self.a):
            result[x == end] = math.inf if near < 1 else far * (near == 1)
        return result

    def _from_mode(self, d: Floats) -> Thresholds:
        return Thresholds(np.full(d.size, self._mode[0]), self._mode[1] + d)

    def _knots(self) -> Thresholds:
        """Quantiles far into both tails, and points that close in on the corner that a small shape leaves."""
        tails = np.exp(-np.r_[0.7, 1.2, 2, 3:40:2, 40:700:8])
        corner = math.log1p(1 / self.a) - math.log1p(1 / self.b)
        steps = np.r_[0:8, 8 * 1.5 ** np.arange(30)]
        sides = [incomplete.quantiles(self._shapes, tails, upper)[0] for upper in (False, True)]
        return self._from_mode(np.concatenate([*sides, corner - steps, corner + steps]))


def _probabilities(logits: Floats) -> tuple[Floats, Floats]:
    """sigmoid(y) and sigmoid(-y), each accurate when tiny. NumPy's exp is several times faster than SciPy's expit."""
    with np.errstate(over="ignore", divide="ignore"):
        t = np.exp(logits)
        s = 1 / t
    for odds in s, t:
        odds += 1
        np.reciprocal(odds, out=odds)
    return s, t
