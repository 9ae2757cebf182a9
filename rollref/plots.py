"""The thesis's three pictures, for any scores and any family.

Each function draws on the axes given, or on a new pyplot figure, and returns them. None changes Matplotlib's settings.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import rollref

__all__ = ["gradient_locality", "roc_aoc", "roll_principle"]

_DEFAULT = rollref.KDE()
_COLOURS = ("tab:blue", "tab:orange")
_CLASSES = ("negatives, $y=0$", "positives, $y=1$")
_LEGEND: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False, "fontsize": "small"}


def roll_principle(
    scores: ArrayLike, labels: ArrayLike, fpr: float = 0.05, *, family: Any = _DEFAULT, axes: Any = None
) -> tuple[Axes, Axes]:
    """Densities above and CDFs below, with the threshold at `fpr` and the loss marked on both (fig:roll-principle)."""
    result, values, positive, x = _operating_point(scores, labels, fpr, family)
    upper, lower = _two_axes(axes)
    tau, loss = result.thresholds[0], result.loss
    _draw_densities(upper, result, x, family)
    left = x[x <= tau]
    shade = rf"loss $\hat F_1(\tau)$ = {loss:.3g}"
    upper.fill_between(left, result.fits[1].pdf(left), color=_COLOURS[1], alpha=0.35, linewidth=0, label=shade)
    ticks = np.full(positive.sum(), 0.03)
    style: dict[str, Any] = {"color": _COLOURS[1], "alpha": 0.7, "transform": upper.get_xaxis_transform()}
    upper.plot(values[positive], ticks, "|", label="positive scores", **style)
    upper.legend(ncols=3, **_LEGEND)

    for k, fit in enumerate(result.fits):
        lower.plot(x, fit.cdf(x), color=_COLOURS[k], label=rf"$\hat F_{k}$")
    for colour, height, text in (
        (_COLOURS[0], 1 - fpr, rf"$1-\alpha$ = {1 - fpr:.6g}"),
        (_COLOURS[1], loss, rf"loss $\hat F_1(\tau)$ = {loss:.3g}"),
    ):
        lower.plot([x[0], tau], [height, height], ":o", color=colour, markevery=[1], label=text, zorder=4)
    lower.axvline(tau, color="black", linestyle="--", linewidth=1)
    lower.axhline(1, color="0.7", linewidth=0.8, zorder=0)
    span: dict[str, Any] = {"color": "tab:green", "linewidth": 2.5, "marker": "_", "markersize": 14}
    lower.plot([tau, tau], [loss, 1], label=f"TPR = {result.tpr[0]:.3g}", **span)
    lower.set(xlabel="score", ylabel="cumulative probability", xlim=(x[0], x[-1]), ylim=(-0.03, 1.05))
    lower.legend(ncols=5, columnspacing=1.2, **_LEGEND)
    return upper, lower


def roc_aoc(scores: ArrayLike, labels: ArrayLike, *, family: Any = _DEFAULT, ax: Axes | None = None) -> Axes:
    """The fitted ROC curve, the areas under and over it, and ten of the losses that the AOC sums (fig:roll-aoc-roc)."""
    ends = np.geomspace(1e-6, 2e-3, 30)
    rates = np.r_[ends, np.linspace(0.004, 0.996, 497), 1 - ends[::-1]]
    fpr, tpr = np.r_[0, rates, 1], np.r_[0, rollref.tpr_at_fpr_loss(scores, labels, rates, family=family).tpr, 1]
    dots = rollref.tpr_at_fpr_loss(scores, labels, np.linspace(0.05, 0.95, 10), family=family)
    aoc = rollref.exact_aoc(scores, labels, family=family)
    if ax is None:
        ax = _new_figure(5, 5).subplots()
    ax.fill_between(fpr, tpr, color="tab:green", alpha=0.22, linewidth=0, label=f"AUC = {1 - aoc:.3g}")
    ax.fill_between(fpr, tpr, 1, color="tab:red", alpha=0.22, linewidth=0, label=f"AOC = {aoc:.3g}")
    ax.plot(fpr, tpr, color=_COLOURS[1], linewidth=2, label="ROC curve")
    ax.vlines(dots.fpr, dots.tpr, 1, color="tab:red", linewidth=1.3, label=r"loss $1-\mathrm{TPR}(\alpha_i)$")
    ax.plot(dots.fpr, dots.tpr, "o", color="black", markersize=4, label=r"sample points $\alpha_i$")
    ax.set(xlabel=r"false positive rate $\alpha$", ylabel="true positive rate", xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    ax.set_aspect("equal")
    ax.legend(loc="lower right" if aoc <= 0.5 else "upper left", fontsize="small")
    return ax


def gradient_locality(
    scores: ArrayLike, labels: ArrayLike, fpr: float = 0.05, *, family: Any = _DEFAULT, axes: Any = None
) -> tuple[Axes, Axes]:
    """Densities above and each score's gradient magnitude below (fig:threshold-locality).

    For KDE, a curve per class shows its kernel, scaled to the frozen gradient.
    """
    result, values, positive, x = _operating_point(scores, labels, fpr, family)
    upper, lower = _two_axes(axes)
    _draw_densities(upper, result, x, family)
    upper.legend(ncols=3, **_LEGEND)
    for k, members in enumerate((~positive, positive)):
        size, many = np.abs(result.grad.ravel()[members]), bool(members.sum() > 5000)
        style: dict[str, Any] = {"color": _COLOURS[k], "markersize": 3.5, "alpha": 0.6, "markeredgewidth": 0}
        lower.plot(values[members], size, "o", label=_CLASSES[k], rasterized=many, **style)
    if result.bandwidths:
        frozen = rollref.tpr_at_fpr_loss(values, labels, fpr, family=replace(family, gradient="frozen")).grad
        for k, members in enumerate((~positive, positive)):
            peak = np.abs(frozen[members]).argmax()
            z = np.abs(np.r_[x, values[members][peak]] - result.thresholds[0]) / result.bandwidths[k]
            log_kernel = -z - 2 * np.log1p(np.exp(-z))
            rise = log_kernel[:-1] - log_kernel[-1]
            # In a gap the kernel towers over every score's value, so leave that stretch undrawn.
            curve = abs(frozen[members][peak]) * np.exp(np.where(rise < 1, rise, np.nan))
            lower.plot(x, curve, color=_COLOURS[k], linewidth=1, label=rf"kernel $\sigma'_{k}$, scaled")
    lower.axvline(result.thresholds[0], color="black", linestyle="--", linewidth=1)
    lower.set(xlabel="score $s$", ylabel=r"$|\partial\mathcal{L}/\partial s|$", xlim=(x[0], x[-1]))
    lower.legend(ncols=4, columnspacing=1, handlelength=1.2, **_LEGEND)
    return upper, lower


def _operating_point(
    scores: ArrayLike, labels: ArrayLike, fpr: float, family: Any
) -> tuple[rollref.Result, np.ndarray, np.ndarray, np.ndarray]:
    """The loss, the flat scores, which are positive, and a grid that is fine wherever either fit has mass."""
    if np.ndim(fpr) != 0:
        raise ValueError(f"fpr must be one rate for a plot; got {fpr!r}")
    result = rollref.tpr_at_fpr_loss(scores, labels, fpr, family=family)
    values = np.asarray(scores, dtype=float).ravel()
    quantiles = [fit.ppf(np.linspace(0.001, 0.999, 300)) for fit in result.fits]
    marks = np.concatenate([*quantiles, result.thresholds, [values.min(), values.max()]])
    x = np.union1d(marks, np.linspace(marks.min(), marks.max(), 600))
    if x.size < 2:
        raise ValueError("the fits are narrower than the spacing of floats here; subtract the scores' common offset")
    return result, values, np.asarray(labels).ravel() == 1, x


def _draw_densities(ax: Axes, result: rollref.Result, x: np.ndarray, family: Any) -> None:
    densities = np.array([fit.pdf(x) for fit in result.fits])
    for k in 0, 1:
        ax.plot(x, densities[k], color=_COLOURS[k], label=_CLASSES[k])
    tau = result.thresholds[0]
    text = rf"$\tau$ = {tau:.3g}, at FPR $\alpha$ = {result.fpr[0]:.6g}"
    ax.axvline(tau, color="black", linestyle="--", linewidth=1, label=text)
    if family == rollref.Beta():  # a shape below 1 puts a pole at an end, which must not set the scale
        margin = 0.01 * (x[-1] - x[0])
        densities = densities[:, (x >= x[0] + margin) & (x <= x[-1] - margin)]
    ax.set(ylabel="density", xlim=(x[0], x[-1]), ylim=(0, 1.08 * densities.max()))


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
