"""ROLL's AOC beside the pairwise sigmoid loss that it nearly is: `python -m benchmarks.pairwise`."""

from functools import partial
from statistics import median
from timeit import timeit

import numpy as np
from scipy.special import expit

import rollref
from rollref._batch import Floats

from .contenders import batch
from .tables import Row, Table, parser_with_out, report

SIZES = 256, 512, 1024, 2048, 4096, 16384
_TURNS, _CALLS = 9, 3


def pairwise_sigmoid(scores: Floats, labels: Floats, temperature: float = 0.25) -> tuple[float, Floats]:
    """The loss and its gradient, from the matrix of all pairs."""
    positive, grad = labels == 1, np.empty(scores.size)
    terms = np.subtract.outer(scores[~positive] / temperature, scores[positive] / temperature)
    loss = expit(terms, out=terms).mean()
    terms -= terms * terms
    grad[~positive], grad[positive] = terms.sum(axis=1), -terms.sum(axis=0)
    return loss, grad / terms.size / temperature


if __name__ == "__main__":
    out, rows = parser_with_out(__doc__).parse_args().out, list[Row]()
    for loss in rollref.aoc_loss, rollref.exact_aoc_loss:
        ratios = []
        for n in SIZES:
            turns = (
                [timeit(partial(f, *batch("", n, seed)), number=_CALLS) for f in (pairwise_sigmoid, loss)]
                for seed in range(_TURNS)
            )
            ratios.append(median(theirs / ours for theirs, ours in turns))
        rows.append([f"`{loss.__name__}`", *ratios])
    header = ["The pairwise loss's time over that of", *(f"n = {n:,}" for n in SIZES)]
    report([Table("The pairwise loss", header, rows)], out)
