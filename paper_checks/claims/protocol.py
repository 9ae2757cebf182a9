"""Our questions for the runs under the thesis's own protocol, in `experiments.protocol_design`, and their answers."""

from functools import cache
from itertools import cycle

import numpy as np

from ..experiments import protocol_design as design
from ..experiments.datasets import SOURCES
from ..experiments.protocol_design import Arm, Comparison
from ..experiments.statistics import interval, verdicts
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, TORCH, Table, claim
from .evidence import tally


@cache
def results() -> dict[Arm, dict[str, np.ndarray]]:
    """For each arm, each field of a run as an array of sources by seeds."""
    from ..experiments.protocol_runs import Run, train  # which needs PyTorch

    jobs = [
        (arm, dataset, seed, design.EPOCHS)
        for arm in design.ARMS
        for datasets in SOURCES.values()
        for seed, dataset in zip(design.SEEDS, cycle(datasets))
    ]
    found = np.reshape(run_all(train, jobs, "protocol"), (len(design.ARMS), len(SOURCES), len(design.SEEDS), -1))
    require(np.isfinite(found), "every run has a result")
    return {
        arm: {name: runs[..., at] for at, name in enumerate(Run._fields)}
        for arm, runs in zip(design.ARMS, found, strict=True)
    }


def by_source(comparison: Comparison) -> np.ndarray:
    metric = "tpr" if comparison.first.objective == design.POINT else "auc"
    return (results()[comparison.first][metric] - results()[comparison.second][metric]).mean(axis=1)


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=TORCH)
def sec_roll_implementation__protocol() -> tuple[str, Table]:
    """Our question: under the thesis's own protocol, do the loss, the scheduler or freezing change the test metric?"""
    intervals = [interval(by_source(comparison)) for comparison in design.COMPARISONS]
    rows = [
        [str(comparison.first), str(comparison.second), str(found), verdict]
        for comparison, found, verdict in zip(design.COMPARISONS, intervals, verdicts(intervals), strict=True)
    ]
    caption = "Under the thesis's protocol, the first arm's test metric less the second's."
    return tally(rows), Table("protocol", caption, ["first", "second", "difference", "verdict"], rows)


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=TORCH)
def sec_roll_implementation__protocol_arms() -> tuple[str, Table]:
    """Our question: how well does each arm learn under that protocol?"""
    rows = [
        [str(arm), float(runs["auc"].mean()), float(runs["tpr"].mean()), int(np.median(runs["best_epoch"]))]
        for arm, runs in results().items()
    ]
    aucs = [runs["auc"].mean() for runs in results().values()]
    header = ["arm", "test AUC", f"test TPR at FPR {design.FPR}", "median best epoch"]
    return (
        f"Mean test AUC runs from {min(aucs):.3f} to {max(aucs):.3f}.",
        Table("protocol-arms", "Each arm's mean over the sources.", header, rows, digits=3),
    )
