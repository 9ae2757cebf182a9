"""Our questions for the experiment in `experiments.optimum_design`, and its answers."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..experiments import optimum_design as design
from ..experiments.optimum_design import Arm, Comparison, Setting
from ..experiments.optimum_runs import Run, candidates, problem_of
from ..experiments.statistics import interval, seen
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, Picture, Table, claim
from ..reporting.regret_figure import regret_figure

_BEST_IS_BEST = 1e-6  # the search for the optimum is good to this; a lower regret would mean that it missed one
_MECHANISM_SETTINGS = design.PILOT, design.RANDOM


@cache
def results() -> dict[tuple[Setting, Arm], list[list[Run]]]:
    """For each setting and arm, each seed's candidates."""
    tuned = [(setting, arm, len(design.LEARNING_RATES)) for setting in design.SETTINGS for arm in setting.arms]
    untuned = [(setting, arm, 1) for setting in _MECHANISM_SETTINGS for arm in design.MECHANISM_ARMS]
    jobs = [(setting, arm, seed, count) for setting, arm, count in tuned + untuned for seed in seeds_of(setting)]
    found: dict[tuple[Setting, Arm], list[list[Run]]] = {}
    for (setting, arm, *_), runs in zip(jobs, run_all(candidates, jobs, "known optimum"), strict=True):
        require([run.regret > -_BEST_IS_BEST for run in runs], "no run beats the optimum")
        found.setdefault((setting, arm), []).append(runs)
    return found


def seeds_of(setting: Setting) -> range:
    """A function, so that a quick run can take fewer."""
    return setting.seeds


def tuned_regrets(setting: Setting, arm: Arm) -> np.ndarray:
    """By seed, of the candidate that did best on the validation data."""
    return np.array([max(runs, key=lambda run: run.validation_tpr).regret for runs in results()[setting, arm]])


def untuned(setting: Setting, arm: Arm, field: str = "regret") -> np.ndarray:
    return np.array([getattr(runs[0], field) for runs in results()[setting, arm]])


def differences(comparison: Comparison) -> np.ndarray:
    return tuned_regrets(*comparison.first) - tuned_regrets(*comparison.second)


def answer(question: str, caption: str) -> tuple[str, Table]:
    """The comparisons that bear on one question. Holm's correction is for all of the experiment's."""
    intervals = [interval(differences(comparison)) for comparison in design.COMPARISONS]
    rows = []
    for comparison, found, verdict in zip(design.COMPARISONS, intervals, seen(intervals), strict=True):
        (setting, first), (other_setting, second) = comparison.first, comparison.second
        if comparison.question == question:
            other = second.name if other_setting == setting else "whole sample"
            median = f"{np.median(differences(comparison)):+.4f}"
            rows.append([first.name, other, str(setting), str(found), median, verdict])
    clear = [row for row in rows if row[-1] == "Holm"]
    lower = sum(row[3].startswith("-") for row in clear)
    return (
        f"Of {len(rows)} comparisons, after Holm's correction, the first arm has the lower regret in {lower} and the "
        f"higher in {len(clear) - lower}.",
        Table(f"optimum-{question}", caption, ["first", "second", "setting", "mean", "median", "seen"], rows),
    )


def figure() -> Any:
    return regret_figure(
        {(setting, arm): tuned_regrets(setting, arm) for setting in design.SETTINGS for arm in setting.arms}
    )


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__regrets() -> tuple[str, Table]:
    """Our question: how near to a known optimum does each loss train a linear scorer?"""
    rows: list[list[Any]] = []
    for setting in design.SETTINGS:
        for arm in setting.arms:
            regrets = tuned_regrets(setting, arm)
            numbers = regrets.mean(), *np.quantile(regrets, [0.5, 0.9]), untuned(setting, arm).mean()
            rows.append([str(setting), arm.name, *(f"{number:.4f}" for number in numbers)])
    means = ", ".join(f"{tuned_regrets(design.RANDOM, arm).mean():.3f} for {arm.name}" for arm in design.MAIN_ARMS[:3])
    header = ["setting", "arm", "mean", "median", "9th decile", "untuned mean"]
    picture = Picture(["regrets.pdf", "regrets.png"], figure, dpi=200)
    return (
        f"On the random problems with 3,000 samples, the mean regret is {means}.",
        Table("optimum-regrets", "Regret in TPR at FPR 0.05.", header, rows, picture=picture),
    )


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__cross_entropy() -> tuple[str, Table]:
    """Our question: when does the TPR loss beat cross-entropy with a tuned class weight?"""
    return answer("cross-entropy", "The TPR loss's regret less cross-entropy's.")


