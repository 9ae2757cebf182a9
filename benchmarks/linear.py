"""The time and memory of `ROLLClassifier`'s fits. `python -m benchmarks.linear` prints `predict`'s rates."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from paper_checks.experiments.datasets import LARGER, Samples, split
from paper_checks.experiments.sklearn_fits import logistic_grid
from paper_checks.experiments.statistics import interval
from paper_checks.experiments.workers import run_all

from .tables import Row, Table, parser_with_out, report
from .workflows import Rows, peak_bytes, ratio, seconds

FPR, TPR = 0.01, 0.95
ROWS, FEATURES = 200_000, 50
_SPLITS, _SIMULATIONS = 12, 50
_SHAPES = (2000, 20), (2000, 200), (600, 200), (600, 600), (600, 1200)  # of the simulated rows and features
_APART = 2.0  # the simulated classes' means


def classifier(**settings: Any) -> Any:
    """Of whichever checkout this process has."""
    return import_module("rollref.sklearn").ROLLClassifier(**settings)


def normal_rows(rows: int, features: int = FEATURES, every: int = 10, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Unit normal features. One row in `every` is positive, and lies `_APART` away along the diagonal."""
    labels = np.arange(rows) % every == 0
    return np.random.default_rng(seed).normal(size=(rows, features)) + _APART / features**0.5 * labels[:, None], labels


def term_counts(rows: int, terms: int) -> tuple[Any, np.ndarray]:
    """Thirty terms to a row, the common ones by Zipf's law. The labels follow a noisy line."""
    rng, length = np.random.default_rng(0), 30
    used = (terms ** rng.random(rows * length)).astype(int)
    table = sparse.csr_array((np.ones(used.size), (np.arange(rows).repeat(length), used)), shape=(rows, terms))
    scores = table @ rng.normal(0, 0.3, terms) + rng.logistic(size=rows)
    return table, scores > np.quantile(scores, 0.9)


def _training_half(dataset: str) -> tuple[np.ndarray, np.ndarray]:
    return split(dataset, [1 / 2], np.random.default_rng(0))[0]


PROBLEMS: dict[str, Callable[[], tuple[Any, np.ndarray]]] = {
    "500 x 10, dense": partial(normal_rows, 500, 10),
    "half of spambase": partial(_training_half, "spambase"),
    "half of magic": partial(_training_half, "magic"),
    "200,000 x 50, dense": partial(normal_rows, ROWS),
    "2,000 x 2,000, sparse": partial(term_counts, 2000, 2000),
    "50,000 x 50,000, sparse": partial(term_counts, 50_000, 50_000),
}


@cache
def _problem(name: str) -> tuple[Any, np.ndarray]:
    return PROBLEMS[name]()


def fit_seconds(problem: str) -> float:
    return seconds(partial(classifier(fpr=FPR).fit, *_problem(problem)))


def fitting() -> Rows:
    fits = [partial(classifier(fpr=FPR).fit, *normal_rows(rows)) for rows in (ROWS // 10, ROWS, 10 * ROWS)]
    fits[0]()  # which compiles
    x, y = normal_rows(ROWS)
    size, single = f"{ROWS:,} x {FEATURES}", np.float32(x)
    rows = [
        (f"Seconds for `ROLLClassifier(fpr={FPR})` at {size}", seconds(fits[1])),
        (
            "Its time / that of the study's grid of logistic regressions",
            ratio(fits[1], partial(logistic_grid, Samples(x, y)), 1),
        ),
        ("Its peak memory / its float32 input", peak_bytes(partial(fits[1].func, single, y)) / single.nbytes),
    ]
    for (small, large), most in zip(pairwise(fits), (ROWS, 10 * ROWS), strict=True):
        sizes = f"{most:,} rows / {most // 10:,}"
        rows.append((f"Its time at {sizes}", ratio(large, small, turns=3)))
        rows.append((f"Its peak memory at {sizes}", peak_bytes(large) / peak_bytes(small)))
    return rows


def rates_on_real_data(dataset: str, seed: int) -> list[float]:
    """The FPR and the TPR of `predict`, trained for each on half of the rows and counted on the other half."""
    training, test = split(dataset, [1 / 2], np.random.default_rng(seed))
    models = classifier(fpr=FPR), classifier(tpr=TPR)
    return [model.fit(*training).predict(test.x[test.y == label]).mean() for label, model in enumerate(models)]


def true_rates(shape: tuple[int, int], seed: int) -> list[float]:
    """The same on normal rows, a third of them positive, for which a line's rates have a closed form."""
    found = []
    for label, model in enumerate((classifier(fpr=FPR), classifier(tpr=TPR))):
        weights = model.fit(*normal_rows(*shape, every=3, seed=seed)).coef_[0]
        mean = label * _APART / weights.size**0.5 * weights.sum() + model.intercept_[0]
        found.append(ndtr(mean / np.linalg.norm(weights)))
    return found


def _rates(function: Callable[..., list[float]], cases: dict[str, Any], seeds: int) -> list[Row]:
    found = np.reshape(run_all(function, list(product(cases.values(), range(seeds))), "fits"), (len(cases), seeds, 2))
    means = [[interval(rates) for rates in by_seed.T] for by_seed in found]
    return [[name, *(f"{i.mean:.4f} ± {i.half:.4f}" for i in own)] for name, own in zip(cases, means, strict=True)]


if __name__ == "__main__":
    out = parser_with_out(__doc__).parse_args().out
    simulated = _rates(true_rates, {f"normal, {shape[0]:,} x {shape[1]:,}": shape for shape in _SHAPES}, _SIMULATIONS)
    real = _rates(rates_on_real_data, {name: name for name in LARGER}, _SPLITS)
    report([Table("The rate of predict", ["Data", f"FPR, asked {FPR}", f"TPR, asked {TPR}"], simulated + real)], out)
