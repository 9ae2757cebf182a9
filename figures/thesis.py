"""The method chapter's three figures, each named after its file. The scores are simulated, from a fixed seed."""

import numpy as np
from matplotlib.figure import Figure

import rollref
from rollref import plots

SMOOTH = rollref.KDE(bandwidth="silverman")


def _scores(negatives: int, positives: int, gap: float) -> tuple[np.ndarray, np.ndarray]:
    labels = np.repeat([0, 1], [negatives, positives])
    return np.random.default_rng(0).normal(size=labels.size) + gap * labels, labels


def roll_principle() -> Figure:
    figure = Figure((6.4, 5.6), layout="constrained")
    plots.roll_principle(*_scores(300, 80, 2.4), 0.1, family=SMOOTH, axes=figure.subplots(2, sharex=True))
    return figure


def roll_aoc_roc() -> Figure:
    figure = Figure((4.6, 4.6), layout="constrained")
    plots.roc_aoc(*_scores(300, 300, 1.2), family=SMOOTH, ax=figure.subplots())
    return figure


def threshold_weighting() -> Figure:
    figure = Figure((6.4, 5.6), layout="constrained")
    plots.gradient_locality(*_scores(200, 75, 1.4), 0.2, family=SMOOTH, axes=figure.subplots(2, sharex=True))
    return figure