@claim("eq:roll-tpr-at-fpr", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_tpr_at_fpr__angles() -> tuple[str, Table]:
    """Our question: on which of the random problems does it?"""
    second_clusters = np.array([problem_of("random", seed).means[1] for seed in seeds_of(design.RANDOM)])
    angles = np.degrees(np.arctan2(second_clusters[:, 1], second_clusters[:, 0]))
    roll, entropy = (tuned_regrets(design.RANDOM, arm) for arm in (design.SCHEDULED, design.CROSS_ENTROPY))
    rows = []
    for low, high in pairwise(design.ANGLES):
        among = (low <= angles) & (angles < high)
        if among.sum() > 1:
            means = (f"{regrets[among].mean():.4f}" for regrets in (entropy, roll))
            rows.append([f"{low} to {high}", int(among.sum()), *means, str(interval((roll - entropy)[among]))])
    caption = "Mean regret on the random problems with 3,000 samples, by the angle between the two clusters."
    header = ["degrees", "problems", "cross-entropy", "frozen, scheduler", "difference"]
    listed = "; ".join(f"{row[-1]} at {row[0]} degrees" for row in rows)
    return f"Its regret less cross-entropy's is {listed}.", Table("optimum-angles", caption, header, rows)


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth_scaling__regret() -> tuple[str, Table]:
    """Our question: does the scheduler lower the regret?"""
    return answer("scheduler", "Regret with the scheduler, less that without.")


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth_scaling__mechanism() -> tuple[str, Table]:
    """Our question: does the scheduler cure a slow start, or lead to a better basin?"""
    rows, counts = [], {}
    for setting in _MECHANISM_SETTINGS:
        for arm in *design.MAIN_ARMS[1:], *design.MECHANISM_ARMS:
            regrets, stalls = untuned(setting, arm), int(untuned(setting, arm, "stalled").sum())
            worse = untuned(setting, arm, "basin_regret") > design.WORSE_PEAK
            counts[setting, arm] = f"{stalls} stalled and {worse.sum()} ended in a worse basin"
            in_best = f"{regrets[~worse].mean():.4f}" if not worse.all() else "none"
            rows.append([setting.kind, arm.name, f"{regrets.mean():.4f}", stalls, int(worse.sum()), in_best])
    without, with_it = (counts[design.RANDOM, arm] for arm in (design.FROZEN, design.SCHEDULED))
    runs = " and ".join(f"{len(seeds_of(setting))} {setting.kind}" for setting in _MECHANISM_SETTINGS)
    header = ["problem", "arm", "mean regret", "stalled", "worse basin", "regret in the best basin"]
    return (
        f"On the random problems, of the frozen runs without it {without}. With it, {with_it}.",
        Table("optimum-mechanism", f"Untuned runs with 3,000 samples: {runs}.", header, rows),
    )


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__regret() -> tuple[str, Table]:
    """Our question: does freezing the bandwidth lower the regret, with the scheduler and without?"""
    return answer("freezing", "The frozen gradient's regret less the adaptive one's.")


@claim("sec:roll-formulation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_formulation__batch_size() -> tuple[str, Table]:
    """Our question: how small may a batch be?"""
    return answer("batch", "Regret in batches, less that on the whole sample or cross-entropy's in the same batches.")
