"""The runs of `optimum_design`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import rollref

from . import metrics, optimum_design as design
from .datasets import Samples
from .models import Adam, Linear
from .optimum_design import Arm, Setting
from .problems import DIMENSIONS, draw
from .rivals import RIVALS

_SCHEDULE = rollref.StepSchedule()  # by steps here, which for the whole sample are epochs
_MANUALS_SCHEDULE = rollref.StepSchedule(initial=8, every=design.STEPS // 5)  # halved after each fifth of training
_UNIT_TEMPERATURE = 0.5**0.5  # two such bandwidths add up to a temperature of 1 (S9)


class Run(NamedTuple):
    power: int | None  # of the grid's step; None for the run that starts from the class means
    regret: float
    validation: float
    wrong_mass: float  # the share of the gradient's absolute mass that has the wrong sign, averaged over steps
    wrong_entries: float


def candidates(setting: Setting, arm: Arm, seed: int, powers: Sequence[int], steps: int) -> list[Run]:
    """A run from the random start for each power, and then one from the class means."""
    problem, rng = draw(setting.kind, np.random.default_rng([seed, 0])), np.random.default_rng([seed, 1])
    data, held_out = problem.sample(design.SAMPLES, rng), problem.sample(design.SAMPLES, rng)
    random, means = rng.normal(size=DIMENSIONS), data.x[data.y == 1].mean(axis=0) - data.x[data.y == 0].mean(axis=0)

    runs, best = [], problem.best(setting.fpr)
    for power in *powers, None:
        start = means if power is None else random
        model = Linear(start / np.linalg.norm(start))
        wrong_signs = _train(model, data, setting.fpr, arm, power or 0, steps)
        scored = model.scores(held_out.x), held_out.y
        validation = metrics.tpr_at(setting.fpr, *scored) if setting.fpr else metrics.auc(*scored)
        runs.append(Run(power, best - problem.metric(model.weights[0], setting.fpr), validation, *wrong_signs))
    return runs


def kept(runs: Sequence[Run]) -> Run:
    """The best on the validation data. Of equals, the nearest to the untuned one."""
    return max(runs, key=lambda run: (run.validation, -abs(0.5 if run.power is None else run.power)))


def _train(model: Linear, data: Samples, fpr: float | None, arm: Arm, power: int, steps: int) -> list[float]:
    """Returns the shares of the gradient's mass and of its entries that had the wrong sign."""
    learning_rate = design.LEARNING_RATE * (1 if arm.tunes_weight else design.RATE_STEP**power)
    positive_weight = design.WEIGHT_STEP**power if arm.tunes_weight else 1.0
    optimiser, wrong_signs, right_sign = Adam(model.weights, learning_rate), [], 1 - 2 * data.y
    for step in range(steps):
        grad = _gradient(model.scores(data.x), data.y, fpr, arm, step, positive_weight)
        optimiser.step(model.slopes(grad))
        backwards, mass = grad * right_sign < 0, np.abs(grad)
        wrong_signs.append((mass @ backwards / (mass.sum() or 1), backwards.mean()))
    return np.mean(wrong_signs, axis=0).tolist()


def _gradient(
    scores: np.ndarray, labels: np.ndarray, fpr: float | None, arm: Arm, step: int, positive_weight: float
) -> np.ndarray:
    widen = _SCHEDULE(step) if arm.scheduled else 1.0
    if arm.loss == design.MODULE:
        return rollref.roll_loss(scores, labels, fpr=fpr, family=rollref.KDE(widen=_MANUALS_SCHEDULE(step))).grad
    if arm.loss == design.ROLL:
        family = rollref.KDE("isj" if arm.following else _UNIT_TEMPERATURE, widen=widen, gradient=arm.gradient)
        if fpr:
            return rollref.tpr_at_fpr_loss(scores, labels, fpr, family=family).grad
        return rollref.aoc_loss(scores, labels, family=family).grad
    temperature = widen * (1.06 * scores.std() * scores.size**-0.2 if arm.following else 1.0)
    return RIVALS[arm.loss].gradient(scores / temperature, labels, fpr or 1.0, positive_weight) / temperature
