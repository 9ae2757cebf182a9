"""The runs of `protocol_design`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

import rollref

from . import metrics, protocol_design as design, rivals, sklearn_fits
from .datasets import LARGER, Samples, split
from .models import Adam, ReLUNetwork
from .protocol_design import Arm, Target


class Run(NamedTuple):
    """Of the candidate that was best on the validation data."""

    validation: float
    test: float  # the target's metric, as `validation` is
    auc: float  # on the test data
    step: int  # 0 for a model that takes none
    power: int  # of the class weight
    spread: float  # the standard deviation of the validation scores


class Choice:
    """Keeps the best candidate for each target. Of equals, it keeps the first."""

    def __init__(self, targets: Sequence[Target], validation: Samples, test: Samples):
        self._validation, self._test = validation, test
        self._best = {target: (Run(-np.inf, np.nan, np.nan, 0, 0, np.nan), np.empty(0)) for target in targets}

    def look(self, scorer: sklearn_fits.Scorer, targets: Sequence[Target], step: int = 0, power: int = 0) -> None:
        scores = scorer(self._validation.x)
        for target in targets:
            if (found := metrics.reached(scores, self._validation.y, *target)) > self._best[target][0].validation:
                self._best[target] = Run(found, np.nan, np.nan, step, power, float(scores.std())), scorer(self._test.x)

    def tested(self) -> list[Run]:
        labels = self._test.y
        return [
            run._replace(test=metrics.reached(scores, labels, *target), auc=metrics.auc(scores, labels))
            for target, (run, scores) in self._best.items()
        ]


def run_arm(arm: Arm, dataset: str, seed: int, learning_rate: float, steps: int, powers: Sequence[int]) -> list[Run]:
    """For each of the arm's targets. `powers` are those of the class weights that a tuned arm tries."""
    training, *held_out = split(dataset, design.CUTS, np.random.default_rng([seed, 0]), keep_repeats=dataset in LARGER)
    choice = Choice(arm.targets, *held_out)
    # Cross-entropy knows no rate, so one of its runs serves every target. Its weights go from 1 outwards, for ties.
    if arm.loss in (design.TUNED, design.PLAIN, design.AVERAGED):
        runs = [(arm.targets, power) for power in (sorted(powers, key=abs) if arm.loss == design.TUNED else [0])]
    else:
        runs = [((target,), 0) for target in arm.targets]
    looks = design.LOOKS // len(runs) if arm.loss == design.TUNED else design.LOOKS

    for targets, power in runs:
        weight = design.WEIGHT_STEP**power
        if arm.model not in design.WIDTHS:
            for scorer in sklearn_fits.candidates(arm, training, targets[0], weight):
                choice.look(scorer, targets, power=power)
            continue
        for step, model in _training(arm, training, targets[0], weight, seed, learning_rate, steps):
            if step % (steps // looks) == 0:
                choice.look(model.scores, targets, step, power)
    return choice.tested()


def _training(
    arm: Arm, data: Samples, target: Target, weight: float, seed: int, learning_rate: float, steps: int
) -> Iterator[tuple[int, ReLUNetwork]]:
    """The network after each step."""
    model = ReLUNetwork(data.x.shape[1], design.WIDTHS[arm.model], np.random.default_rng([seed, 1]))
    optimiser, schedule = Adam(model.weights, learning_rate), rollref.StepSchedule(every=steps // 10)
    rng, stratified = np.random.default_rng([seed, 2]), arm.loss in design.WITHOUT_CROSS_ENTROPY
    batches = stratified_batches(data.y, rng) if stratified else shuffled_batches(data.y.size, rng)
    for step, rows in enumerate(islice(batches, steps)):
        grad = gradient(arm.loss, target, model.scores(data.x[rows]), data.y[rows], weight, schedule(step))
        optimiser.step(model.slopes(grad))
        yield step + 1, model


def shuffled_batches(samples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Without end. Each epoch leaves out the rows that do not fill a batch."""
    while True:
        yield from rng.permutation(samples)[samples % design.BATCH_SIZE :].reshape(-1, design.BATCH_SIZE)


def stratified_batches(labels: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from rollref.stratified_batches(labels, design.BATCH_SIZE, rng=rng)


def gradient(
    loss: str, target: Target, scores: np.ndarray, labels: np.ndarray, positive_weight: float, scheduled_widen: float
) -> np.ndarray:
    if loss == design.TUNED:
        return rivals.weighted_cross_entropy(scores, labels, positive_weight)
    if loss == design.ROLL:
        return rollref.roll_with_logits(scores, labels, **target._asdict()).grad
    if loss == design.ALONE:
        return rollref.roll_loss(scores, labels, **target._asdict()).grad

    widen = scheduled_widen if loss in (design.SCHEDULED, design.BOTH) else 1.0
    family = rollref.KDE("isj", widen, gradient="adaptive" if loss == design.ADAPTIVE else "frozen")

    def of_the_thesis(given: np.ndarray) -> np.ndarray:
        if target.fpr is None:
            return rollref.aoc_loss(given, labels, family=family).grad
        return rollref.tpr_at_fpr_loss(given, labels, target.fpr, family=family).grad

    if loss in (design.STANDARDISED, design.BOTH):
        spread = scores.std() or 1.0  # as in the thesis's own normalising, if every unit has died
        z = (scores - scores.mean()) / spread
        by_z = of_the_thesis(z)  # which sums to 0, so the mean needs no term
        return (by_z - z * (by_z @ z) / z.size) / spread
    return of_the_thesis(scores)
