"""The runs of `protocol_design`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

import rollref

from . import linear_fits, metrics, protocol_design as design, rivals
from .datasets import Samples, split
from .models import Adam, ReLUNetwork
from .protocol_design import Arm

_NETWORK_BANDWIDTH = 0.5  # the default of `roll_with_logits`, whose default weight is 1


class Run(NamedTuple):
    """Of the candidate that was best on the validation data."""

    validation: float
    tpr: float  # on the test data, as is the AUC
    auc: float
    step: int  # 0 for the linear model
    power: int  # of the class weight
    spread: float  # the standard deviation of the validation scores


class Choice:
    """Keeps the best candidate for each FPR. Of equals, it keeps the first."""

    def __init__(self, fprs: Sequence[float], validation: Samples, test: Samples):
        self._validation, self._test = validation, test
        self.best = {fpr: Run(-np.inf, np.nan, np.nan, 0, 0, np.nan) for fpr in fprs}

    def look(self, scorer: linear_fits.Scorer, fprs: Sequence[float], step: int = 0, power: int = 0) -> None:
        scores = scorer(self._validation.x)
        for fpr in fprs:
            if (found := metrics.tpr_at(fpr, scores, self._validation.y)) > self.best[fpr].validation:
                tested = scorer(self._test.x), self._test.y
                self.best[fpr] = Run(
                    found, metrics.tpr_at(fpr, *tested), metrics.auc(*tested), step, power, float(scores.std())
                )


def run_arm(arm: Arm, dataset: str, seed: int, learning_rate: float, steps: int, powers: Sequence[int]) -> list[Run]:
    """For each of the arm's FPRs. `powers` are those of the class weights that a tuned arm tries."""
    training, *held_out = split(dataset, design.CUTS, np.random.default_rng([seed, 0]), keep_repeats=True)
    choice = Choice(arm.fprs, *held_out)
    # Cross-entropy knows no rate, so one of its runs serves every FPR. Its weights go from 1 outwards, for ties.
    if arm.loss in (design.TUNED, design.PLAIN):
        runs = [(arm.fprs, power) for power in (sorted(powers, key=abs) if arm.loss == design.TUNED else [0])]
    else:
        runs = [((fpr,), 0) for fpr in arm.fprs]
    looks = design.LOOKS // len(runs) if arm.loss == design.TUNED else design.LOOKS

    for fprs, power in runs:
        weight = design.WEIGHT_STEP**power
        if arm.model == design.LINEAR:
            for scorer in linear_fits.candidates(arm.loss, training, fprs[0], weight):
                choice.look(scorer, fprs, power=power)
            continue
        for step, model in _training(arm, training, fprs[0], weight, seed, learning_rate, steps):
            if step % (steps // looks) == 0:
                choice.look(model.scores, fprs, step, power)
    return list(choice.best.values())


def _training(
    arm: Arm, data: Samples, fpr: float, weight: float, seed: int, learning_rate: float, steps: int
) -> Iterator[tuple[int, ReLUNetwork]]:
    """The network after each step."""
    model = ReLUNetwork(data.x.shape[1], design.WIDTHS[arm.model], np.random.default_rng([seed, 1]))
    optimiser, schedule = Adam(model.weights, learning_rate), rollref.StepSchedule(every=steps // 10)
    for step, rows in enumerate(islice(shuffled_batches(data.y.size, np.random.default_rng([seed, 2])), steps)):
        grad = gradient(arm.loss, fpr, model.scores(data.x[rows]), data.y[rows], weight, schedule(step))
        optimiser.step(model.slopes(grad))
        yield step + 1, model


def shuffled_batches(samples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Without end. Each epoch leaves out the rows that do not fill a batch."""
    while True:
        yield from rng.permutation(samples)[samples % design.BATCH_SIZE :].reshape(-1, design.BATCH_SIZE)


def gradient(
    loss: str, fpr: float, scores: np.ndarray, labels: np.ndarray, positive_weight: float, scheduled_widen: float
) -> np.ndarray:
    if loss in (design.TUNED, design.PLAIN):
        return rivals.weighted_cross_entropy(scores, labels, positive_weight)
    if loss == design.ROLL:
        return rollref.roll_with_logits(scores, labels, fpr=fpr).grad
    if loss == design.TOP:
        return rivals.top_negatives_with_logits(scores, labels, fpr, 1.0, _NETWORK_BANDWIDTH)[1]
    widen = scheduled_widen if loss in (design.SCHEDULED, design.BOTH) else 1.0
    family = rollref.KDE(widen=widen, gradient="adaptive" if loss == design.ADAPTIVE else "frozen")
    if loss in (design.STANDARDISED, design.BOTH):
        z = (scores - scores.mean()) / scores.std()
        by_z = rollref.roll_loss(z, labels, fpr=fpr, family=family).grad  # which sums to 0, so the mean needs no term
        return (by_z - z * (by_z @ z) / z.size) / scores.std()
    return rollref.roll_loss(scores, labels, fpr=fpr, family=family).grad
