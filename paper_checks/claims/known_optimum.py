"""Our questions for the experiment in `experiments.optimum_design`, and its answers."""

from functools import cache
from typing import Any

import numpy as np

from ..experiments import optimum_design as design
from ..experiments.optimum_design import Arm, Setting
from ..experiments.optimum_runs import Run, candidates, converged_rival, kept
from ..experiments.statistics import detectable, interval, verdicts
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, Picture, Table, claim
from ..reporting.regret_figure import regret_figure
from .evidence import tally

_BEST_IS_BEST = 1e-6  # the search for the optimum is good to this; a lower regret would mean that it missed one
_PROBLEMS = [setting.kind for setting in design.SETTINGS]


def powers(arm: Arm) -> list[int | None]:
    """Those of a tuned arm's grid, with None for the start from the class means. Any other arm has one run."""
    if arm not in design.LOWEST_POWER:
        return [0]
    return [*range(design.LOWEST_POWER[arm], design.LOWEST_POWER[arm] + design.GRID_POINTS), None]


@cache
def results() -> dict[tuple[Setting, Arm], list[list[Run]]]:
    """For each setting and arm, each seed's candidates."""
    jobs = [(setting, arm, seed, powers(arm), design.STEPS) for setting, arm in design.CELLS for seed in design.SEEDS]
    found: dict[tuple[Setting, Arm], list[list[Run]]] = {}
    for (setting, arm, *_), runs in zip(jobs, run_all(candidates, jobs, "known optimum"), strict=True):
        require([run.regret > -_BEST_IS_BEST for run in runs], "no run beats the optimum")
        found.setdefault((setting, arm), []).append(runs)
    return found


def regrets(setting: Setting, arm: Arm, tuned: bool = False) -> np.ndarray:
    """By seed."""
    return np.array([(kept(runs) if tuned else runs[powers(arm).index(0)]).regret for runs in results()[setting, arm]])


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__contrasts() -> tuple[str, Table]:
    """Our planned questions: which ingredient of ROLL lowers the regret, and does it beat rivals of the same width?"""
    rows, intervals = [], []
    for question, setting, first, second, spread, tuned in design.CONTRASTS:
        planned = f"{detectable(spread, len(design.SEEDS), len(design.CONTRASTS)):.3f}"
        intervals.append(interval(regrets(setting, first, tuned) - regrets(setting, second, tuned)))
        rows.append([question, setting.kind, "tuned" if tuned else "untuned", planned, str(intervals[-1])])
    rows = [[*row, verdict] for row, verdict in zip(rows, verdicts(intervals), strict=True)]
    header = ["contrast", "problem", "runs", "detectable", "difference", "verdict"]
    caption = "The first arm's regret less the second's. A negative difference favours the first."
    return tally(rows), Table("optimum-contrasts", caption, header, rows)


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__unplanned() -> tuple[str, Table]:
    """Our two later questions: does ROLL also beat cross-entropy that has converged, and do the adaptive gradient's
    wrong signs do harm?"""
    rival, zeroing = [], []
    for setting in design.SETTINGS:
        found = run_all(converged_rival, [(setting, seed) for seed in design.SEEDS], "converged rival")
        converged = np.array([kept(runs).regret for runs in found])
        rival.append([converged, regrets(setting, design.THESIS, tuned=True)])
        zeroing.append([regrets(setting, design.GRADIENTS[name]) for name in (design.ADAPTIVE, design.ZEROED)])
    questions = {"tuned ROLL, against converged cross-entropy": rival, "wrong signs zeroed, against adaptive": zeroing}
    rows = [
        [question, problem, f"{first.mean():.4f}", f"{second.mean():.4f}", str(interval(first - second))]
        for question, pairs in questions.items()
        for problem, (second, first) in zip(_PROBLEMS, pairs, strict=True)
    ]
    caption = "Mean regrets. These differences were not planned, and have no correction for their number."
    return (
        f"On the trap problem, converged cross-entropy has a mean tuned regret of {rows[0][3]}.",
        Table("optimum-unplanned", caption, ["contrast", "problem", "first", "second", "difference"], rows),
    )


def figure() -> Any:
    return regret_figure({each: {arm: regrets(each, arm) for arm in design.MAIN_ARMS} for each in design.SETTINGS})


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__regrets() -> tuple[str, Table]:
    """Our exploratory question: how near to a known optimum does each loss train a linear scorer?"""
    runs = [*((arm, False) for arm in design.MAIN_ARMS), *((arm, True) for arm in design.LOWEST_POWER)]
    rows = [
        [f"{arm}{', tuned' * tuned}", *(f"{regrets(setting, arm, tuned).mean():.4f}" for setting in design.SETTINGS)]
        for arm, tuned in runs
    ]
    header, picture = ["arm", *_PROBLEMS], Picture(["regrets.pdf", "regrets.png"], figure, 200)
    return (
        f"The thesis's arm has a mean untuned regret of {rows[0][1]} on the trap problem.",
        Table("optimum-regrets", f"Mean regret over {len(design.SEEDS)} seeds.", header, rows, picture=picture),
    )


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth_scaling__sweep() -> tuple[str, Table]:
    """Our exploratory question, which a note in the method chapter leaves open: how much does the width matter?"""
    means = np.array([[regrets(setting, arm).mean() for setting in design.SETTINGS] for arm in design.SWEEP.values()])
    rows = [[widen, *(f"{mean:.4f}" for mean in row)] for widen, row in zip(design.SWEEP, means, strict=True)]
    ranges = ", ".join(f"{span:.3f} on {name}" for name, span in zip(_PROBLEMS, np.ptp(means, axis=0), strict=True))
    caption = "Mean untuned regret, by the widening at the start. Each falls to 1 by half of the run."
    return f"The starting widening moves the mean regret by {ranges}.", Table(
        "optimum-sweep", caption, ["widen", *_PROBLEMS], rows
    )


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__wrong_signs() -> tuple[str, Table]:
    """Our exploratory question: how much of each gradient has the wrong sign in training, under the schedule?"""

    def share(setting: Setting, arm: Arm) -> float:
        return float(np.mean([run.wrong_mass for runs in results()[setting, arm] for run in runs]))

    require([share(setting, design.THESIS) == 0 for setting in design.SETTINGS], "no sign is wrong when frozen")
    rows = [
        [name, *(f"{share(setting, design.GRADIENTS[name]):.0%}" for setting in design.SETTINGS)]
        for name in (design.ADAPTIVE, design.RATIO, design.WIDTH)
    ]
    return (
        f"On the trap problem, {rows[0][1]} of the adaptive gradient's absolute mass; none of the frozen gradient's.",
        Table(
            "optimum-signs", "The share of the absolute mass that has the wrong sign.", ["gradient", *_PROBLEMS], rows
        ),
    )
