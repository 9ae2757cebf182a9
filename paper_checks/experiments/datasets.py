"""The bundled data sets: their sources, their splits, and label noise."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

# The six glass sets share their samples, so they count as one source.
SOURCES = {
    "ecoli": ["ecoli-0-1_vs_5"],
    "glass": [f"glass{k}" for k in (0, 1, 2, 4, 5, 6)],
    **{name: [name] for name in ("haberman", "new-thyroid1", "vehicle2", "wisconsin", "yeast3")},
}


class Samples(NamedTuple):
    x: np.ndarray
    y: np.ndarray


@cache
def _table(dataset: str) -> np.ndarray:
    return np.loadtxt(Path(__file__).parents[1] / "data" / f"{dataset}.csv", delimiter=",", skiprows=1)


def split(dataset: str, cuts: Sequence[float], rng: np.random.Generator) -> list[Samples]:
    """Each class is shuffled, and cut at these shares of its length.

    Features are standardised on the first part, and one that is constant there becomes 0.
    """
    table = _table(dataset)
    features, labels, part = table[:, :-1], table[:, -1], np.zeros(len(table), int)
    for members in np.flatnonzero(labels == 0), np.flatnonzero(labels == 1):
        shuffled = rng.permutation(members)
        for cut in cuts:
            part[shuffled[round(cut * members.size) :]] += 1
    training = features[part == 0]
    spread = np.where(np.ptp(training, axis=0) > 0, training.std(axis=0), np.inf)
    features = (features - training.mean(axis=0)) / spread
    return [Samples(features[part == k], labels[part == k]) for k in range(len(cuts) + 1)]


def flipped(labels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """The labels, with this share of each class's made wrong."""
    result = labels.copy()
    for members in np.flatnonzero(labels == 0), np.flatnonzero(labels == 1):
        chosen = rng.permutation(members)[: round(share * members.size)]
        result[chosen] = 1 - labels[chosen]
    return result
