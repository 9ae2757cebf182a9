"""A small network with its data, optimiser and test metrics, for the experiments that train."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

HIDDEN = 16


class Split(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray


@cache
def _table(dataset: str) -> np.ndarray:
    return np.loadtxt(Path(__file__).parent / "data" / f"{dataset}.csv", delimiter=",", skiprows=1)


def split(dataset: str, rng: np.random.Generator) -> Split:
    """70% of each class trains. Features are standardised on that part, and one that is constant there becomes 0."""
    table = _table(dataset)
    features, labels, training = table[:, :-1], table[:, -1], np.zeros(len(table), bool)
    for members in np.flatnonzero(labels == 0), np.flatnonzero(labels == 1):
        training[rng.permutation(members)[: round(0.7 * members.size)]] = True
    spread = np.where(np.ptp(features[training], axis=0) > 0, features[training].std(axis=0), np.inf)
    features = (features - features[training].mean(axis=0)) / spread
    return Split(features[training], labels[training], features[~training], labels[~training])


def forward(weights: list[np.ndarray], x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hidden = np.tanh(x @ weights[0] + weights[1])
    return hidden @ weights[2] + weights[3], hidden


def backward(weights: list[np.ndarray], x: np.ndarray, hidden: np.ndarray, grad: np.ndarray) -> list[np.ndarray]:
    inner = np.outer(grad, weights[2]) * (1 - hidden**2)
    return [x.T @ inner, inner.sum(axis=0), grad @ hidden, grad.sum(keepdims=True)]


class Adam:
    """A new network's weights, and the optimiser that moves them."""

    def __init__(self, inputs: int, learning_rate: float, rng: np.random.Generator):
        first, second = rng.normal(0, inputs**-0.5, (inputs, HIDDEN)), rng.normal(0, 0.25, HIDDEN)
        self.weights, self.rate, self.steps = [first, np.zeros(HIDDEN), second, np.zeros(1)], learning_rate, 0
        self.means, self.squares = ([np.zeros_like(w) for w in self.weights] for _ in range(2))

    def step(self, x: np.ndarray, hidden: np.ndarray, grad: np.ndarray) -> None:
        self.steps += 1
        slopes = backward(self.weights, x, hidden, grad)
        for w, mean, square, g in zip(self.weights, self.means, self.squares, slopes, strict=True):
            mean += 0.1 * (g - mean)
            square += 0.001 * (g * g - square)
            w -= self.rate * mean / (1 - 0.9**self.steps) / (np.sqrt(square / (1 - 0.999**self.steps)) + 1e-8)


def cross_entropy_gradient(scores: np.ndarray, labels: np.ndarray, positive_share: float) -> np.ndarray:
    """Weighted so that each class counts for half."""
    weights = np.where(labels == 1, 0.5 / positive_share, 0.5 / (1 - positive_share))
    return weights * (expit(scores) - labels) / scores.size


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    positives = labels.sum()
    wins = rankdata(scores) @ labels - positives * (positives + 1) / 2
    return float(wins / (positives * (labels.size - positives)))


def tpr_at(fpr: float, scores: np.ndarray, labels: np.ndarray) -> float:
    """The share of positives above the lowest threshold that at most this share of the negatives exceed."""
    negatives = np.sort(scores[labels == 0])[::-1]
    return float(np.mean(scores[labels == 1] > negatives[int(fpr * negatives.size + 1e-9)]))
