"""Figures for what the thesis argues in words or tables."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

import rollref

from .style import TEXT_WIDTH


def _free_positive(other: float, free: np.ndarray) -> tuple[np.ndarray, ...]:
    """The loss, and the frozen and adaptive dL/db, for negatives {-1, 1} and positives {other, b} at FPR 1/2."""
    families = [rollref.KDE("silverman", gradient=gradient) for gradient in ("frozen", "adaptive")]
    frozen, adaptive = (
        [rollref.tpr_at_fpr_loss([-1, 1, other, b], [0, 0, 1, 1], 0.5, family=family) for b in free]
        for family in families
    )
    return np.array([r.loss for r in frozen]), *(np.array([r.grad[3] for r in rs]) for rs in (frozen, adaptive))


_STYLES: list[dict[str, Any]] = [
    {"color": "tab:blue", "label": "frozen"},
    {"color": "tab:red", "linestyle": "--", "label": "fully adaptive"},
]


def _counterexample(x: np.ndarray, loss: np.ndarray, xlabel: str, scale: str) -> tuple[Figure, Any]:
    figure = Figure((TEXT_WIDTH, 2.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(x, loss, color="tab:purple")
    left.set(xlabel=xlabel, xscale=scale, ylabel="loss, bandwidth refitted", ylim=(-0.01, 0.35))
    right.set(xlabel=xlabel, xscale=scale, ylabel="$dL/db$")
    return figure, right


def counterexample_1() -> Figure:
    """sec:bandwidth-freeze-cex1: the loss is flat in b, and only the frozen gradient moves it."""
    b = np.linspace(0.25, 4, 200)
    loss, *slopes = _free_positive(0.0, b)
    figure, ax = _counterexample(b, loss, "free positive score $b$", "linear")
    for slope, style in zip(slopes, _STYLES, strict=True):
        ax.plot(b, slope, **style)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def counterexample_2() -> Figure:
    """sec:bandwidth-freeze-cex2: the two gradients have opposite signs at every delta. Dots are the table's rows.

    The slopes span a hundred orders of magnitude, so each is divided by the frozen one's size.
    """
    delta = np.geomspace(0.01, 100, 201)
    loss, frozen, adaptive = _free_positive(1.05, 1.05 + delta)
    figure, ax = _counterexample(delta, loss, r"$\delta = b - 1.05$", "log")
    for slope, style in zip((frozen, adaptive), _STYLES, strict=True):
        ax.plot(delta, slope / np.abs(frozen), marker="o", markersize=4, markevery=50, **style)
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.set_yscale("symlog", linthresh=0.01, linscale=0.7)
    ax.set_yticks([-1, 0, 0.1, 1, 10, 100, 1000], ["\N{MINUS SIGN}1", "0", "0.1", "1", "10", "100", "1000"])
    ax.set(ylabel="$dL/db$ over the frozen one's size", ylim=(-4, 4000))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def descend(other: float, start: float, gradient: str, steps: int = 400, rate: float = 0.25) -> np.ndarray:
    """b under plain gradient descent, with the other three scores held."""
    path, family = [start], rollref.KDE("silverman", gradient=gradient)
    for _ in range(steps):
        slope = rollref.tpr_at_fpr_loss([-1, 1, other, path[-1]], [0, 0, 1, 1], 0.5, family=family).grad[3]
        path.append(path[-1] - rate * slope)
    return np.array(path)


def counterexample_descent() -> Figure:
    """Both counterexamples as descent on b, from three starts each."""
    figure = Figure((TEXT_WIDTH, 3), layout="constrained")
    examples = ("1:\npositives 0 and $b$", 0.0, (0.25, 0.75, 2)), ("2:\npositives 1.05 and $b$", 1.05, (1.55, 2.5, 4))
    for ax, (title, other, starts) in zip(figure.subplots(1, 2, sharey=True), examples, strict=True):
        for start in starts:
            lines = [
                ax.plot(descend(other, start, name), **_STYLES[k])[0] for k, name in enumerate(("frozen", "adaptive"))
            ]
        top = ax.axhline(1, color="0.4", linestyle=":", linewidth=1, label="top negative")
        ax.set(title=f"Counterexample {title}", xlabel="step")
    figure.axes[0].set(ylabel="free positive score $b$", ylim=(0, None))
    figure.legend(handles=[*lines, top], loc="outside upper center", ncols=3, frameon=False)
    return figure


def quadrature_error() -> Figure:
    """eq:roll-aoc: the 99-point rule falls short of the integral, by at most 0.01."""
    figure = Figure((TEXT_WIDTH, 3.3), layout="constrained")
    ax, gaps = figure.subplots(), np.linspace(-6, 6, 49)
    labels = np.repeat([0, 1], 100)
    noise = np.random.default_rng(0).normal(size=labels.size)
    families: dict[str, Any] = {
        "KDE": rollref.KDE("isj"),
        "Gaussian": rollref.Gaussian(),
        "Beta": rollref.Beta(logits=True),
    }
    for (name, family), style in zip(families.items(), ("-", "--", "-."), strict=True):
        batches = [(noise + gap * labels, labels) for gap in gaps]
        errors = [rollref.exact_aoc(*b, family=family) - rollref.aoc_loss(*b, family=family).loss for b in batches]
        ax.plot(gaps, errors, style, label=name)
    ax.axhline(0.01, color="black", linestyle=":", label="bound")
    ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    ax.set(xlabel="positives' mean minus negatives', in standard deviations", ylabel="exact AOC minus 99-point rule")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 0.06), frameon=False)
    return figure


def isj_scale_dependence() -> Figure:
    """sec:roll-numerical-stability: h/c for 200 normal quantiles times c, which a scale-equivariant rule keeps flat."""
    figure = Figure((TEXT_WIDTH, 3.4), layout="constrained")
    ax, scales = figure.subplots(), np.geomspace(0.05, 100, 120)
    scores, labels = np.tile(ndtri((np.arange(200) + 0.5) / 200), 2), np.repeat([0, 1], 200)
    for name, family, style in (
        ("ISJ, raw scores", rollref.KDE("isj", normalize=False), "-"),
        ("ISJ, normalised first", rollref.KDE("isj"), "--"),
        ("Silverman", rollref.KDE("silverman", normalize=False), "-."),
        ("equivariant ISJ, logistic kernel", rollref.KDE("isj-logistic", normalize=False), ":"),
    ):
        widths = [rollref.aoc_loss(c * scores, labels, family=family).fits[0].bandwidth / c for c in scales]
        ax.semilogx(scales, widths, style, label=name)
    ax.set(xlabel="scale $c$ of the scores", ylabel="bandwidth $h/c$", ylim=(0, 0.4))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
