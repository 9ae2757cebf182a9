"""The runs of `optimum_design`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import rollref
from rollref._by_name import loss_by_name

from . import metrics
from . import optimum_design as design
from .datasets import Samples
from .models import Adam, Linear
from .optimum_design import Arm, Setting
from .problems import DIMENSIONS, draw
from .rivals import RIVALS
from .training import Clock, epochs

_SCHEDULE = rollref.StepSchedule()  # by steps here, which for the whole sample are epochs


class Run(NamedTuple):
    start: str
    regret: float
    validation: float
    wrong_mass: float  # the share of the gradient's absolute mass that has the wrong sign, averaged over steps
    wrong_entries: float


def candidates(setting: Setting, arm: Arm, seed: int, steps: int) -> list[Run]:
    """An arm's eight runs."""
    problem, rng = draw(setting.kind, np.random.default_rng([seed, 0])), np.random.default_rng([seed, 1])
    data, (validation_x, validation_y) = problem.sample(setting.samples, rng), problem.sample(setting.samples, rng)
    starts = rng.normal(size=DIMENSIONS), data.x[data.y == 1].mean(axis=0) - data.x[data.y == 0].mean(axis=0)
    choices = [(rate, 1.0) for rate in design.LEARNING_RATES]
    if arm in (design.CROSS_ENTROPY, design.WEIGHTED_SIGMOID):
        choices = [(design.LEARNING_RATES[0], weight) for weight in design.POSITIVE_WEIGHTS]

    runs, best = [], problem.best(setting.fpr)
    for name, start in zip(design.STARTS, starts, strict=True):
        for choice in choices:
            model = Linear(start / np.linalg.norm(start))
            wrong_signs = _train(model, data, setting, arm, *choice, steps, np.random.default_rng([seed, 2]))
            scored = model.scores(validation_x), validation_y
            validation = metrics.tpr_at(setting.fpr, *scored) if setting.fpr else metrics.auc(*scored)
            runs.append(Run(name, best - problem.metric(model.weights[0], setting.fpr), validation, *wrong_signs))
    return runs


def _train(
    model: Linear,
    data: Samples,
    setting: Setting,
    arm: Arm,
    learning_rate: float,
    positive_weight: float,
    steps: int,
    rng: np.random.Generator,
) -> list[float]:
    """Returns the shares of the gradient's mass and of its entries that had the wrong sign."""
    optimiser, wrong_signs = Adam(model.weights, learning_rate), []

    def take_step(rows: Any, clock: Clock) -> None:
        scores, labels = model.scores(data.x[rows]), data.y[rows]
        if arm.family:
            grad = _roll_gradient(scores, labels, setting.fpr, arm, clock)
        else:
            rival = RIVALS[arm.name.partition(",")[0]]
            grad = rival.gradient(scores, labels, setting.fpr or design.TOP_SHARE, positive_weight)
        optimiser.step(model.slopes(grad))
        backwards, mass = grad * (1 - 2 * labels) < 0, np.abs(grad)
        wrong_signs.append((mass @ backwards / (mass.sum() or 1), backwards.mean()))

    for _ in epochs(take_step, data.y, setting.batch_size, rng, steps):
        pass
    return np.mean(wrong_signs, axis=0).tolist()


def _roll_gradient(scores: np.ndarray, labels: np.ndarray, fpr: float | None, arm: Arm, clock: Clock) -> np.ndarray:
    family = replace(arm.family, widen=_SCHEDULE(clock.step)) if arm.scheduled else arm.family
    objective = "tpr_at_fpr" if fpr else "exact_aoc" if arm.exact else "aoc"
    return loss_by_name(scores, labels, objective, fpr, family, rescue=arm.rescue).grad
