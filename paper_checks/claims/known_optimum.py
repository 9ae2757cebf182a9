"""Our questions for the experiment in `experiments.optimum_design`, and its answers."""

from functools import cache
from typing import Any

import numpy as np

from ..experiments import optimum_design as design
from ..experiments.optimum_design import Arm, Setting
from ..experiments.optimum_runs import Run, candidates
from ..experiments.statistics import interval, seen
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, Picture, Table, claim
from ..reporting.regret_figure import regret_figure

_BEST_IS_BEST = 1e-6  # the search for the optimum is good to this; a lower regret would mean that it missed one


@cache
def results() -> dict[tuple[Setting, Arm], list[list[Run]]]:
    """For each setting and arm, each seed's candidates."""
    jobs = [(*cell, seed, design.STEPS) for cell in design.CELLS for seed in design.SEEDS]
    found: dict[tuple[Setting, Arm], list[list[Run]]] = {}
    for (setting, arm, *_), runs in zip(jobs, run_all(candidates, jobs, "known optimum"), strict=True):
        require([run.regret > -_BEST_IS_BEST for run in runs], "no run beats the optimum")
        found.setdefault((setting, arm), []).append(runs)
    return found


def tuned_regrets(setting: Setting, arm: Arm, starts: tuple[str, ...] = design.STARTS) -> np.ndarray:
    """By seed, of the candidate from these starts that did best on the validation data."""
    allowed = ([run for run in runs if run.start in starts] for runs in results()[setting, arm])
    return np.array([max(runs, key=lambda run: run.validation).regret for runs in allowed])


def answer(question: str, caption: str) -> tuple[str, Table]:
    """The comparisons that bear on one question, with Holm's correction over them."""
    comparisons = [comparison for comparison in design.COMPARISONS if comparison.question == question]
    differences = [tuned_regrets(*a, starts) - tuned_regrets(*b, starts) for _, a, b, starts in comparisons]
    intervals, rows = list(map(interval, differences)), []
    for at, verdict in enumerate(seen(intervals)):
        (setting, first), (other_setting, second) = comparisons[at].first, comparisons[at].second
        other = second.name if other_setting == setting else "whole sample"
        rows.append(
            [first.name, other, str(setting), str(intervals[at]), f"{np.median(differences[at]):+.4f}", verdict]
        )
    clear = [row for row in rows if row[-1] == "Holm"]
    lower = sum(row[3].startswith("-") for row in clear)
    return (
        f"Of {len(rows)} comparisons, after Holm's correction, the first arm has the lower regret in {lower} and the "
        f"higher in {len(clear) - lower}.",
        Table(f"optimum-{question}", caption, ["first", "second", "setting", "mean", "median", "seen"], rows),
    )


def figure() -> Any:
    arms = *design.RIVAL_ARMS[:2], design.WEIGHTED_SIGMOID, *design.RIVAL_ARMS[2:], design.SCHEDULED, design.ROLL_LOSS
    return regret_figure({each: {arm: tuned_regrets(each, arm) for arm in arms} for each in design.WHOLE_SAMPLE})


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__regrets() -> tuple[str, Table]:
    """Our question: how near to a known optimum does each loss train a linear scorer?"""
    rows: list[list[Any]] = []
    for cell in design.CELLS:
        regrets, untuned = tuned_regrets(*cell), np.mean([runs[0].regret for runs in results()[cell]])
        by_start = (tuned_regrets(*cell, (start,)).mean() for start in design.STARTS)
        numbers = regrets.mean(), np.median(regrets), *by_start, untuned
        rows.append([str(cell[0]), cell[1].name, *(f"{number:.4f}" for number in numbers)])
    arms = design.CROSS_ENTROPY, design.SIGMOID, design.SCHEDULED
    means = "; ".join(f"{tuned_regrets(design.RANDOM, arm).mean():.4f} for {arm.name}" for arm in arms)
    header = ["setting", "arm", "mean", "median", "random start", "from the means", "untuned"]
    caption = "Tuned regret; its mean from one start alone; and the mean of the first run, from the random start."
    return (
        f"On the random problems at FPR 0.05, the mean regret is {means}.",
        Table("optimum-regrets", caption, header, rows, picture=Picture(["regrets.pdf", "regrets.png"], figure, 200)),
    )


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__rivals() -> tuple[str, Table]:
    """Our question: does the thesis's ROLL beat cross-entropy, the sigmoid loss and the pairwise losses?"""
    return answer("rivals", "The regret of the thesis's ROLL less each rival's.")


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__default() -> tuple[str, Table]:
    """Our question: how does the rule of ROLLLoss, with its defaults, compare?"""
    return answer("default", "The regret of ROLLLoss's defaults less the thesis's ROLL's, and the sigmoid loss's.")


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__afterwards() -> tuple[str, Table]:
    """Our question, added after the results were seen: does it beat the sigmoid loss with a tuned class weight?"""
    return answer("afterwards", "The regret of the thesis's ROLL less that sigmoid loss's.")


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth_scaling__regret() -> tuple[str, Table]:
    """Our question: does the scheduler lower the regret?"""
    return answer("scheduler", "From the random start, the regret with the scheduler less that without.")


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__regret() -> tuple[str, Table]:
    """Our question: does freezing the bandwidth lower the regret, with the scheduler and without?"""
    return answer("freezing", "From the random start, the frozen gradient's regret less the adaptive one's.")


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__wrong_signs() -> tuple[str, Table]:
    """Our question: how much of the adaptive gradient has the wrong sign in training?"""
    rows: list[list[Any]] = []
    for (setting, arm), seeds in results().items():
        shares = np.array([(run.wrong_mass, run.wrong_entries) for runs in seeds for run in runs])
        if arm == design.ADAPTIVE:
            rows.append([str(setting), *shares.mean(axis=0)])
        elif arm.family and arm.family.freezes_bandwidths:
            require(shares == 0, f"no sign is wrong under {arm.name}")
    caption, masses = "The share of the adaptive gradient that has the wrong sign.", [row[1] for row in rows]
    return (
        f"From {min(masses):.0%} to {max(masses):.0%} of its absolute mass, by setting; none of the frozen gradient.",
        Table("optimum-signs", caption, ["setting", "of its mass", "of its entries"], rows, digits=2),
    )


@claim("sec:roll-formulation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_formulation__training() -> tuple[str, Table]:
    """Our question: does KDE train a better classifier than the Gaussian or Beta?"""
    return answer("family", "The other families' regret less KDE's.")


@claim("eq:roll-aoc", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_aoc__training() -> tuple[str, Table]:
    """Our question: does the exact AOC train a better classifier than the 99-point rule?"""
    return answer("quadrature", "The exact AOC's regret less the 99-point rule's.")


@claim("S7", EMPIRICAL, EXPERIMENT, slow=True)
def s7__training() -> tuple[str, Table]:
    """Our question: does 'isj-logistic' train a better classifier than the thesis's ISJ?"""
    return answer("rule", "The regret under 'isj-logistic' less that under 'isj'.")


@claim("sec:roll-formulation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_formulation__batch_size() -> tuple[str, Table]:
    """Our question: how small may a batch be?"""
    return answer(
        "batch", "Regret in batches, less that on the whole sample or the sigmoid loss's in the same batches."
    )
