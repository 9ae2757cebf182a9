"""Choose the grids, learning rates and steps of both designs: `python -m paper_checks.experiments.grid_pilot`."""

from itertools import product

import numpy as np

from . import optimum_design, protocol_design
from .datasets import LARGER
from .optimum_runs import Run, candidates, kept
from .protocol_design import Arm
from .protocol_runs import run_arm
from .workers import run_all

OPTIMUM_SEEDS, PROTOCOL_SEEDS = range(3000, 3006), range(3000, 3001)  # none of which an experiment uses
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


def mean_validation(arm: Arm, learning_rate: float, steps: int, powers: range) -> float:
    """Over the data sets, the seeds and the arm's targets."""
    jobs = [(arm, data, seed, learning_rate, steps, powers) for data, seed in product(LARGER, PROTOCOL_SEEDS)]
    return round(float(np.mean([run.validation for runs in run_all(run_arm, jobs, arm.loss) for run in runs])), 4)


def print_learning_rates() -> None:
    """For each network and loss, that with the best mean validation metric. At an edge, one more is tried."""
    design = protocol_design
    lowest, *inner, highest = design.LEARNING_RATES
    for arm in design.ARMS:
        if arm.model in design.WIDTHS:
            others = design.STEPS[arm.model], design.WEIGHT_POWERS[arm.model]
            means = {rate: mean_validation(arm, rate, *others) for rate in inner}
            if beyond := {inner[0]: lowest, inner[-1]: highest}.get(max(means, key=means.__getitem__)):
                means[beyond] = mean_validation(arm, beyond, *others)
            print(f"{arm}: {max(means, key=means.__getitem__)}  #", means, flush=True)


def print_class_weights_and_steps() -> None:
    """What the tuned rival reaches with its window of class weights moved, and with more steps."""
    design = protocol_design
    for model in design.LINEAR, *design.WIDTHS:
        powers = design.WEIGHT_POWERS[model]
        arm, steps = Arm(model, design.TUNED), design.STEPS.get(model, 0)
        rate = design.LEARNING_RATE.get(arm, 0.0)
        windows = [range(powers.start + shift, powers.stop + shift) for shift in (-1, 0, 1, 2)]
        print(model, {window: mean_validation(arm, rate, steps, window) for window in windows}, flush=True)
        for loss in (design.TUNED, design.ROLL) if steps else ():
            arm = Arm(model, loss)
            means = {k * steps: mean_validation(arm, design.LEARNING_RATE[arm], k * steps, powers) for k in (1, 2, 4)}
            print(arm, means, flush=True)


if __name__ == "__main__":
    print_grids()
    print_learning_rates()
    print_class_weights_and_steps()
