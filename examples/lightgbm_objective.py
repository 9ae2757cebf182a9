"""The AOC loss as a LightGBM objective. `python -m examples.lightgbm_objective` compares it with log loss.

It has two traps.

Trees pile the scores into a few lumps that lie close together. A rule's bandwidth must be narrow to tell those apart,
so the gradient falls on few scores, and its size swings from tree to tree. Give the bandwidth instead.

LightGBM expects the gradient of a sum over samples, so each entry should be of order 1. ROLL is a loss for the whole
batch, whose entries are of order 1/n. Multiply them by n.
"""

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np

import rollref
from paper_checks.experiments.datasets import SOURCES, split
from paper_checks.experiments.metrics import auc

Objective = Callable[[np.ndarray, lightgbm.Dataset], tuple[np.ndarray, np.ndarray]]
GIVEN = rollref.KDE(0.5)  # scores grow to a few units, as logits would


def aoc_objective(family: rollref.KDE = GIVEN, *, per_sample: bool = True) -> Objective:
    """The loss has no second derivative, so a constant stands in. Each tree then fits the gradient itself."""

    def objective(scores: np.ndarray, data: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        if data.get_weight() is not None:
            raise ValueError("ROLL defines no sample weights; remove the data set's weights, or repeat its rows")
        grad = rollref.aoc_loss(scores, np.asarray(data.get_label()), family=family).grad
        return grad * scores.size if per_sample else grad, np.ones(scores.size)

    return objective


def held_out_auc(objective: Objective | str, dataset: str, seed: int) -> float:
    """After 100 trees with LightGBM's default settings, on 70% of the data."""
    training, test = split(dataset, [0.7], np.random.default_rng(seed))
    settings: dict[str, Any] = {"objective": objective, "verbosity": -1, "num_threads": 1, "seed": seed}
    booster = lightgbm.train(settings, lightgbm.Dataset(training.x, training.y))
    return auc(np.asarray(booster.predict(test.x, raw_score=True)), test.y)


if __name__ == "__main__":
    objectives: dict[str, Objective | str] = {
        "log loss": "binary",
        "the default KDE": aoc_objective(rollref.KDE(), per_sample=False),
        "the default KDE, times n": aoc_objective(rollref.KDE()),
        "KDE(0.5)": aoc_objective(per_sample=False),
        "KDE(0.5), times n": aoc_objective(),
    }
    for name, chosen in objectives.items():
        aucs = [
            held_out_auc(chosen, dataset, seed) for sets in SOURCES.values() for dataset in sets for seed in range(5)
        ]
        print(f"{name}: mean test AUC {np.mean(aucs):.3f}", flush=True)
