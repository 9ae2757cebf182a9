"""One run of the training study."""

from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np

import rollref

from . import design, network
from .design import Arm


class Trial(NamedTuple):
    auc: float
    tpr: float
    wrong_mass: float
    wrong_entries: float
    refused: int


def flipped(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    result = labels.copy()
    for members in np.flatnonzero(labels == 0), np.flatnonzero(labels == 1):
        chosen = rng.permutation(members)[: round(design.NOISE * members.size)]
        result[chosen] = 1 - labels[chosen]
    return result


def gradient(arm: Arm, scores: np.ndarray, labels: np.ndarray, positive_share: float) -> np.ndarray:
    if arm.objective == design.CROSS_ENTROPY:
        return network.cross_entropy_gradient(scores, labels, positive_share)
    family = design.FAMILIES[arm.family]
    if arm.objective == design.POINT:
        return rollref.tpr_at_fpr_loss(scores, labels, design.FPR, family=family).grad
    loss = rollref.exact_aoc_loss if arm.objective == design.EXACT else rollref.aoc_loss
    return loss(scores, labels, family=family).grad


def train(arm: Arm, dataset: str, seed: int, steps: int) -> Trial:
    rng = np.random.default_rng(seed)
    data = network.split(dataset, rng)
    model, noisy = network.Adam(data.x.shape[1], design.LEARNING_RATE, rng), flipped(data.y, rng)
    y, wrong = noisy if arm.noisy else data.y, []
    epochs = (rollref.stratified_batches(y, design.BATCH_SIZE, rng=rng) for _ in count())
    share = float(y.mean())
    for rows in islice(chain.from_iterable(epochs), steps):
        x, labels = data.x[rows], y[rows]
        scores, hidden = network.forward(model.weights, x)
        try:
            grad = gradient(arm, scores, labels, share)
        except ValueError:
            continue
        model.step(x, hidden, grad)
        backwards, mass = grad * (1 - 2 * labels) < 0, np.abs(grad)
        wrong.append((mass @ backwards / (mass.sum() or 1), np.count_nonzero(backwards) / rows.size))
    scores = network.forward(model.weights, data.test_x)[0]
    if not (wrong and np.isfinite(scores).all()):
        raise ArithmeticError(f"{arm} did not train on {dataset} with seed {seed}")
    mass_share, entry_share = np.mean(wrong, axis=0).tolist()
    metrics = network.auc(scores, data.test_y), network.tpr_at(design.FPR, scores, data.test_y)
    return Trial(*metrics, mass_share, entry_share, steps - len(wrong))
