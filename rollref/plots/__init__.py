"""The thesis's three pictures, for any scores and any family.

Each function draws on the axes given, or on a new pyplot figure, and returns them. None changes Matplotlib's settings.
The score axis leaves out outliers, closes in on the threshold if the kernels are too narrow to see, and says what lies
off it. `xlim` sets it instead.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._batch import as_batch, by_class
from .._families.answers import answer
from .._families.kde import KDE
from .._families.protocol import Family
from .._numerics.underflow import allows_underflow
from .._objectives import tpr_at_fpr_loss
from .._request import request_for
from ._curve import area_and_curve
from ._view import FLATTENED, View, view

__all__ = ["gradient_locality", "roc_aoc", "roll_principle"]

_COLOURS = ("tab:blue", "tab:orange")
_CLASSES = ("negatives, $y=0$", "positives, $y=1$")
_WIDTHS = (1.2, 2.2)  # so that the classes also differ in grey
_MANY = 5000  # points, beyond which a vector file would be too heavy
_ROOM_FOR_A_KERNEL = 1.3  # the axis grows by at most this, to show a kernel's peak above the tallest score
_LEAST_AXIS = 1e-280  # Matplotlib cannot scale an axis that is much shorter
# Red and green of equal strength are one grey in print, and alike to many readers.
# The tints are opaque, since some PDF viewers drop translucent hatching.
_HATCHED: dict[str, Any] = {"facecolor": "#f6cfd0", "edgecolor": "#e67d7e", "hatch": "////", "linewidth": 0.3}
_LEGEND: dict[str, Any] = {
    "columnspacing": 0.9,
    "handlelength": 1.4,
    "handletextpad": 0.4,
    "borderaxespad": 0.1,
    "loc": "lower center",
    "bbox_to_anchor": (0.5, 1),
    "frameon": False,
    "fontsize": "small",
}


@allows_underflow
def roll_principle(
    scores: ArrayLike,
    labels: ArrayLike,
    fpr: float = 0.05,
    *,
    family: Family = KDE(),
    axes: Any = None,
    xlim: tuple[float, float] | None = None,
) -> tuple[Axes, Axes]:
    """Densities above and CDFs below, with the threshold at `fpr` and the loss marked on both (fig:roll-principle).

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    fpr : float, optional
        The FPR at which the threshold is drawn.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    axes : pair of Axes, optional
        The upper and the lower. By default, a new pyplot figure is made.
    xlim : pair of float, optional
        The range of scores to show. By default, if the scores spread too far for the threshold's neighbourhood to be
        read, the view closes in on it. The axis label counts the scores that lie outside.

    Returns
    -------
    pair of Axes
        The upper and the lower.

    Examples
    --------
    >>> from rollref import plots
    >>> upper, lower = plots.roll_principle([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1], fpr=0.25, xlim=(-3, 5))
    >>> upper.figure.savefig("principle.png")
    """
    seen, (upper, lower) = view(scores, labels, fpr, family, xlim), _two_axes(axes)
    result, x = seen.result, seen.x
    tau, fpr, loss, left = result.thresholds[0], result.fpr[0], result.loss, x[x <= result.thresholds[0]]
    _draw_densities(upper, seen, family)
    shade = rf"loss $\hat F_1(\tau)$ = {loss:.3g}"
    upper.fill_between(left, result.fits[1].pdf(left), color=_COLOURS[1], alpha=0.35, linewidth=0, label=shade)
    ticks = np.unique(seen.classes[1][seen.shown(1)])
    style: dict[str, Any] = {"color": _COLOURS[1], "alpha": 0.7, "transform": upper.get_xaxis_transform()}
    upper.plot(ticks, np.full(ticks.size, 0.03), "|", label="positive scores", rasterized=ticks.size > _MANY, **style)
    upper.legend(ncols=3, **_LEGEND)

    for k, fit in enumerate(result.fits):
        lower.plot(x, fit.cdf(x), color=_COLOURS[k], linewidth=_WIDTHS[k], label=rf"$\hat F_{k}$")
    for colour, marker, height, text in (
        (_COLOURS[0], "o", 1 - fpr, rf"$1-\alpha$ = {1 - fpr:.6g}"),
        (_COLOURS[1], "s", loss, shade),
    ):
        lower.plot([x[0], tau], [height, height], f":{marker}", color=colour, markevery=[1], label=text, zorder=4)
    lower.axvline(tau, color="black", linestyle="--", linewidth=1)
    lower.axhline(1, color="0.7", linewidth=0.8, zorder=0)
    span: dict[str, Any] = {"color": "tab:green", "linewidth": 2.5, "marker": "_", "markersize": 14}
    lower.plot([tau, tau], [loss, 1], label=f"TPR = {result.tpr[0]:.3g}", **span)
    lower.set(xlabel=seen.label("score"), ylabel="CDF", xlim=(x[0], x[-1]), ylim=(-0.04, 1.05))
    lower.legend(ncols=3, **_LEGEND)
    return upper, lower


@allows_underflow
def roc_aoc(scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE(), ax: Axes | None = None) -> Axes:
    """The fitted ROC curve, the areas under and over it, and ten of the losses that the AOC sums (fig:roll-aoc-roc).

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    ax : Axes, optional
        By default, a new pyplot figure is made.

    Returns
    -------
    Axes
        The one that was drawn on.

    Examples
    --------
    >>> from rollref import plots
    >>> plots.roc_aoc([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1]).figure.savefig("roc.png")
    """
    ends = np.geomspace(1e-6, 2e-3, 30)
    rates = np.r_[ends, np.linspace(0.004, 0.996, 497), 1 - ends[::-1]]
    batch = as_batch(scores, labels)
    aoc, curve = area_and_curve(batch, family, rates)
    dots = answer(request_for("tpr_at_fpr", np.linspace(0.05, 0.95, 10)), batch, family, curve.fits, gradient=False)
    fpr, tpr = np.r_[0, rates, 1], np.r_[0, curve.tpr, 1]
    if ax is None:
        ax = _new_figure(5, 5).subplots()
    ax.fill_between(fpr, tpr, color="tab:green", alpha=0.22, linewidth=0, label=f"AUC = {1 - aoc:.3g}")
    ax.fill_between(fpr, tpr, 1, label=f"AOC = {aoc:.3g}", **_HATCHED)
    ax.plot(fpr, tpr, color=_COLOURS[1], linewidth=2, label="ROC curve")
    ax.vlines(dots.fpr, dots.tpr, 1, color="tab:red", linewidth=1.3, label=r"loss $1-\mathrm{TPR}(\alpha_i)$")
    ax.plot(dots.fpr, dots.tpr, "o", color="black", markersize=4, label=r"sample points $\alpha_i$")
    ax.set(xlabel=r"false positive rate $\alpha$", ylabel="true positive rate", xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    ax.set_aspect("equal")
    ax.legend(loc="lower right" if aoc <= 0.5 else "upper left", fontsize="small")
    return ax


@allows_underflow
def gradient_locality(
    scores: ArrayLike,
    labels: ArrayLike,
    fpr: float = 0.05,
    *,
    family: Family = KDE(),
    axes: Any = None,
    xlim: tuple[float, float] | None = None,
) -> tuple[Axes, Axes]:
    """Densities above and each score's gradient magnitude below (fig:threshold-locality). Wrong signs are crossed.

    For KDE, a curve per class shows its kernel, scaled to the frozen gradient.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    fpr : float, optional
        The FPR at which the threshold is drawn.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    axes : pair of Axes, optional
        The upper and the lower. By default, a new pyplot figure is made.
    xlim : pair of float, optional
        The range of scores to show. By default, if the scores spread too far for the threshold's neighbourhood to be
        read, the view closes in on it. The axis label counts the scores that lie outside.

    Returns
    -------
    pair of Axes
        The upper and the lower.

    Examples
    --------
    >>> from rollref import Gaussian, plots
    >>> upper, lower = plots.gradient_locality([-1, 1, 2, 4], [0, 0, 1, 1], family=Gaussian())
    >>> lower.get_legend().get_texts()[-1].get_text()
    'wrong sign (2)'
    """
    seen, (upper, lower) = view(scores, labels, fpr, family, xlim, gradient=True), _two_axes(axes)
    result, x, many = seen.result, seen.x, sum(map(len, seen.classes)) > _MANY
    _draw_densities(upper, seen, family)
    upper.legend(ncols=3, **_LEGEND)
    for k, marker in enumerate("o^"):
        style: dict[str, Any] = {"color": _COLOURS[k], "markersize": 3.5 + k, "alpha": 0.7, "markeredgewidth": 0}
        lower.plot(seen.classes[k], np.abs(seen.grads[k]), marker, label=_CLASSES[k], rasterized=many, **style)
    tallest = max(np.abs(seen.grads[k][seen.shown(k)]).max(initial=0) for k in (0, 1))
    if result.bandwidths:
        frozen = tpr_at_fpr_loss(scores, labels, fpr, family=family.with_fixed_bandwidths(result.fits))
        for k, grad in enumerate(by_class(frozen.grad, labels)):
            curve = _kernel_through(grad, seen.classes[k], seen, result.bandwidths[k])
            lower.plot(x, curve, color=_COLOURS[k], linewidth=0.6 * _WIDTHS[k], label=rf"kernel $\sigma'_{k}$, scaled")
            tallest = max(tallest, min(np.nan_to_num(curve).max(), _ROOM_FOR_A_KERNEL * tallest))
    wrong = np.r_[seen.grads[0] < 0, seen.grads[1] > 0]
    if wrong.any():
        points = np.concatenate(seen.classes)[wrong], np.abs(np.concatenate(seen.grads)[wrong])
        lower.plot(
            *points,
            "x",
            color="black",
            markersize=4,
            markeredgewidth=0.6,
            label=f"wrong sign ({wrong.sum():,})",
            rasterized=many,
        )
    lower.axvline(result.thresholds[0], color="black", linestyle="--", linewidth=1)
    lower.set(xlabel=seen.label("score $s$"), ylabel=r"$|\partial\mathcal{L}/\partial s|$", xlim=(x[0], x[-1]))
    if tallest > _LEAST_AXIS:
        lower.set_ylim(-0.05 * tallest, 1.08 * tallest)
    lower.legend(ncols=3 if wrong.any() else 2, **_LEGEND)
    return upper, lower


def _kernel_through(grad: np.ndarray, scores: np.ndarray, seen: View, bandwidth: float) -> np.ndarray:
    """One class's kernel over the view, scaled to pass through its largest gradient. In logs, as it can underflow."""
    peak = np.abs(grad).argmax()
    z = np.abs(np.r_[seen.x, scores[peak]] - seen.result.thresholds[0]) / bandwidth
    log_kernel = -z - 2 * np.log1p(np.exp(-z))
    rise = log_kernel[:-1] - log_kernel[-1]
    # In a gap the kernel towers over every score's value, so leave that stretch undrawn.
    return abs(grad[peak]) * np.exp(np.where(rise < 1, rise, np.nan))


