"""Choose the grids and learning rates of both designs: `python -m paper_checks.experiments.grid_pilot`."""

from itertools import product

import numpy as np

from . import optimum_design, protocol_design
from .datasets import LARGER
from .optimum_runs import Run, candidates, kept
from .protocol_runs import train
from .workers import run_all

OPTIMUM_SEEDS, PROTOCOL_SEEDS = range(3000, 3006), range(3000, 3002)  # none of which an experiment uses
POWERS = range(1 - optimum_design.GRID_POINTS, optimum_design.GRID_POINTS)


def tuned_regret(seeds: list[list[Run]], lowest: int) -> float:
    window = None, *range(lowest, lowest + optimum_design.GRID_POINTS)
    return float(np.mean([kept([run for run in runs if run.power in window]).regret for runs in seeds]))


def print_grids() -> None:
    """Of the windows of four powers that hold the untuned one, that with the least mean tuned regret."""
    for arm in optimum_design.LOWEST_POWER:
        problems = product(optimum_design.SETTINGS, OPTIMUM_SEEDS)
        jobs = [(setting, arm, seed, [*POWERS, None], optimum_design.STEPS) for setting, seed in problems]
        found = run_all(candidates, jobs, str(arm))
        regrets = {lowest: tuned_regret(found, lowest) for lowest in POWERS if lowest <= 0}
        print(f"{arm}: {min(regrets, key=regrets.__getitem__)}  #", *(f"{r:.4f}" for r in regrets.values()))


def print_learning_rates() -> None:
    """For each loss and metric, that with the best mean validation metric. Of equals to four digits, the lowest."""
    design = protocol_design
    for loss in *design.SETTINGS, *design.RIVALS:
        cells = product(design.METRICS, design.LEARNING_RATES, LARGER, PROTOCOL_SEEDS)
        jobs = [(design.Arm(loss), metric, data, seed, rate, design.STEPS) for metric, rate, data, seed in cells]
        found = [run.validation for run in run_all(train, jobs, loss)]
        means = np.reshape(found, (len(design.METRICS), len(design.LEARNING_RATES), -1)).mean(axis=2).round(4)
        print(f"{loss}: {[design.LEARNING_RATES[at] for at in means.argmax(axis=1)]}  #", means.tolist())


if __name__ == "__main__":
    print_grids()
    print_learning_rates()
