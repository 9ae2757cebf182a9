"""Run the study in `design`, and answer its questions."""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from . import design
from .design import Arm, Comparison
from .ledger import EMPIRICAL, EXPERIMENT, Table, claim, require
from .trial import Trial, train
from .workers import run_all


class Interval(NamedTuple):
    mean: float
    half: float  # of Student's 95% interval
    p: float

    def __str__(self) -> str:
        return f"{self.mean:+.4f} +- {self.half:.4f}"


def interval(values: np.ndarray) -> Interval:
    mean, error, student = float(values.mean()), float(stats.sem(values)), stats.t(values.size - 1)
    p = 2 * student.sf(abs(mean) / error) if error else float(mean == 0)
    return Interval(mean, error * student.ppf(0.975), p)


def datasets() -> list[str]:
    return [name for names in design.SOURCES.values() for name in names]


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
    return np.array([values[np.isin(datasets(), names)].mean(axis=0) for names in design.SOURCES.values()])


def differences(comparison: Comparison, metric: str = "") -> np.ndarray:
    metric = metric or ("tpr" if comparison.objective == design.POINT else "auc")
    plus, minus = (sum(results()[arm][metric] for arm in arms) for arms in (comparison.plus, comparison.minus))
    return np.subtract(plus, minus)


def across_sources(values: np.ndarray) -> Interval:
    return interval(by_source(values).mean(axis=1))


def holm(p: np.ndarray) -> np.ndarray:
    """Which hypotheses are rejected, with a 5% chance of any false rejection."""
    order, rejected = p.argsort(), np.empty(p.size, bool)
    rejected[order] = np.logical_and.accumulate(p[order] <= 0.05 / np.arange(p.size, 0, -1))
    return rejected


def answer(question: str, caption: str) -> tuple[str, Table]:
    primary = [across_sources(differences(comparison)) for comparison in design.COMPARISONS]
    rows, seen = [], []
    for comparison, found, survives in zip(
        design.COMPARISONS, primary, holm(np.array([found.p for found in primary])), strict=True
    ):
        if comparison.question == question:
            verdict = "Holm" if survives else "yes" if found.p < 0.05 else "no"
            seeds = interval(by_source(differences(comparison)).mean(axis=0))
            auc = across_sources(differences(comparison, "auc"))
            rows.append([comparison.name, comparison.objective, str(found), f"+- {seeds.half:.4f}", verdict, str(auc)])
            seen += [f"{comparison.name} for the {comparison.objective} loss, {found}"] * (verdict != "no")
    evidence = f"Differences in the objective's own test metric, with 95% intervals: {'; '.join(seen)}."
    header = ["difference", "loss", "own metric", "across seeds", "seen", "AUC"]
    return evidence if seen else "No difference that we can see.", Table(f"study-{question}", caption, header, rows)


def figure() -> Figure:
    """A panel per comparison: the paired difference on each data set, and over the sources."""
    result = Figure((12, 9.5), layout="constrained")
    axes, names = result.subplots(3, 6, sharey=True).ravel(), [*datasets(), "all sources"]
    first = {name: at for at, name in enumerate(dict.fromkeys(c.name for c in design.COMPARISONS))}
    for ax, comparison in zip(axes, sorted(design.COMPARISONS, key=lambda c: first[c.name]), strict=False):
        values, point = differences(comparison), comparison.objective == design.POINT
        for row, found in enumerate([*map(interval, values), across_sources(values)]):
            style = ("D", "black") if row == len(values) else ("s", "tab:orange") if point else ("o", "tab:blue")
            ax.errorbar(found.mean, row, xerr=found.half, marker=style[0], color=style[1], markersize=4)
        ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
        ax.set_title(comparison.name.replace(" - ", " \N{MINUS SIGN} ").replace(", ", ",\n"), fontsize=9)
        ax.set_xlabel(f"test TPR at FPR {design.FPR}" if point else "test AUC", fontsize=9)
        ax.locator_params(axis="x", nbins=3)
        ax.tick_params(labelsize=8.5)
    for ax in axes[len(design.COMPARISONS) :]:
        ax.remove()
    axes[0].set_yticks(range(len(names)), names)
    axes[0].invert_yaxis()
    return result


@claim("sec:bandwidth-freeze-discussion", EMPIRICAL, EXPERIMENT, slow=True)
def sec_bandwidth_freeze_discussion__training() -> tuple[str, Table]:
    """Our question: does freezing the bandwidth train a better classifier than adapting it?"""
    evidence, table = answer("freeze", "Adaptive against frozen bandwidths.")
    return evidence, table._replace(figure=figure)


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
