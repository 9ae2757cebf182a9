"""The figure of S13."""

import numpy as np
from matplotlib.figure import Figure

from figures.style import TEXT_WIDTH


def wide_limit_figure(
    widens: np.ndarray, losses: dict[str, list[float]], limit: float, by_ratio: np.ndarray, by_width: np.ndarray
) -> Figure:
    """On the left, losses that meet at the limit. On the right, the correction's parts over the frozen gradient."""
    figure = Figure((TEXT_WIDTH, 2.8), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    for (name, values), style in zip(losses.items(), ("-", "--"), strict=True):
        left.semilogx(widens, values, style, label=name)
    left.axhline(limit, color="black", linestyle=":", label="the limit")
    left.set(xlabel="widen", ylabel="loss at FPR 0.05", ylim=(0, 1.03))
    right.loglog(widens, by_ratio, color="tab:red", label=r"through $\ln(h_0/h_1)$")
    right.loglog(widens, by_width, "--", color="tab:green", label="through the width")
    right.axhline(1, color="0.6", linewidth=0.8)
    right.set(xlabel="widen", ylabel="correction over frozen gradient")
    left.legend(frameon=False, loc="lower right")
    right.legend(frameon=False, loc="upper left")
    return figure
