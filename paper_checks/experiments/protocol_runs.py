"""One run of `protocol_design`."""

from itertools import count, islice
from typing import NamedTuple

import numpy as np

import rollref

from . import metrics, protocol_design as design, rivals
from .datasets import Samples, flipped, split
from .models import Adam, ReLUNetwork
from .protocol_design import Arm


class Run(NamedTuple):
    """At the step that was best on the validation data."""

    validation: float
    test: float
    step: int
    spread: float  # the standard deviation of the validation scores


def train(arm: Arm, metric: str, dataset: str, seed: int, learning_rate: float, steps: int) -> Run:
    splitting, flipping, starting, batching = (np.random.default_rng([seed, use]) for use in range(4))
    training, validation, test = split(dataset, design.CUTS, splitting, keep_repeats=True)
    training, validation = (Samples(x, flipped(y, arm.noise, flipping)) for x, y in (training, validation))
    model = ReLUNetwork(training.x.shape[1], design.WIDTHS, starting)
    optimiser, schedule = Adam(model.weights, learning_rate), rollref.StepSchedule(every=max(steps // 10, 1))
    epochs = (rollref.stratified_batches(training.y, design.BATCH_SIZE, rng=batching) for _ in count())

    best = Run(-np.inf, np.nan, 0, np.nan)
    for step, rows in enumerate(islice((rows for epoch in epochs for rows in epoch), steps)):
        grad = gradient(arm.loss, metric, model.scores(training.x[rows]), training.y[rows], schedule(step))
        optimiser.step(model.slopes(grad))
        if (step + 1) % design.VALIDATED_EVERY == 0:
            scores = model.scores(validation.x)
            if (found := _measured(metric, scores, validation.y)) > best.validation:
                best = Run(found, _measured(metric, model.scores(test.x), test.y), step + 1, float(scores.std()))
    return best


def gradient(loss: str, metric: str, scores: np.ndarray, labels: np.ndarray, scheduled_widen: float) -> np.ndarray:
    fpr = design.FPR if metric == design.TPR else None
    if loss in (design.WEIGHTED, design.PLAIN):
        return rivals.cross_entropy(scores, labels, 1.0 if loss == design.WEIGHTED else None)
    if loss == design.STANDARDISED:
        z = (scores - scores.mean()) / scores.std()
        by_z = rollref.roll_loss(z, labels, fpr=fpr).grad  # which sums to 0, so the mean needs no term
        return (by_z - z * (by_z @ z) / z.size) / scores.std()
    widen = scheduled_widen if loss == design.SCHEDULED else 1.0
    family = rollref.KDE(widen=widen, gradient="adaptive" if loss == design.ADAPTIVE else "frozen")
    result = rollref.roll_loss(scores, labels, fpr=fpr, family=family)
    if loss == design.TOP:
        temperature = np.hypot(*(fit.bandwidth for fit in result.fits))
        return rivals.top_negatives(scores / temperature, labels, fpr or 1.0) / temperature
    return result.grad


def _measured(metric: str, scores: np.ndarray, labels: np.ndarray) -> float:
    return metrics.tpr_at(design.FPR, scores, labels) if metric == design.TPR else metrics.auc(scores, labels)
