"""`ROLLClassifier` against tuned logistic regression: `python -m benchmarks.linear` prints their test rates."""

from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from paper_checks.experiments.datasets import LARGER, split
from paper_checks.experiments.statistics import interval
from paper_checks.experiments.workers import run_all
from rollref.sklearn import ROLLClassifier, tpr_at_fpr_scorer

from .workflows import Rows, peak_bytes, ratio, seconds

FPR, SEEDS = 0.01, range(500, 512)
ROWS, FEATURES = 200_000, 50


def rival() -> GridSearchCV:
    """Its class weight and its penalty are chosen from 18 settings, by five folds, on the TPR at the same FPR."""
    grid = {"C": [0.01, 1, 100], "class_weight": [{0: 1, 1: 4.0**power} for power in range(-3, 3)]}
    return GridSearchCV(LogisticRegression(max_iter=5000), grid, scoring=tpr_at_fpr_scorer(FPR))


def fitting() -> Rows:
    """On unit normal features, with a tenth of the rows positive and 2 away along the diagonal."""

    def data(rows: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.arange(rows) % 10 == 0
        return np.random.default_rng(0).normal(size=(rows, FEATURES)) + 2 / FEATURES**0.5 * labels[:, None], labels

    fits = [partial(ROLLClassifier(FPR).fit, *data(rows)) for rows in (ROWS // 10, ROWS, 10 * ROWS)]
    fits[0]()  # which compiles
    size = f"{ROWS:,} x {FEATURES}"
    rows = [
        (f"Seconds for `ROLLClassifier(fpr={FPR})` at {size}", seconds(fits[1])),
        ("Its time / the rival's grid search", ratio(fits[1], partial(rival().fit, *data(ROWS)), turns=3)),
    ]
    for (small, large), most in zip(pairwise(fits), (ROWS, 10 * ROWS), strict=True):
        sizes = f"{most:,} rows / {most // 10:,}"
        rows.append((f"Its time at {sizes}", ratio(large, small, turns=3)))
        rows.append((f"Its peak memory at {sizes}", peak_bytes(large) / peak_bytes(small)))
    return rows


def held_out_rates(dataset: str, seed: int) -> tuple[float, float, float]:
    """Trained on half of the rows: ROLL's TPR on the other half, the rival's, and the FPR of ROLL's `predict`."""
    training, test = split(dataset, [1 / 2], np.random.default_rng(seed), keep_repeats=True)
    models: list[Any] = [ROLLClassifier(FPR).fit(*training), rival().fit(*training)]
    ours, theirs = (tpr_at_fpr_scorer(FPR)(model, *test) for model in models)
    return ours, theirs, models[0].predict(test.x[test.y == 0]).mean()


if __name__ == "__main__":
    found = np.reshape(run_all(held_out_rates, list(product(LARGER, SEEDS)), "fits"), (len(LARGER), len(SEEDS), -1))
    print("| Data | TPR of ROLL | Less the rival's | FPR of `predict` |\n|---|--:|--:|--:|")
    for name, (ours, theirs, fpr) in zip([*LARGER, "mean"], [*found.swapaxes(1, 2), found.mean(0).T], strict=True):
        lead = interval(ours - theirs)
        print(f"| {name} | {ours.mean():.3f} | {lead.mean:+.3f} ± {lead.half:.3f} | {fpr.mean():.4f} |")
