"""Which scores a plot shows, so that the threshold's neighbourhood can be read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Floats, as_floats, by_class
from .._families.protocol import Family
from .._objectives import tpr_at_fpr_loss
from .._request import Result

_FINEST = 300  # the view is at most this many times as wide as the wider fit's features
_CLOSE_UP = 12  # and otherwise reaches this many of them to either side of the threshold
FLATTENED = 5  # a curve this many times lower than another lies flat on the axis beside it
_GRID, _MARKS = 1500, 500  # even points across the view, and further ones for each fit and each class
_MIDDLE, _FENCE = (0.05, 0.95), 1.5  # a score that is this many middles beyond its class's middle is an outlier
_MARGIN, _MOST_TAIL = 0.02, 1 / 3  # the view passes the scores by these shares of their range: at least, and at most


class View(NamedTuple):
    result: Result
    classes: list[Floats]
    grads: list[Floats]
    x: Floats  # a grid over the view, fine wherever a fit has mass

    def shown(self, k: int) -> Any:
        """Which of class k's scores lie in the view."""
        return (self.x[0] <= self.classes[k]) & (self.classes[k] <= self.x[-1])

    def label(self, name: str) -> str:
        """For the score axis, with what lies off it."""
        every, lines = np.concatenate(self.classes), [name]
        if below := _counted([scores < self.x[0] for scores in self.classes]):
            lines.append(f"{below} below the view, as far as {every.min():.4g}")
        if above := _counted([scores > self.x[-1] for scores in self.classes]):
            lines.append(f"{above} above the view, as far as {every.max():.4g}")
        return "\n".join(lines)


def _counted(chosen: list[np.ndarray]) -> str:
    """Such as "2 negatives and 1 positive", or an empty string."""
    counts = {"negative": int(chosen[0].sum()), "positive": int(chosen[1].sum())}
    return " and ".join(f"{n:,} {kind}s" if n > 1 else f"1 {kind}" for kind, n in counts.items() if n)


def view(
    scores: ArrayLike, labels: ArrayLike, fpr: float, family: Family, xlim: ArrayLike | None, *, gradient: bool = False
) -> View:
    """The loss at `fpr`, and the range to show. A plot of the `gradient` may need a closer one."""
    if np.ndim(fpr) != 0:
        raise ValueError(f"fpr must be one rate for a plot; got {fpr!r}")
    result = tpr_at_fpr_loss(scores, labels, fpr, family=family)
    classes, grads = by_class(scores, labels), by_class(result.grad, labels)
    quantiles = np.concatenate([fit.ppf(np.linspace(0.001, 0.999, _MARKS)) for fit in result.fits])
    low, high = _chosen(result, classes, quantiles, family) if xlim is None else _checked(xlim)
    if gradient and xlim is None and result.bandwidths:  # there, only a kernel that is tall enough to see counts
        peaks = np.array([np.abs(part).max() for part in grads])
        h = np.max(result.bandwidths, where=peaks >= peaks.max() / FLATTENED, initial=0)
        if high - low > _FINEST / 2 * h:
            low, high = _close_up(result, h)
    marks = np.concatenate([quantiles, result.thresholds, *(s[:: 1 + s.size // _MARKS] for s in classes)])
    x = np.union1d(marks[(low <= marks) & (marks <= high)], np.linspace(low, high, _GRID))
    if x.size < 2:
        raise ValueError("the fits are narrower than the spacing of floats here; subtract the scores' common offset")
    return View(result, classes, grads, x)


def _chosen(result: Result, classes: list[Floats], quantiles: Floats, family: Family) -> tuple[float, float]:
    """The threshold and the scores that are no outliers, with some of the fits' tails."""
    kept = np.concatenate([result.thresholds, *map(_without_outliers, classes)])
    low, high = kept.min(), kept.max()
    span = high - low or np.ptp(quantiles)
    if result.bandwidths and span > _FINEST * max(result.bandwidths):
        return _close_up(result, max(result.bandwidths))
    margin = 0 if family.takes_probabilities else _MARGIN * span  # none past the ends of (0, 1)
    every = np.concatenate(classes)
    # On a side with an outlier, the fit's far quantiles are the outlier's, and no tail lies between.
    before, after = (0 if beyond.any() else _MOST_TAIL * span for beyond in (every < low - span, every > high + span))
    start = min(max(quantiles.min(), low - before), low - margin)
    return start, max(min(quantiles.max(), high + after), high + margin)


def _without_outliers(scores: Floats) -> Floats:
    bottom, top = np.quantile(scores, _MIDDLE, method="nearest")
    reach = _FENCE * (top - bottom) or np.inf
    return scores[(bottom - reach <= scores) & (scores <= top + reach)]


def _close_up(result: Result, bandwidth: float) -> tuple[float, float]:
    tau = result.thresholds[0]
    return tau - _CLOSE_UP * bandwidth, tau + _CLOSE_UP * bandwidth


def _checked(xlim: ArrayLike) -> tuple[float, float]:
    ends = as_floats("xlim", xlim)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(f"xlim must be two finite scores, the lower first; got {xlim!r}")
    return float(ends[0]), float(ends[1])
