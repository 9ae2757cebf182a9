"""Our questions for the experiment in `experiments.optimum_design`, and its answers."""

from functools import cache
from typing import Any

import numpy as np

from ..experiments import optimum_design as design
from ..experiments.optimum_design import Arm, Setting
from ..experiments.optimum_runs import Run, candidates, kept
from ..experiments.statistics import detectable, interval, verdicts
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, Picture, Table, claim
from ..reporting.regret_figure import regret_figure
from .evidence import tally

_BEST_IS_BEST = 1e-6  # the search for the optimum is good to this; a lower regret would mean that it missed one


def grid(arm: Arm) -> range:
    return range(design.LOWEST_POWER[str(arm)], design.LOWEST_POWER[str(arm)] + design.GRID_POINTS)


@cache
def results() -> dict[tuple[Setting, Arm], list[list[Run]]]:
    """For each setting and arm, each seed's candidates."""
    jobs = [(setting, arm, seed, grid(arm), design.STEPS) for setting, arm in design.CELLS for seed in design.SEEDS]
    found: dict[tuple[Setting, Arm], list[list[Run]]] = {}
    for (setting, arm, *_), runs in zip(jobs, run_all(candidates, jobs, "known optimum"), strict=True):
        require([run.regret > -_BEST_IS_BEST for run in runs], "no run beats the optimum")
        found.setdefault((setting, arm), []).append(runs)
    return found


def regrets(setting: Setting, arm: Arm, tuned: bool = False) -> np.ndarray:
    """By seed."""
    return np.array([(kept(runs) if tuned else runs[grid(arm).index(0)]).regret for runs in results()[setting, arm]])


def judged(name: str, caption: str, header: list[str], differences: dict[Any, np.ndarray]) -> tuple[str, Table]:
    """A row for each difference, after the cells that are its key, with Holm's correction over the table."""
    intervals = list(map(interval, differences.values()))
    rows = [
        [*map(str, cells), str(found), verdict]
        for cells, found, verdict in zip(differences, intervals, verdicts(intervals), strict=True)
    ]
    return tally(rows), Table(f"optimum-{name}", caption, [*header, "difference", "verdict"], rows)


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__contrasts() -> tuple[str, Table]:
    """Our planned questions: which ingredient of ROLL lowers the regret, and does it beat rivals with the same aids?"""
    differences = {}
    for question, setting, first, second, spread, tuned in design.CONTRASTS:
        planned = f"{detectable(spread, len(design.SEEDS), len(design.CONTRASTS)):.3f}"
        cells = question, setting.kind, "tuned" if tuned else "untuned", planned
        differences[cells] = regrets(setting, first, tuned) - regrets(setting, second, tuned)
    caption = "The regret with an ingredient less that without, or the thesis's ROLL's less a rival's."
    return judged("contrasts", caption, ["contrast", "problem", "runs", "detectable"], differences)


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__effects() -> tuple[str, Table]:
    """Our exploratory question: what does each factor do, on average over the others?"""
    roll, top = design.CROSSED[:4], design.CROSSED[4:]
    pairs = {
        "ROLL, not top negatives": list(zip(roll, top, strict=True)),
        "ROLL's freezing": [(arm._replace(gradient="frozen"), arm) for arm in design.ADAPTIVE],
    }
    for whose, arms in ("ROLL's", roll), ("the rival's", top):
        pairs[f"{whose} following width"] = [(arm, arm._replace(following=False)) for arm in arms if arm.following]
        pairs[f"{whose} schedule"] = [(arm, arm._replace(scheduled=False)) for arm in arms if arm.scheduled]
    differences = {
        (factor, setting): np.mean([regrets(setting, on) - regrets(setting, off) for on, off in both], axis=0)
        for factor, both in pairs.items()
        for setting in design.SETTINGS
    }
    return judged("effects", "The untuned regret with a factor less that without.", ["factor", "setting"], differences)


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__rivals() -> tuple[str, Table]:
    """Our exploratory question: once all are tuned, does the thesis's ROLL beat each other loss?"""
    differences = {
        (arm, setting): regrets(setting, design.THESIS, tuned=True) - regrets(setting, arm, tuned=True)
        for setting, arm in design.CELLS
        if arm == design.ALIKE or arm.loss not in (design.ROLL, design.TOP)
    }
    return judged("rivals", "The tuned regret of the thesis's ROLL less a rival's.", ["rival", "setting"], differences)


def figure() -> Any:
    return regret_figure({each: {arm: regrets(each, arm) for arm in design.MAIN_ARMS} for each in design.SETTINGS})


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__regrets() -> tuple[str, Table]:
    """Our exploratory question: how near to a known optimum does each loss train a linear scorer?"""
    rows, shares = [], []
    for (setting, arm), seeds in results().items():
        winners = [kept([run for run in runs if run.power is not None]).power for runs in seeds]
        edges = [winners.count(edge) for edge in (grid(arm)[0], grid(arm)[-1])]
        means = (f"{regrets(setting, arm, tuned).mean():.4f}" for tuned in (False, True))
        rows.append([str(setting), str(arm), *means, *map(str, edges)])
        shares.append(sum(edges) / len(seeds))
    header = ["setting", "arm", "untuned", "tuned", "lowest wins", "highest wins"]
    caption = f"Mean regret, and in how many of {len(design.SEEDS)} seeds each edge of the grid was its best point."
    return (
        f"An edge was the best of a grid's four points in {np.mean(shares):.0%} of all seeds.",
        Table("optimum-regrets", caption, header, rows, picture=Picture(["regrets.pdf", "regrets.png"], figure, 200)),
    )


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__wrong_signs() -> tuple[str, Table]:
    """Our question: how much of the adaptive gradient has the wrong sign in training?"""
    rows: list[list[Any]] = []
    for (setting, arm), seeds in results().items():
        shares = np.array([(run.wrong_mass, run.wrong_entries) for runs in seeds for run in runs])
        if arm == design.ADAPTIVE[0]:
            rows.append([str(setting), *shares.mean(axis=0)])
        elif arm.loss in (design.ROLL, design.MODULE) and arm.gradient == "frozen":
            require(shares == 0, f"no sign is wrong under {arm}")
    caption, masses = "The share of the adaptive gradient that has the wrong sign.", [row[1] for row in rows]
    return (
        f"From {min(masses):.0%} to {max(masses):.0%} of its absolute mass, by setting; none of the frozen gradient.",
        Table("optimum-signs", caption, ["setting", "of its mass", "of its entries"], rows, digits=2),
    )
