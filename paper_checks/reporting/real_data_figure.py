"""The figure of the experiment on real data."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from figures.style import TEXT_WIDTH

from ..experiments.protocol_design import AUC, BUNDLED, FURTHER, MAIN, TARGETS
from ..experiments.protocol_results import Gain, Results

_COLUMNS = {
    "linear,\nfurther": (MAIN[0], FURTHER),
    "linear,\nbundled": (MAIN[0], BUNDLED),
    "4\nunits": (MAIN[1], BUNDLED),
    "2 x 32": (MAIN[2], BUNDLED),
}
_APART = 0.12  # along the axis of models, so that the mean hides no data set


def real_data_figure(results: Results) -> Figure:
    """ROLL's gain over tuned cross-entropy for each model, with a panel for each target."""
    figure = Figure((TEXT_WIDTH, 4.8), layout="constrained")
    by_column = [results.gains(*column) for column in _COLUMNS.values()]
    axes = figure.subplots(2, 2, sharex=True).ravel()
    for ax, target in zip(axes, TARGETS, strict=True):
        _draw(ax, [gains[target] for gains in by_column])
        ax.set_xticks(range(len(_COLUMNS)), _COLUMNS, fontsize="small")
        title = "AUC" if target == AUC else f"TPR at {target}" if target.fpr else f"1 - FPR at {target}"
        ax.set(title=title, xlim=(-0.4, len(_COLUMNS) - 0.6))
    figure.supylabel("ROLL less tuned cross-entropy, on test data", fontsize="medium")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def _draw(ax: Any, gains: list[Gain]) -> None:
    ax.axhline(0, color="black", linewidth=0.8)
    for place, gain in enumerate(gains):
        faces = ["0.45" if verdict == "clear" else "white" for _, verdict in gain.by_data.values()]
        ax.scatter([place - _APART] * len(faces), gain.each, 12, faces, edgecolors="0.45", linewidths=0.7, zorder=3)
    means, halves, _ = np.transpose([gain.mean for gain in gains])
    style = {"color": "C0", "elinewidth": 2, "markersize": 4, "zorder": 4}
    ax.errorbar(np.arange(len(gains)) + _APART, means, halves, fmt="s", label="mean", **style)
    ax.scatter([], [], 12, "0.45", label="a data set, clear")
    ax.scatter([], [], 12, "white", edgecolors="0.45", linewidths=0.7, label="not clear")
