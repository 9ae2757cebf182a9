"""The figure of the experiment with a known optimum."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from figures.style import TEXT_WIDTH

from ..experiments import optimum_design as design
from ..experiments.optimum_design import Arm, Setting

_LEAST_SHOWN = 1e-4  # a smaller regret is drawn here, at the end of the logarithmic axis
_COLOURS = dict(zip(design.MAIN_ARMS, ("0.35", "tab:blue", "tab:green", "tab:orange", "tab:red"), strict=True))


def regret_figure(regrets: dict[tuple[Setting, Arm], np.ndarray]) -> Figure:
    """Every run's regret: a panel for each setting on the whole sample, and one for the batch sizes."""
    figure = Figure((TEXT_WIDTH, 5.6), layout="constrained")
    axes = figure.subplots(3, 2, sharex=True).ravel()
    pilot, *others = design.WHOLE_SAMPLE
    for ax, setting in zip(axes, [*others, pilot], strict=False):
        names = [arm.name for arm in setting.arms]
        _rows(ax, [(regrets[setting, arm], _COLOURS[arm]) for arm in setting.arms])
        ax.set_yticks(range(len(names)), names if ax in axes[::2] else [""] * len(names))
        ax.set_title(str(setting))
    sizes = [design.RANDOM, *design.IN_BATCHES]
    _rows(axes[-1], [(regrets[setting, design.SCHEDULED], _COLOURS[design.SCHEDULED]) for setting in sizes])
    axes[-1].set_yticks(range(len(sizes)), [str(setting.batch_size or "all") for setting in sizes])
    axes[-1].set_title("random, by batch size\n(frozen, scheduler)")
    figure.supxlabel("regret in TPR at FPR 0.05 (bar: median; diamond: mean)", fontsize=9)
    return figure


def _rows(ax: Any, rows: list[tuple[np.ndarray, str]]) -> None:
    """A strip of dots for each row, with its median and its mean."""
    for at, (values, colour) in enumerate(rows):
        jitter = np.linspace(-0.27, 0.27, values.size)  # by seed, which is unrelated to the regret
        ax.plot(np.maximum(values, _LEAST_SHOWN), at + jitter, ".", color=colour, markersize=3, alpha=0.7)
        ax.vlines(max(np.median(values), _LEAST_SHOWN), at - 0.4, at + 0.4, color="black", linewidth=1.2, zorder=3)
        ax.plot(values.mean(), at, "D", color="black", markerfacecolor="white", markersize=4, zorder=4)
    ax.set(xscale="log", xlim=(0.7 * _LEAST_SHOWN, 1), ylim=(len(rows) - 0.45, -0.55))
    ax.set_xticks([1e-4, 1e-3, 1e-2, 0.1, 1])
    ax.grid(axis="x", alpha=0.3)
