"""One run of the study in `study_design`."""

from typing import Any, NamedTuple

import numpy as np

from rollref._by_name import loss_by_name

from . import metrics
from . import study_design as design
from .datasets import flipped, split
from .models import Adam, TanhNetwork, balanced, cross_entropy_gradient
from .study_design import Arm
from .training import Clock, epochs

TRAINING_SHARE = 0.7
_OBJECTIVES = {design.AOC: ("aoc", None), design.EXACT: ("exact_aoc", None), design.POINT: ("tpr_at_fpr", design.FPR)}


class Trial(NamedTuple):
    auc: float
    tpr: float
    wrong_mass: float  # the share of the gradient's absolute mass that has the wrong sign, averaged over batches
    wrong_entries: float
    refused: int  # batches


def train(arm: Arm, dataset: str, seed: int, steps: int) -> Trial:
    rng = np.random.default_rng(seed)
    training, test = split(dataset, [TRAINING_SHARE], rng)
    model = TanhNetwork(training.x.shape[1], rng)
    optimiser = Adam(model.weights, design.LEARNING_RATE)
    noisy = flipped(training.y, design.NOISE, rng)  # drawn for every arm, so that all get the same batches
    y = noisy if arm.noisy else training.y
    class_weights, wrong_signs = balanced(float(y.mean())), []

    def take_step(rows: Any, _: Clock) -> None:
        try:
            grad = _gradient(arm, model.scores(training.x[rows]), y[rows], class_weights)
        except ValueError:  # the family refuses this batch
            return
        optimiser.step(model.slopes(grad))
        backwards, mass = grad * (1 - 2 * y[rows]) < 0, np.abs(grad)
        wrong_signs.append((mass @ backwards / (mass.sum() or 1), backwards.mean()))

    for _ in epochs(take_step, y, design.BATCH_SIZE, rng, steps):
        pass
    scores = model.scores(test.x)
    if not (wrong_signs and np.isfinite(scores).all()):
        raise ArithmeticError(f"{arm} did not train on {dataset} with seed {seed}")
    wrong_mass, wrong_entries = np.mean(wrong_signs, axis=0).tolist()
    auc, tpr = metrics.auc(scores, test.y), metrics.tpr_at(design.FPR, scores, test.y)
    return Trial(auc, tpr, wrong_mass, wrong_entries, refused=steps - len(wrong_signs))


def _gradient(arm: Arm, scores: np.ndarray, labels: np.ndarray, class_weights: tuple[float, float]) -> np.ndarray:
    if arm.objective == design.CROSS_ENTROPY:
        return cross_entropy_gradient(scores, labels, class_weights)
    return loss_by_name(scores, labels, *_OBJECTIVES[arm.objective], design.FAMILIES[arm.family]).grad
