"""A small network, trained with rollref's gradient, sampler and scheduler, or with class-weighted cross-entropy."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

import rollref

HIDDEN, BATCH_SIZE, EPOCHS, EARLY, LEARNING_RATE = 16, 64, 120, 20, 3e-3


class Run(NamedTuple):
    first_auc: float  # on the training split, before any step
    early_auc: float  # the same after EARLY epochs
    test_auc: float
    fits: Counter[str]  # "all", "fallback", "constant" and "capped"
    negatives: np.ndarray  # the final scores of the held-out negatives


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    positives = labels.sum()
    return float(
        (rankdata(scores) @ labels - positives * (positives + 1) / 2) / (positives * (labels.size - positives))
    )


def forward(weights: list[np.ndarray], x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hidden = np.tanh(x @ weights[0] + weights[1])
    return hidden @ weights[2] + weights[3], hidden


def backward(weights: list[np.ndarray], x: np.ndarray, hidden: np.ndarray, grad: np.ndarray) -> list[np.ndarray]:
    inner = np.outer(grad, weights[2]) * (1 - hidden**2)
    return [x.T @ inner, inner.sum(axis=0), grad @ hidden, grad.sum(keepdims=True)]


def train(dataset: str, objective: str, scheduled: bool, seed: int, batch_size: int = BATCH_SIZE) -> Run:
    """Adam on 70% of each class. A seed fixes the split, the weights and the batches, whatever the objective."""
    rng = np.random.default_rng(seed)
    table = np.loadtxt(Path(__file__).parent / "data" / f"{dataset}.csv", delimiter=",", skiprows=1)
    features, labels, training = table[:, :-1], table[:, -1], np.zeros(len(table), bool)
    for members in np.flatnonzero(labels == 0), np.flatnonzero(labels == 1):
        training[rng.permutation(members)[: round(0.7 * members.size)]] = True
    features = (features - features[training].mean(axis=0)) / features[training].std(axis=0)
    x, y, inputs = features[training], labels[training], features.shape[1]
    weights = [
        rng.normal(0, inputs**-0.5, (inputs, HIDDEN)),
        np.zeros(HIDDEN),
        rng.normal(0, 0.25, HIDDEN),
        np.zeros(1),
    ]
    means, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
    class_weight, history, step = np.where(y == 1, 0.5 / y.mean(), 0.5 / (1 - y.mean())), [], 0
    fits: Counter[str] = Counter()
    for epoch in range(EPOCHS):
        if epoch in (0, EARLY):
            history.append(auc(forward(weights, x)[0], y))
        family = rollref.KDE(widen=rollref.StepSchedule()(epoch) if scheduled else 1.0)
        for rows in rollref.stratified_batches(y, batch_size, rng=rng):
            scores, hidden = forward(weights, x[rows])
            if objective == "cross-entropy":
                grad = class_weight[rows] * (expit(scores) - y[rows]) / rows.size
            else:
                result = (
                    rollref.aoc_loss(scores, y[rows], family=family)
                    if objective == "AOC"
                    else rollref.tpr_at_fpr_loss(scores, y[rows], 0.05, family=family)
                )
                grad = result.grad
                for fit in result.fits:
                    fits.update(all=1, fallback=fit.fallback, constant=fit.rule == "constant", capped=fit.capped)
            step += 1
            for w, mean, square, g in zip(
                weights, means, squares, backward(weights, x[rows], hidden, grad), strict=True
            ):
                mean += 0.1 * (g - mean)
                square += 0.001 * (g * g - square)
                w -= LEARNING_RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    scores, held_out = forward(weights, features[~training])[0], labels[~training]
    return Run(history[0], history[1], auc(scores, held_out), fits, scores[held_out == 0])
