"""The AOC loss as a LightGBM objective. `python -m examples.lightgbm_objective` compares it with log loss.

The bandwidth is given, because trees pile the scores into lumps, and need a width that does not shrink with them.
"""

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np

import rollref
from paper_checks.experiments.datasets import SOURCES, split
from paper_checks.experiments.metrics import auc

Objective = Callable[[np.ndarray, lightgbm.Dataset], tuple[np.ndarray, np.ndarray]]
FAMILY = rollref.KDE(0.5)  # scores grow to a few units, as logits would


def aoc_objective(scores: np.ndarray, data: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The gradient times n, since LightGBM expects that of a sum over samples. A constant stands in for the Hessian."""
    if data.get_weight() is not None:
        raise ValueError("ROLL defines no sample weights; remove the data set's weights, or repeat its rows")
    grad = rollref.aoc_loss(scores, np.asarray(data.get_label()), family=FAMILY).grad
    return grad * scores.size, np.ones(scores.size)


def held_out_auc(objective: Objective | str, dataset: str, seed: int) -> float:
    """After 100 trees with LightGBM's default settings, on 70% of the data."""
    training, test = split(dataset, [0.7], np.random.default_rng(seed))
    settings: dict[str, Any] = {"objective": objective, "verbosity": -1, "num_threads": 1, "seed": seed}
    booster = lightgbm.train(settings, lightgbm.Dataset(training.x, training.y))
    return auc(np.asarray(booster.predict(test.x, raw_score=True)), test.y)


if __name__ == "__main__":
    objectives: dict[str, Objective | str] = {"log loss": "binary", "AOC": aoc_objective}
    for name, chosen in objectives.items():
        aucs = [
            held_out_auc(chosen, dataset, seed) for sets in SOURCES.values() for dataset in sets for seed in range(5)
        ]
        print(f"{name}: mean test AUC {np.mean(aucs):.3f}", flush=True)
