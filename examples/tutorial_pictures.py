"""The guides' pictures, so that their own code can be about ROLL alone. Each function makes a pyplot figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot

CLASSES = ("negatives", "tab:blue", "o"), ("positives", "tab:orange", "^")
_WIDTH = 6.4  # inches, as for pyplot's own figures


def histograms(scores: np.ndarray, labels: np.ndarray, threshold: float | None = None) -> None:
    _, ax = pyplot.subplots(figsize=(_WIDTH, 2.8), layout="constrained")
    bins = np.linspace(scores.min(), scores.max(), 60).tolist()
    for k, (name, colour, _) in enumerate(CLASSES):
        ax.hist(scores[labels == k], bins, color=colour, alpha=0.6, label=name)
    if threshold is not None:
        ax.axvline(threshold, color="black", linestyle="--", label="threshold")
    ax.set(xlabel="score", ylabel="count")
    ax.legend(frameon=False)


def gradients(scores: np.ndarray, labels: np.ndarray, by_title: Mapping[str, np.ndarray]) -> None:
    """A panel for each gradient, with its sign, against the scores."""
    figure, axes = pyplot.subplots(1, len(by_title), figsize=(_WIDTH, 2.9), sharex=True, layout="constrained")
    for ax, (title, grad) in zip(axes, by_title.items(), strict=True):
        for k, (name, colour, marker) in enumerate(CLASSES):
            ax.plot(scores[labels == k], grad[labels == k], marker, color=colour, markersize=2.5, label=name)
        ax.axhline(0, color="0.5", linewidth=0.8)
        ax.set(title=title, xlabel="score")
        ax.ticklabel_format(axis="y", scilimits=(-3, 3))
    axes[0].set_ylabel("gradient")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False, markerscale=2
    )


def curve(values: Sequence[Any], name: str) -> None:
    _, ax = pyplot.subplots(figsize=(_WIDTH, 2.6), layout="constrained")
    ax.plot(values)
    ax.set(xlabel="step", ylabel=name, ylim=(0, 1))


def roc_curves(by_name: Mapping[str, np.ndarray], labels: np.ndarray, fpr: float) -> None:
    """Each model's own ROC curve, up to five times the rate."""
    _, ax = pyplot.subplots(figsize=(_WIDTH, 3.2), layout="constrained")
    for (name, scores), style in zip(by_name.items(), ("-", "--"), strict=True):
        negatives = np.sort(scores[labels == 0])[::-1]
        fprs = np.arange(int(5 * fpr * negatives.size) + 1) / negatives.size
        tprs = [np.mean(scores[labels == 1] > threshold) for threshold in negatives[: fprs.size]]
        ax.step(fprs, tprs, style, where="post", label=name)
    ax.axvline(fpr, color="0.5", linewidth=0.8)
    ax.set(xlabel="FPR", ylabel="TPR", xlim=(0, 5 * fpr), ylim=(0, None))
    ax.legend(frameon=False)
