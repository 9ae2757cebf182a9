"""Every seed's result of `protocol_design`, as CSV, and the differences that the design asks for."""

import csv
import io
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from .protocol_design import Arm, Comparison
from .protocol_runs import Run
from .statistics import Interval, interval, verdicts

_KEYS = "model", "loss", "fpr", "data", "seed"


class Difference(NamedTuple):
    """Of the test TPR, on one data set."""

    interval: Interval
    verdict: str


class Gain(NamedTuple):
    """One comparison at one FPR. The two intervals are of the mean over the data sets."""

    tpr: Interval
    auc: Interval
    by_data: dict[str, Difference]


def as_csv(runs: list[tuple[Arm, float, str, int, Run]]) -> str:
    """From each run's arm, FPR, data set, seed and result. The tables are computed from this text alone."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_KEYS, *Run._fields])
    writer.writerows([*arm, *place, *(f"{value:.6g}" for value in run)] for arm, *place, run in runs)
    return text.getvalue()


class Results:
    def __init__(self, text: str):
        self._runs: dict[tuple[Arm, float, str], dict[int, list[float]]] = defaultdict(dict)
        for row in csv.DictReader(io.StringIO(text)):
            cell = Arm(row["model"], row["loss"]), float(row["fpr"]), row["data"]
            self._runs[cell][int(row["seed"])] = [float(row[name]) for name in Run._fields]
        self.datasets = list(dict.fromkeys(dataset for *_, dataset in self._runs))
        self.seeds = sorted({seed for by_seed in self._runs.values() for seed in by_seed})

    def of(self, arm: Arm, fpr: float, field: str) -> np.ndarray:
        """A field of the runs, with a row for each data set and a column for each seed."""
        at = Run._fields.index(field)
        return np.array([[self._runs[arm, fpr, data][seed][at] for seed in self.seeds] for data in self.datasets])

    def gains(self, comparison: Comparison) -> dict[float, Gain]:
        """For each FPR that both arms have."""
        first, second = comparison.arms
        fprs = [fpr for fpr in first.fprs if fpr in second.fprs]
        tpr, auc = ({fpr: self.of(first, fpr, m) - self.of(second, fpr, m) for fpr in fprs} for m in ("tpr", "auc"))
        intervals = [interval(row) for fpr in fprs for row in tpr[fpr]]
        judged = map(Difference, intervals, verdicts(intervals))
        return {
            fpr: Gain(
                interval(tpr[fpr].mean(axis=0)),
                interval(auc[fpr].mean(axis=0)),
                {data: next(judged) for data in self.datasets},
            )
            for fpr in fprs
        }
