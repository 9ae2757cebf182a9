"""Our questions for the experiment on real data, in `experiments.protocol_design`, and their answers."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ..experiments import protocol_design as design
from ..experiments.datasets import LARGER
from ..experiments.protocol_results import Results, as_csv
from ..experiments.protocol_runs import run_arm
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, SKLEARN, Picture, Table, claim
from ..reporting import real_data_tables
from ..reporting.real_data_figure import real_data_figure
from .evidence import tally


@cache
def results() -> str:
    """Every run, as CSV."""
    cells = list(product(design.ARMS, LARGER, design.SEEDS))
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
        (arm, fpr, data, seed, run)
        for (arm, data, seed), found in zip(cells, run_all(run_arm, jobs, "real data"), strict=True)
        for fpr, run in zip(arm.fprs, found, strict=True)
    ]
    require(np.isfinite([run for *_, run in runs]), "every run has a result")
    return as_csv(runs)


def figure() -> Any:
    return real_data_figure(Results(results()))


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=SKLEARN)
def sec_roll_implementation__protocol_means() -> tuple[str, Table]:
    """Our planned question: on real data, for which size of model does ROLL beat cross-entropy?"""
    picture = Picture(["real_data.pdf", "real_data.png"], figure, 200)
    table = real_data_tables.means(Results(results()))._replace(picture=picture)
    return f"Each comparison is over {len(LARGER)} data sets and {len(design.SEEDS)} seeds.", table


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=SKLEARN)
def sec_roll_implementation__protocol() -> tuple[str, Table]:
    """Our planned questions: on each data set, does ROLL beat its rivals, and do the thesis's settings matter?"""
    table = real_data_tables.differences(Results(results()))
    return tally([list(row) for row in table.rows]), table._replace(runs=results())


@claim("sec:roll-implementation", EMPIRICAL, EXPERIMENT, slow=True, needs=SKLEARN)
def sec_roll_implementation__protocol_arms() -> tuple[str, Table]:
    """Our exploratory question: how well does each arm learn on each data set?"""
    table = real_data_tables.arms(Results(results()))
    return f"Each of {len(design.ARMS)} arms ran on {len(design.SEEDS)} seeds.", table
