"""Our questions for the experiment on real data, in `experiments.protocol_design`, and their answers."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ..experiments import protocol_design as design
from ..experiments.datasets import LARGER
from ..experiments.further_tasks import TASKS
from ..experiments.protocol_csv import as_csv
from ..experiments.protocol_results import Results
from ..experiments.protocol_runs import run_arm
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, RDATASETS, Picture, Table, claim
from ..reporting import real_data_tables
from ..reporting.real_data_figure import real_data_figure
from .evidence import tally


@cache
def results() -> str:
    """Every run, as CSV."""
    datasets = {design.BUNDLED: LARGER, design.FURTHER: TASKS}
    cells = [
        (arm, data, seed)
        for arm in design.ARMS
        for group in arm.groups
        for data, seed in product(datasets[group], design.SEEDS)
    ]
    jobs = [
        (
            arm,
            data,
            seed,
            design.LEARNING_RATE.get(arm, 0.0),
            design.STEPS.get(arm.model, 0),
            design.WEIGHT_POWERS[arm.model],
        )
        for arm, data, seed in cells
    ]
    runs = [
        (arm, target, data, seed, run)
        for (arm, data, seed), found in zip(cells, run_all(run_arm, jobs, "real data"), strict=True)
        for target, run in zip(arm.targets, found, strict=True)
    ]
    require(np.isfinite([run for *_, run in runs]), "every run has a result")
    return as_csv(runs)


def figure() -> Any:
    return real_data_figure(Results(results()))


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=RDATASETS)
def sec_roll_implementation__protocol_means() -> tuple[str, Table]:
    """Our planned question: on real data, for which model and target does ROLL beat tuned cross-entropy?"""
    picture = Picture(["real_data.pdf", "real_data.png"], figure, 200)
    found, sentences = Results(results()), []
    for comparison in design.MAIN:
        for group in comparison.groups:
            verdicts = (f"{target}, {gain.verdict}" for target, gain in found.gains(comparison, group).items())
            sentences.append(f"With the model {comparison.first.model}, on the {group} sets: {'; '.join(verdicts)}.")
    return " ".join(sentences), real_data_tables.means(found)._replace(picture=picture)


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=RDATASETS)
def sec_roll_implementation__protocol() -> tuple[str, Table]:
    """Our planned questions: on each data set, does ROLL beat its rivals, and do the thesis's settings matter?"""
    table = real_data_tables.differences(Results(results()))
    return tally([list(row) for row in table.rows]), table._replace(runs=results())


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=RDATASETS)
def sec_roll_implementation__protocol_arms() -> tuple[str, Table]:
    """Our exploratory question: how well does each arm learn on each data set?"""
    table = real_data_tables.arms(Results(results()))
    return f"Each of {len(design.ARMS)} arms ran on {len(design.SEEDS)} seeds.", table
