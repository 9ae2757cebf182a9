"""The figure of the experiment with a known optimum."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from figures.style import TEXT_WIDTH

from ..experiments.optimum_design import ROLL, Arm, Setting

_LEAST_SHOWN = 1e-4  # a smaller regret is drawn here, at the end of the logarithmic axis


def regret_figure(regrets: dict[Setting, dict[Arm, np.ndarray]]) -> Figure:
    """Every seed's untuned regret, with a panel for each setting."""
    figure = Figure((TEXT_WIDTH, 4.2), layout="constrained")
    axes = figure.subplots(len(regrets) // 2, 2, sharex=True, sharey=True).ravel()
    for ax, (setting, by_arm) in zip(axes, regrets.items(), strict=True):
        _rows(ax, by_arm)
        ax.set_title(str(setting))
    figure.supxlabel("untuned regret, lower is better (bar: median; diamond: mean)", fontsize=9)
    return figure


def _rows(ax: Any, by_arm: dict[Arm, np.ndarray]) -> None:
    """A strip of dots for each arm, blue for ROLL's, with its median and its mean."""
    for at, (arm, values) in enumerate(by_arm.items()):
        jitter = np.linspace(-0.27, 0.27, values.size)  # by seed, which is unrelated to the regret
        colour = "tab:blue" if arm.loss == ROLL else "0.5"
        ax.plot(np.maximum(values, _LEAST_SHOWN), at + jitter, ".", color=colour, markersize=3, alpha=0.7)
        ax.vlines(max(np.median(values), _LEAST_SHOWN), at - 0.4, at + 0.4, color="black", linewidth=1.2, zorder=3)
        ax.plot(values.mean(), at, "D", color="black", markerfacecolor="white", markersize=3.5, zorder=4)
    ax.set(xscale="log", xlim=(0.6 * _LEAST_SHOWN, 1.5), ylim=(len(by_arm) - 0.45, -0.55))
    ax.set_yticks(range(len(by_arm)), list(map(str, by_arm)))
    ax.set_xticks([1e-4, 1e-2, 1])
    ax.grid(axis="x", alpha=0.3)
