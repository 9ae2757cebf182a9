"""The method chapter's three figures, each named after its file. The scores are simulated, from a fixed seed."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import rollref
from rollref import plots

from .style import TEXT_WIDTH

SMOOTH = rollref.KDE(bandwidth="silverman")
# The caption has a tenth of the negatives above tau. That takes a narrow kernel, on this sample.
PRINCIPLE: dict[str, Any] = {"fpr": 0.1, "family": rollref.KDE((0.17, 0.25))}


def scores(negatives: int, positives: int, gap: float) -> tuple[np.ndarray, np.ndarray]:
    labels = np.repeat([0, 1], [negatives, positives])
    return np.random.RandomState(0).normal(size=labels.size) + gap * labels, labels  # whose stream is frozen


def principle_scores() -> tuple[np.ndarray, np.ndarray]:
    return scores(300, 80, 2.2)


def roll_principle() -> Figure:
    figure = Figure((0.85 * TEXT_WIDTH, 4.7), layout="constrained")
    plots.roll_principle(*principle_scores(), axes=figure.subplots(2, sharex=True), **PRINCIPLE)
    return figure


def roll_aoc_roc() -> Figure:
    figure = Figure((0.62 * TEXT_WIDTH, 0.62 * TEXT_WIDTH), layout="constrained")
    ax = plots.roc_aoc(*scores(300, 300, 1.2), family=SMOOTH, ax=figure.subplots())
    ax.text(0.64, 0.66, "AUC", ha="center")
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.text(0.1, 0.84, "AOC", ha="center", va="center", rotation=90, bbox=backing)  # upright, it would cover a segment
    return figure


def threshold_weighting() -> Figure:
    figure = Figure((0.82 * TEXT_WIDTH, 4.5), layout="constrained")
    plots.gradient_locality(*scores(200, 75, 1.4), 0.2, family=SMOOTH, axes=figure.subplots(2, sharex=True))
    return figure
