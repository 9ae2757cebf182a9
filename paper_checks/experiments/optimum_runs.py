"""The runs of `optimum_design`."""

from typing import Any, NamedTuple

import numpy as np

import rollref

from . import metrics
from . import optimum_design as design
from .datasets import Samples
from .models import Adam, Linear, cross_entropy_gradient
from .optimum_design import Arm, Setting
from .problems import DIMENSIONS, FPR, Problem, draw
from .training import Clock, epochs

_SCHEDULE = rollref.StepSchedule()  # by steps here, which for the whole sample are epochs


class Run(NamedTuple):
    regret: float
    validation_tpr: float
    stalled: bool
    basin_regret: float  # the part of the regret that is left at the top of this run's own peak


def problem_of(kind: str, seed: int) -> Problem:
    return draw(kind, np.random.default_rng([seed, 0]))


def candidates(setting: Setting, arm: Arm, seed: int, count: int) -> list[Run]:
    """The first `count` of an arm's four runs."""
    problem, rng = problem_of(setting.kind, seed), np.random.default_rng([seed, 1])
    start = rng.normal(size=DIMENSIONS)
    start = problem.best() if arm.from_optimum else start / np.linalg.norm(start)
    data = problem.sample(setting.samples, rng), problem.sample(setting.samples, rng)
    if arm.gradient:
        choices = [(rate, 1.0) for rate in design.LEARNING_RATES]
    else:
        choices = [(design.LEARNING_RATE, weight) for weight in design.POSITIVE_WEIGHTS]
    return [_run(problem, data, start, arm, setting.batch_size, *choice, seed) for choice in choices[:count]]


def _run(
    problem: Problem,
    data: tuple[Samples, Samples],
    start: np.ndarray,
    arm: Arm,
    batch_size: int | None,
    learning_rate: float,
    positive_weight: float,
    seed: int,
) -> Run:
    (x, y), validation = data
    model, early = Linear(start), start.copy()
    optimiser = Adam(model.weights, learning_rate)

    def take_step(rows: Any, clock: Clock) -> None:
        if clock.step == design.EARLY_STEPS:
            early[:] = model.weights[0]
        scores = model.scores(x[rows])
        if arm.gradient:
            family = rollref.KDE("isj", widen=_widening(arm, clock), gradient=arm.gradient)
            grad = rollref.tpr_at_fpr_loss(scores, y[rows], FPR, family=family).grad
        else:
            grad = cross_entropy_gradient(scores, y[rows], (1.0, positive_weight))
        optimiser.step(model.slopes(grad))

    for _ in epochs(take_step, y, batch_size, np.random.default_rng([seed, 2]), arm.steps):
        pass
    best, last = problem.tpr(problem.best()), model.weights[0]
    first_regret, early_regret = best - problem.tpr(start), best - problem.tpr(early)
    return Run(
        regret=best - problem.tpr(last),
        validation_tpr=metrics.tpr_at(FPR, model.scores(validation.x), validation.y),
        stalled=not arm.from_optimum and early_regret > (1 - design.STALL) * first_regret,
        basin_regret=best - problem.tpr(problem.peak_above(last)),
    )


def _widening(arm: Arm, clock: Clock) -> float:
    if arm.widening == "scheduled":
        return _SCHEDULE(clock.step)
    return _SCHEDULE.initial if arm.widening == "always" else 1.0
