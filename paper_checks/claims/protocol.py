"""Our questions for the experiment on real data, in `experiments.protocol_design`, and their answers."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ..experiments import protocol_design as design
from ..experiments.datasets import LARGER
from ..experiments.protocol_design import Arm, Comparison
from ..experiments.protocol_runs import Run, train
from ..experiments.statistics import Interval, interval, verdicts
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, Picture, Table, claim
from ..reporting.real_data_figure import real_data_figure
from .evidence import tally


@cache
def results() -> dict[tuple[Arm, str, str], Run]:
    """For each arm, metric and data set, each field of a run as an array over the seeds."""
    cells = list(product(design.ARMS, design.METRICS, LARGER))
    jobs = [
        (arm, metric, dataset, seed, design.LEARNING_RATE[arm.loss][design.METRICS.index(metric)], design.STEPS)
        for (arm, metric, dataset), seed in product(cells, design.SEEDS)
    ]
    found = np.reshape(run_all(train, jobs, "real data"), (len(cells), len(design.SEEDS), -1))
    require(np.isfinite(found), "every run has a result")
    return {cell: Run(*runs.T) for cell, runs in zip(cells, found, strict=True)}


def judged(comparison: Comparison) -> dict[tuple[str, str], tuple[Interval, str]]:
    """For each metric and data set, the difference and its verdict."""
    cells = list(product(design.METRICS, LARGER))
    tests = [[results()[arm, *cell].test for arm in comparison] for cell in cells]
    intervals = [interval(np.subtract(first, second)) for first, second in tests]
    useful = [design.USEFUL[metric] for metric, _ in cells]
    return dict(zip(cells, zip(intervals, verdicts(intervals, useful), strict=True), strict=True))


def figure() -> Any:
    against = {loss: judged(Comparison(Arm(loss), Arm(design.WEIGHTED))) for loss in design.SETTINGS}
    return real_data_figure(against)


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_implementation__protocol() -> tuple[str, Table]:
    """Our planned questions: on real data, does ROLL beat its rivals, and do its settings change the test metric?"""
    rows = [
        [f"{comparison.first} - {comparison.second}", metric.split()[0], dataset, str(found), verdict]
        for comparison in design.COMPARISONS
        for (metric, dataset), (found, verdict) in judged(comparison).items()
    ]
    caption = f"The first arm's test metric less the second's. The TPR is at an FPR of {design.FPR}."
    header, picture = (
        ["arms", "metric", "data", "difference", "verdict"],
        Picture(["real_data.pdf", "real_data.png"], figure, 200),
    )
    return tally(rows), Table("protocol", caption, header, rows, picture=picture)


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_implementation__protocol_arms() -> tuple[str, Table]:
    """Our exploratory question: how well does each arm learn on each data set?"""
    rows = []
    for metric, arm in product(design.METRICS, design.ARMS):
        runs = [results()[arm, metric, dataset] for dataset in LARGER]
        means = [f"{np.mean(run.test):.3f}" for run in runs]
        step, spread = np.median([(run.step, run.spread) for run in runs], axis=(0, 2))
        rows.append([metric.split()[0], str(arm), *means, int(step), f"{spread:.3g}"])
    caption = (
        "Mean test metric. The last two columns are medians: the step that was kept, and the scores' spread there."
    )
    return (
        f"Each of {len(design.ARMS)} arms ran on {len(design.SEEDS)} seeds.",
        Table("protocol-arms", caption, ["metric", "arm", *LARGER, "step", "spread"], rows),
    )
