"""Choose each arm's grid in `optimum_design`: `python -m paper_checks.experiments.grid_pilot`.

Of the windows of four powers that hold the untuned one, it prints that with the least mean tuned regret.
"""

import numpy as np

from . import optimum_design as design
from .optimum_runs import Run, candidates, kept
from .workers import run_all

SEEDS = range(3000, 3006)  # none of which the experiment uses
POWERS = range(1 - design.GRID_POINTS, design.GRID_POINTS)


def tuned_regret(seeds: list[list[Run]], lowest: int) -> float:
    window = None, *range(lowest, lowest + design.GRID_POINTS)
    return float(np.mean([kept([run for run in runs if run.power in window]).regret for runs in seeds]))


if __name__ == "__main__":
    jobs = [(*cell, seed, POWERS, design.STEPS) for cell in design.CELLS for seed in SEEDS]
    by_arm: dict[str, list[list[Run]]] = {}
    for job, found in zip(jobs, run_all(candidates, jobs, "grid pilot"), strict=True):
        by_arm.setdefault(str(job[1]), []).append(found)
    for name, seeds in by_arm.items():
        regrets = {lowest: tuned_regret(seeds, lowest) for lowest in POWERS if lowest <= 0}
        print(f'"{name}": {min(regrets, key=regrets.__getitem__)},  #', *(f"{r:.4f}" for r in regrets.values()))
