"""Our questions for the study in `experiments.study_design`, and its answers."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ..experiments import study_design as design
from ..experiments.datasets import SOURCES
from ..experiments.statistics import Interval, interval, seen
from ..experiments.study_design import Arm, Comparison
from ..experiments.study_runs import Trial, train
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, Picture, Table, claim
from ..reporting.study_figure import study_figure


def datasets() -> list[str]:
    return [name for names in SOURCES.values() for name in names]


@cache
def results() -> dict[Arm, dict[str, np.ndarray]]:
    """For each arm, each field of `Trial` as an array of data sets by seeds."""
    jobs = list(product(design.ARMS, datasets(), design.SEEDS, [design.STEPS]))
    found = np.reshape(run_all(train, jobs, "study"), (len(design.ARMS), len(datasets()), len(design.SEEDS), -1))
    require(np.isfinite(found), "every run has a result")
    return {
        arm: dict(zip(Trial._fields, np.moveaxis(runs, 2, 0), strict=True))
        for arm, runs in zip(design.ARMS, found, strict=True)
    }


def by_source(values: np.ndarray) -> np.ndarray:
    """Rows of data sets become rows of sources, so that the six glass sets count once."""
    return np.array([values[np.isin(datasets(), names)].mean(axis=0) for names in SOURCES.values()])


def differences(comparison: Comparison, metric: str = "") -> np.ndarray:
    """By data set and seed, in the objective's own metric unless another is named."""
    metric = metric or ("tpr" if comparison.objective == design.POINT else "auc")
    plus, minus = (sum(results()[arm][metric] for arm in arms) for arms in (comparison.plus, comparison.minus))
    return np.subtract(plus, minus)


def across_sources(values: np.ndarray) -> Interval:
    return interval(by_source(values).mean(axis=1))


def answer(question: str, caption: str) -> tuple[str, Table]:
    """The comparisons that bear on one question. Holm's correction is for all of the study's."""
    primary = [across_sources(differences(comparison)) for comparison in design.COMPARISONS]
    rows, clear = [], []
    for comparison, found, verdict in zip(design.COMPARISONS, primary, seen(primary), strict=True):
        if comparison.question != question:
            continue
        seeds = interval(by_source(differences(comparison)).mean(axis=0))
        auc = across_sources(differences(comparison, "auc"))
        rows.append([comparison.name, comparison.objective, str(found), f"+- {seeds.half:.4f}", verdict, str(auc)])
        if verdict != "no":
            clear.append(f"{comparison.name} for the {comparison.objective} loss, {found}")
    evidence = f"Differences in the objective's own test metric, with 95% intervals: {'; '.join(clear)}."
    header = ["difference", "loss", "own metric", "across seeds", "seen", "AUC"]
    return evidence if clear else "No difference that we can see.", Table(f"study-{question}", caption, header, rows)


def figure() -> Any:
    by_comparison = {comparison: differences(comparison) for comparison in design.COMPARISONS}
    intervals = {key: [*map(interval, values), across_sources(values)] for key, values in by_comparison.items()}
    return study_figure(intervals, [*datasets(), "all sources"])


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__training() -> tuple[str, Table]:
    """Our question: does freezing the bandwidth train a better classifier than adapting it?"""
    evidence, table = answer("freeze", "Adaptive against frozen bandwidths.")
    return evidence, table._replace(picture=Picture(["study.png"], figure, dpi=110))


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__wrong_signs() -> tuple[str, Table]:
    """Our question: how much of the adaptive gradient has the wrong sign in training?"""
    rows, shares = [], []
    for arm, found in results().items():
        if "adaptive" in arm.family:
            mass, entries = (across_sources(found[name]) for name in ("wrong_mass", "wrong_entries"))
            rows.append([str(arm), *(str(share).lstrip("+") for share in (mass, entries))])
            shares.append(mass.mean)
        elif arm.family not in ("Gaussian", "Beta"):
            require(found["wrong_entries"] == 0, f"no sign is wrong under {arm}")
    caption = "The share of the adaptive gradient that has the wrong sign."
    return (
        f"From {min(shares):.0%} to {max(shares):.0%} of its absolute mass, by arm; none of the frozen gradient.",
        Table("study-signs", caption, ["arm", "of its mass", "of its entries"], rows),
    )


@claim("eq:roll-aoc", EMPIRICAL, EXPERIMENT, slow=True)
def eq_roll_aoc__training() -> tuple[str, Table]:
    """Our question: does the exact AOC train a better classifier than the 99-point rule?"""
    return answer("quadrature", "The exact AOC against 99 points.")


@claim("S7", EMPIRICAL, EXPERIMENT, slow=True)
def s7__training() -> tuple[str, Table]:
    """Our question: does 'isj-logistic' train a better classifier than the thesis's ISJ?"""
    return answer("rule", "The two ISJ rules.")


@claim("sec:roll-formulation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_formulation__training() -> tuple[str, Table]:
    """Our question: does KDE train a better classifier than Gaussian, Beta or weighted cross-entropy?"""
    return answer("family", "Other families and cross-entropy against KDE.")


@claim("sec:problem-formulation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_problem_formulation__noisy_training() -> tuple[str, Table]:
    """Our question, after the thesis's motive: does ROLL withstand label noise better than weighted cross-entropy?"""
    return answer("noise", f"Cross-entropy against KDE, with {design.NOISE:.0%} of the training labels flipped.")


@claim("sec:roll-formulation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_formulation__arms() -> tuple[str, Table]:
    """Every arm of the training study learns."""
    rows: list[list[Any]] = []
    for arm, found in results().items():
        auc, tpr = (float(by_source(found[metric]).mean()) for metric in ("auc", "tpr"))
        require(auc > 0.6, f"{arm} learns")
        rows.append([str(arm), auc, tpr, int(found["refused"].sum())])
    header = ["arm", "test AUC", f"test TPR at FPR {design.FPR}", "batches refused"]
    return (
        f"Mean test AUC runs from {min(row[1] for row in rows):.3f} to {max(row[1] for row in rows):.3f}.",
        Table("study-arms", "Each arm's mean over the sources.", header, rows, digits=3),
    )


@claim("sec:roll-formulation", EMPIRICAL, EXPERIMENT, slow=True)
def sec_roll_formulation__power() -> tuple[str, Table]:
    """Our question: how large a difference could that study have seen?"""
    rows = [
        [comparison.name, comparison.objective, across_sources(differences(comparison)).detectable]
        for comparison in design.COMPARISONS
    ]
    auc, tpr = (np.median([row[2] for row in rows if row[1] == objective]) for objective in (design.AOC, design.POINT))
    caption = "The true difference that each comparison would show four times in five, before Holm's correction."
    return (
        f"For the median comparison, {auc:.3f} in AUC and {tpr:.3f} in TPR.",
        Table("study-power", caption, ["difference", "loss", "detectable"], rows, digits=2),
    )