def _draw_densities(ax: Axes, seen: View, family: Family) -> None:
    """Both fits' densities and the threshold: the upper panel of two plots."""
    result, x = seen.result, seen.x
    densities, tau = np.array([fit.pdf(x) for fit in result.fits]), result.thresholds[0]
    for k in 0, 1:
        ax.plot(x, densities[k], color=_COLOURS[k], linewidth=_WIDTHS[k], label=_CLASSES[k])
    ax.axvline(
        tau, color="black", linestyle="--", linewidth=1, label=rf"$\tau$ = {tau:.3g}, $\alpha$ = {result.fpr[0]:.6g}"
    )
    if family.takes_probabilities:  # a shape below 1 puts a pole at an end, which must not set the scale
        margin = 0.01 * (x[-1] - x[0])
        densities = densities[:, (x >= x[0] + margin) & (x <= x[-1] - margin)]
    lowest, highest = np.sort(densities.max(axis=1))
    if highest > FLATTENED * lowest > 0:
        ax.set(ylabel="density (log scale)", yscale="log", ylim=(max(lowest / 100, highest / 1e8), 2 * highest))
    else:
        ax.set(ylabel="density", ylim=(0, 1.08 * highest or 1))
    ax.set_xlim(x[0], x[-1])


def _two_axes(axes: Any) -> tuple[Axes, Axes]:
    if axes is None:
        axes = _new_figure(7, 6).subplots(2, sharex=True)
    if np.size(axes) != 2:
        raise ValueError(f"axes must be a pair, as from plt.subplots(2, sharex=True); got {np.size(axes)}")
    upper, lower = np.ravel(axes)
    return upper, lower


def _new_figure(width: float, height: float) -> Any:
    from matplotlib import pyplot  # which picks a backend, so only when the caller gave no axes

    return pyplot.figure(figsize=(width, height), layout="constrained")
