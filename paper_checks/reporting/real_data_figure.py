"""The figure of the experiment on real data."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from figures.style import TEXT_WIDTH

from ..experiments.protocol_design import FPRS, MAIN
from ..experiments.protocol_results import Gain, Results

_APART = 0.06  # along the axis of models, so that the mean hides no data set


def real_data_figure(results: Results) -> Figure:
    """ROLL's gain over tuned cross-entropy against the model's size, with a panel for each FPR."""
    figure = Figure((TEXT_WIDTH, 3.2), layout="constrained")
    by_model = [results.gains(comparison) for comparison in MAIN]
    axes = figure.subplots(1, len(FPRS), sharey=True)
    for ax, fpr in zip(axes, FPRS, strict=True):
        _draw(ax, [gains[fpr] for gains in by_model])
        ax.set_xticks(range(len(MAIN)), [comparison.model.replace(" units", "\nunits") for comparison in MAIN])
        ax.set(title=f"FPR {fpr}", xlim=(-0.3, len(MAIN) - 0.7))
    axes[0].set_ylabel("test TPR: ROLL less tuned cross-entropy")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def _draw(ax: Any, gains: list[Gain]) -> None:
    places = np.arange(len(gains))
    ax.axhline(0, color="black", linewidth=0.8)
    for data in gains[0].by_data:
        own = [gain.by_data[data] for gain in gains]
        means = [found.mean for found, _ in own]
        faces = ["0.45" if verdict == "clear" else "white" for _, verdict in own]
        ax.plot(places - _APART, means, color="0.8", linewidth=0.7)
        ax.scatter(places - _APART, means, 12, faces, edgecolors="0.45", linewidths=0.7, zorder=3)
    means, halves, _ = np.transpose([gain.tpr for gain in gains])
    ax.errorbar(
        places + _APART, means, halves, color="C0", linewidth=2, marker="s", markersize=4, zorder=4, label="mean"
    )
    ax.scatter([], [], 12, "0.45", label="a data set, clear")
    ax.scatter([], [], 12, "white", edgecolors="0.45", linewidths=0.7, label="not clear")
