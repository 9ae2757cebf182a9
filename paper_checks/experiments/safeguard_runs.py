"""Runs that watch the scheduler and the bandwidth's safeguards at work, on a small network."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import rollref

from . import metrics
from .datasets import split
from .models import Adam, TanhNetwork
from .rivals import cross_entropy
from .training import epochs

LEARNING_RATE, TRAINING_SHARE = 3e-3, 0.7
OBJECTIVES: dict[str, Any] = {
    "AOC": rollref.aoc_loss,
    "TPR at FPR 0.05": partial(rollref.tpr_at_fpr_loss, fpr=0.05),
    "FPR at TPR 0.95": partial(rollref.fpr_at_tpr_loss, tpr=0.95),
}
_SCHEDULE = rollref.StepSchedule()


class Run(NamedTuple):
    first_auc: float  # on the training split, before any step
    early_auc: float  # the same after a sixth of the epochs
    test_auc: float
    fits: Counter[str]  # "all", "fallback", "constant" and "capped"
    negatives: np.ndarray  # the final scores of the held-out negatives


def train(dataset: str, objective: str, scheduled: bool, seed: int, batch_size: int, last_epoch: int) -> Run:
    """A seed fixes the split, the weights and the batches, whatever the objective."""
    rng = np.random.default_rng(seed)
    (x, y), test = split(dataset, [TRAINING_SHARE], rng)
    model = TanhNetwork(x.shape[1], rng)
    optimiser, fits = Adam(model.weights, LEARNING_RATE), Counter[str]()

    def take_step(rows: Any, epoch: int) -> None:
        scores = model.scores(x[rows])
        if objective == "cross-entropy":
            grad = cross_entropy(scores, y[rows])
        else:
            family = rollref.KDE("isj", widen=_SCHEDULE(epoch) if scheduled else 1.0)
            result = OBJECTIVES[objective](scores, y[rows], family=family)
            grad = result.grad
            for own in result.fits:
                fits.update(all=1, fallback=own.fallback, constant=own.rule == "constant", capped=own.capped)
        optimiser.step(model.slopes(grad))

    training_aucs = []
    for done in epochs(take_step, y, batch_size, rng):
        if done in (0, last_epoch // 6):
            training_aucs.append(metrics.auc(model.scores(x), y))
        if done == last_epoch:
            break
    scores = model.scores(test.x)
    return Run(training_aucs[0], training_aucs[1], metrics.auc(scores, test.y), fits, scores[test.y == 0])
