"""The differences that `protocol_design` asks for, from every seed's result."""

from typing import NamedTuple

import numpy as np

from . import protocol_design as design
from .further_tasks import TASKS
from .protocol_csv import from_csv
from .protocol_design import Arm, Comparison, Target
from .protocol_runs import Run
from .statistics import Interval, interval, verdicts


class Difference(NamedTuple):
    """Of the target's test metric, on one data set."""

    interval: Interval
    verdict: str


class Gain(NamedTuple):
    """One comparison, for one target and one group of data sets. The two intervals are over those sets."""

    mean: Interval
    auc: Interval
    by_data: dict[str, Difference]

    @property
    def each(self) -> list[float]:
        return [found.mean for found, _ in self.by_data.values()]

    @property
    def verdict(self) -> str:
        if not abs(self.mean.mean) > self.mean.half:
            return "not resolved"
        return "gain" if self.mean.mean > 0 else "loss"


class Results:
    def __init__(self, text: str):
        self._runs = from_csv(text)
        names = list(dict.fromkeys(data for _, _, data, _ in self._runs))
        self.datasets = {
            group: [n for n in names if (n in TASKS) == (group == design.FURTHER)] for group in design.GROUPS
        }
        self.seeds = sorted({seed for *_, seed in self._runs})

    def of(self, arm: Arm, target: Target, group: str, field: str) -> np.ndarray:
        """A field of the runs, with a row for each data set and a column for each seed."""
        runs = ([self._run(arm, target, data, seed) for seed in self.seeds] for data in self.datasets[group])
        return np.array([[getattr(run, field) for run in row] for row in runs])

    def _run(self, arm: Arm, target: Target, data: str, seed: int) -> Run:
        if arm.loss == design.BETTER:  # of equals, the rival
            both = (self._run(arm._replace(loss=loss), target, data, seed) for loss in (design.TUNED, design.ROLL))
            return max(both, key=lambda run: run.validation)
        if (run := self._runs.get((arm, str(target), data, seed))) is None:
            raise ValueError(f"there is no run of {arm.model}, {arm.loss} for {target} on {data!r} with seed {seed}")
        return run

    def gains(self, comparison: Comparison, group: str) -> dict[Target, Gain]:
        """For each target that both arms have."""

        def differences(target: Target, field: str) -> np.ndarray:
            return np.subtract(*(self.of(arm, target, group, field) for arm in comparison))

        targets = comparison.targets
        by_set = [interval(row, design.TEST_OVER_REST) for target in targets for row in differences(target, "test")]
        judged = map(Difference, by_set, verdicts(by_set))
        return {
            target: Gain(
                interval(differences(target, "test").mean(axis=1)),
                interval(differences(target, "auc").mean(axis=1)),
                {data: next(judged) for data in self.datasets[group]},
            )
            for target in targets
        }
