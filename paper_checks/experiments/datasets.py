"""The data sets: their sources and their splits."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import further_tasks

# The six glass sets share their samples, so they count as one source.
SOURCES = {
    "ecoli": ["ecoli-0-1_vs_5"],
    "glass": [f"glass{k}" for k in (0, 1, 2, 4, 5, 6)],
    **{name: [name] for name in ("haberman", "new-thyroid1", "vehicle2", "wisconsin", "yeast3")},
}
LARGER = (
    "magic",
    "htru2",
    "spambase",
    "satimage4",
    "letter-h",
    "page-blocks0",
    "pendigits5",
    "optdigits8",
    "white-wine",
    "abalone",
)


class Samples(NamedTuple):
    x: np.ndarray
    y: np.ndarray


@cache
def _table(dataset: str) -> tuple[np.ndarray, int]:
    """With the label last. The number says how many of the first columns are numbers, and not categories."""
    if dataset in further_tasks.TASKS:
        return further_tasks.load(dataset)
    name = f"larger/{dataset}.csv.gz" if dataset in LARGER else f"{dataset}.csv"
    table = np.loadtxt(Path(__file__).parents[1] / "data" / name, delimiter=",", skiprows=1)
    return table, table.shape[1] - 1


@cache
def _distinct_rows(dataset: str) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of features first appears, and which of those each row is."""
    _, first, which = np.unique(_table(dataset)[0][:, :-1], axis=0, return_index=True, return_inverse=True)
    return first, which.ravel()


def split(
    dataset: str, cuts: Sequence[float], rng: np.random.Generator, *, keep_repeats: bool = False
) -> list[Samples]:
    """Each class is shuffled, and cut at these shares of its length.

    Numbers are standardised on the first part, whose median fills any that is missing, and one that is constant there
    becomes 0. With `keep_repeats`, rows with the same features stay in one part, so no test row was also trained on.
    The shares are then of distinct rows.
    """
    table, numbers = _table(dataset)
    features, labels = table[:, :-1], table[:, -1]
    first, which = _distinct_rows(dataset) if keep_repeats else 2 * (np.arange(len(table)),)
    part = np.zeros(first.size, int)
    for members in np.flatnonzero(labels[first] == 0), np.flatnonzero(labels[first] == 1):
        shuffled = rng.permutation(members)
        for cut in cuts:
            part[shuffled[round(cut * members.size) :]] += 1
    part = part[which]
    if np.isnan(features).any():
        features = np.where(np.isnan(features), np.nanmedian(features[part == 0], axis=0), features)
    training = features[part == 0, :numbers]
    spread = np.where(np.ptp(training, axis=0) > 0, training.std(axis=0), np.inf)
    features = np.c_[(features[:, :numbers] - training.mean(axis=0)) / spread, features[:, numbers:]]
    return [Samples(features[part == k], labels[part == k]) for k in range(len(cuts) + 1)]
