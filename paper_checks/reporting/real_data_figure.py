"""The figure of the experiment on real data."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from figures.style import TEXT_WIDTH

from ..experiments.protocol_design import METRICS
from ..experiments.statistics import Interval

Differences = dict[tuple[str, str], tuple[Interval, str]]  # by metric and data set, each with its verdict
_MARKERS = "osD^"


def real_data_figure(by_setting: dict[str, Differences]) -> Figure:
    """Each setting of ROLL less weighted cross-entropy, with a panel for each metric and a row for each data set."""
    figure = Figure((TEXT_WIDTH, 3.9), layout="constrained")
    for ax, metric in zip(figure.subplots(1, len(METRICS), sharey=True), METRICS, strict=True):
        for k, (setting, differences) in enumerate(by_setting.items()):
            own = {data: found for (name, data), found in differences.items() if name == metric}
            _draw(ax, own, (k - (len(by_setting) - 1) / 2) / (len(by_setting) + 1), k, setting)
        for row in range(0, len(own), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.94", zorder=0)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(range(len(own)), list(own))
        ax.set(title=metric, ylim=(len(own) - 0.5, -0.5))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=len(by_setting), frameon=False)
    figure.supxlabel("ROLL less weighted cross-entropy (right is better; filled: clear)", fontsize=9)
    return figure


def _draw(ax: Any, by_data: dict[str, tuple[Interval, str]], offset: float, k: int, label: str) -> None:
    rows, colour = np.arange(len(by_data)) + offset, f"C{k}"
    means, halves, _ = np.transpose([found for found, _ in by_data.values()])
    faces = [colour if verdict == "clear" else "white" for _, verdict in by_data.values()]
    ax.hlines(rows, means - halves, means + halves, color=colour, linewidth=1)
    ax.scatter(means, rows, 12, faces, marker=_MARKERS[k], edgecolors=colour, linewidths=0.8, zorder=3)
    ax.plot([], [], color=colour, marker=_MARKERS[k], markersize=3.5, linewidth=1, label=label)
