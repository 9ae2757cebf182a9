"""The runs of `optimum_design`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import rollref

from . import metrics, optimum_design as design, rivals
from .correction import correction
from .datasets import Samples
from .models import Adam, Linear
from .optimum_design import Arm, Setting
from .problems import DIMENSIONS, Problem, draw
from .sklearn_fits import logistic_regression

Bandwidths = tuple[float, float]
_NO_PENALTY = 1e12  # a C at which the penalty is far below the solver's tolerance
# The design's grid, and three lower weights, since on the trap the best of that grid is its lowest.
_CONVERGED_POWERS = range(-6, 1)


class Run(NamedTuple):
    power: int | None  # of the grid's step; None for the run that starts from the class means
    regret: float
    validation: float
    wrong_mass: float  # the share of the gradient's absolute mass that has the wrong sign, averaged over steps


def candidates(setting: Setting, arm: Arm, seed: int, powers: Sequence[int | None], steps: int) -> list[Run]:
    """A run from the random start for each power, and for None one from the class means."""
    problem, data, held_out, rng = _drawn(setting, seed)
    random, means = rng.normal(size=DIMENSIONS), data.x[data.y == 1].mean(axis=0) - data.x[data.y == 0].mean(axis=0)

    runs, best = [], problem.best(setting.fpr)
    for power in powers:
        start = means if power is None else random
        model = Linear(start / np.linalg.norm(start))
        wrong_mass = _train(model, data, setting.fpr, arm, power or 0, steps)
        validation = metrics.reached(model.scores(held_out.x), held_out.y, setting.fpr)
        runs.append(Run(power, best - problem.metric(model.weights[0], setting.fpr), validation, wrong_mass))
    return runs


def converged_rival(setting: Setting, seed: int) -> list[Run]:
    """Cross-entropy at each of some class weights, solved by Newton's method. It was added after the design."""
    problem, data, held_out, _ = _drawn(setting, seed)
    runs, best = [], problem.best(setting.fpr)
    for power in _CONVERGED_POWERS:
        balancing = (1 - data.y.mean()) / data.y.mean()
        weights = logistic_regression(data, balancing * design.WEIGHT_STEP**power, C=_NO_PENALTY).coef_[0]
        validation = metrics.reached(held_out.x @ weights, held_out.y, setting.fpr)
        runs.append(Run(power, best - problem.metric(weights, setting.fpr), validation, 0.0))
    return runs


def _drawn(setting: Setting, seed: int) -> tuple[Problem, Samples, Samples, np.random.Generator]:
    """A seed's problem, its training and validation data, and the generator that goes on to draw its start."""
    problem, rng = draw(setting.kind, np.random.default_rng([seed, 0])), np.random.default_rng([seed, 1])
    return problem, problem.sample(design.SAMPLES, rng), problem.sample(design.SAMPLES, rng), rng


def kept(runs: Sequence[Run]) -> Run:
    """The best on the validation data. Of equals, the nearest to the untuned one."""
    return max(runs, key=lambda run: (run.validation, -abs(0.5 if run.power is None else run.power)))


def _train(model: Linear, data: Samples, fpr: float, arm: Arm, power: int, steps: int) -> float:
    """Returns the mean share of the gradient's mass that had the wrong sign."""
    tunes_weight = arm.loss == design.ENTROPY
    optimiser = Adam(model.weights, design.LEARNING_RATE * (1 if tunes_weight else design.RATE_STEP**power))
    positive_weight = design.WEIGHT_STEP**power if tunes_weight else 1.0
    starting, wrong_masses = by_isj(model.scores(data.x), data.y), []
    for step in range(steps):
        grad = gradient(model.scores(data.x), data.y, fpr, arm, widening(arm, step), starting, positive_weight)
        optimiser.step(model.slopes(grad))
        mass = np.abs(grad)
        wrong_masses.append(mass @ _has_wrong_sign(grad, data.y) / (mass.sum() or 1))
    return float(np.mean(wrong_masses))


def widening(arm: Arm, step: int) -> float:
    """From 32 this is the thesis's schedule, by steps, which for the whole sample are epochs."""
    narrowings = min(2 * design.NARROWINGS * step // design.STEPS, design.NARROWINGS)
    return arm.widen ** (1 - narrowings / design.NARROWINGS)


def by_isj(scores: np.ndarray, labels: np.ndarray) -> Bandwidths:
    negative, positive = rollref.tpr_at_fpr_loss(scores, labels, 0.5, family=rollref.KDE("isj")).fits
    return negative.bandwidth, positive.bandwidth


def gradient(
    scores: np.ndarray,
    labels: np.ndarray,
    fpr: float,
    arm: Arm,
    widen: float,
    starting: Bandwidths,
    positive_weight: float = 1.0,
) -> np.ndarray:
    if arm.loss == design.ROLL:
        return _rolls_gradient(scores, labels, fpr, arm, widen, starting)
    temperature = widen * np.hypot(*(by_isj(scores, labels) if arm.following else starting))
    if arm.loss == design.TOP:
        return rivals.top_negatives(scores / temperature, labels, fpr)[1] / temperature
    return rivals.cross_entropy(scores / temperature, labels, positive_weight) / temperature


def _rolls_gradient(
    scores: np.ndarray, labels: np.ndarray, fpr: float, arm: Arm, widen: float, starting: Bandwidths
) -> np.ndarray:
    kind = "adaptive" if arm.gradient in (design.ADAPTIVE, design.ZEROED) else "frozen"
    family = rollref.KDE("isj" if arm.following else starting, widen=widen, gradient=kind)
    result = rollref.tpr_at_fpr_loss(scores, labels, fpr, family=family)
    if arm.gradient == design.RATIO:
        return result.grad + correction(result).ratio
    if arm.gradient == design.WIDTH:
        return result.grad + correction(result).width
    if arm.gradient == design.ZEROED:
        return np.where(_has_wrong_sign(result.grad, labels), 0, result.grad)
    return result.grad


def _has_wrong_sign(grad: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Descent would raise such a negative, or lower such a positive."""
    return grad * (1 - 2 * labels) < 0
