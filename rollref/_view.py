"""Which scores a plot shows, so that the threshold's neighbourhood can be read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import rollref

from ._batch import Floats, as_floats, by_class
from ._families.protocol import Family

_FINEST = 300  # the view is at most this many times as wide as the wider fit's features
_CLOSE_UP = 12  # and otherwise reaches this many of them to either side of the threshold


class View(NamedTuple):
    result: rollref.Result
    classes: list[Floats]
    grads: list[Floats]
    x: Floats  # a grid over the view, fine wherever a fit has mass

    def shown(self, k: int) -> Any:
        return (self.x[0] <= self.classes[k]) & (self.classes[k] <= self.x[-1])

    def label(self, name: str) -> str:
        """For the score axis, with what lies off it."""
        notes = []
        for side, outside in ("below", lambda s: s < self.x[0]), ("above", lambda s: s > self.x[-1]):
            counts = [int(outside(scores).sum()) for scores in self.classes]
            parts = [
                f"{n:,} {kind}{'s' * (n > 1)}" for n, kind in zip(counts, ("negative", "positive"), strict=True) if n
            ]
            if parts:
                furthest = (np.min if side == "below" else np.max)(np.concatenate(self.classes))
                notes.append(f"{' and '.join(parts)} {side} the view, as far as {furthest:.4g}")
        return "\n".join([name, *notes])


def view(
    scores: ArrayLike, labels: ArrayLike, fpr: float, family: Family, xlim: ArrayLike | None, *, gradient: bool = False
) -> View:
    if np.ndim(fpr) != 0:
        raise ValueError(f"fpr must be one rate for a plot; got {fpr!r}")
    result = rollref.tpr_at_fpr_loss(scores, labels, fpr, family=family)
    classes, grads = by_class(scores, labels), by_class(result.grad, labels)
    quantiles = np.concatenate([fit.ppf(np.linspace(0.001, 0.999, 500)) for fit in result.fits])
    low, high = _chosen(result, classes, quantiles, family) if xlim is None else _checked(xlim)
    if gradient and xlim is None and result.bandwidths:  # there, only a kernel that is tall enough to see counts
        peaks = np.array([np.abs(part).max() for part in grads])
        h = np.max(result.bandwidths, where=peaks >= peaks.max() / 12, initial=0)
        if high - low > _FINEST / 2 * h:
            low, high = result.thresholds[0] + _CLOSE_UP * h * np.array([-1, 1])
    marks = np.concatenate([quantiles, result.thresholds, *(s[:: 1 + s.size // 500] for s in classes)])
    x = np.union1d(marks[(low <= marks) & (marks <= high)], np.linspace(low, high, 1500))
    if x.size < 2:
        raise ValueError("the fits are narrower than the spacing of floats here; subtract the scores' common offset")
    return View(result, classes, grads, x)


def _chosen(result: rollref.Result, classes: list[Floats], quantiles: Floats, family: Family) -> tuple[float, float]:
    tau, kept = result.thresholds[0], [result.thresholds]
    for scores in classes:  # leave out those that lie far beyond the middle 90%
        bottom, top = np.quantile(scores, [0.05, 0.95], method="nearest")
        reach = 1.5 * (top - bottom) or np.inf
        kept.append(scores[(bottom - reach <= scores) & (scores <= top + reach)])
    low, high = np.concatenate(kept).min(), np.concatenate(kept).max()
    span = high - low or np.ptp(quantiles)
    if result.bandwidths and span > _FINEST * (h := max(result.bandwidths)):
        return tau - _CLOSE_UP * h, tau + _CLOSE_UP * h
    margin = 0 if family.takes_probabilities else 0.02 * span  # none past the ends of (0, 1)
    start = min(max(quantiles.min(), low - span / 3), low - margin)
    return start, max(min(quantiles.max(), high + span / 3), high + margin)


def _checked(xlim: ArrayLike) -> tuple[float, float]:
    ends = as_floats("xlim", xlim)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(f"xlim must be two finite scores, the lower first; got {xlim!r}")
    return float(ends[0]), float(ends[1])
