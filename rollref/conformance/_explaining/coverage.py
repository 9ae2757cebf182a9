"""The features of cases: those that a run did not test, and those that its failures share."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._batch import OBJECTIVES
from .._cases.case import Case
from .._judging.reference import Reference

_BY_CHANCE = 0.01  # failures share a feature that says nothing less often than this


def _rule(name: str) -> Callable[[Case], bool]:
    return lambda case: case.family.bandwidth_rule == name


def _objective(name: str) -> Callable[[Case], bool]:
    return lambda case: case.objective == name


def _tag(name: str) -> Callable[[Case], bool]:
    return lambda case: name in case.tags


_FEATURES: dict[str, Callable[[Case], bool]] = {
    "given bandwidths": _rule("given"),
    **{f"the rule {name}": _rule(name) for name in ("silverman", "isj", "kdepy", "isj-logistic")},
    "the adaptive gradient": _tag("adaptive"),
    "widen": lambda case: getattr(case.family, "widen", 1) != 1,
    "normalize=False": lambda case: "bandwidth-rule" in case.tags and not getattr(case.family, "normalize", True),
    "ddof=0": lambda case: case.family.bandwidth_rule != "given" and getattr(case.family, "ddof", None) == 0,
    "ddof=1": lambda case: case.family.bandwidth_rule != "given" and getattr(case.family, "ddof", None) == 1,
    "Gaussian": lambda case: case.family.name == "gaussian",
    "Beta on probabilities": lambda case: case.family.takes_probabilities,
    "Beta on logits": lambda case: case.family.name == "beta" and not case.family.takes_probabilities,
    **{name: _objective(name) for name in OBJECTIVES},
    "several rates": lambda case: np.size(case.rate) > 1,
    "rates below 0.01": lambda case: bool(case.rate is not None and np.min(case.rate) < 0.01),
    "a class of one score": lambda case: case.labels.sum() in (1, case.labels.size - 1),
    "more than 1,024 scores": lambda case: case.labels.size > 2**10,
    "more than 65,536 scores": _tag("large"),
    "ties": _tag("ties"),
    "gaps": _tag("gap"),
    "far tails": _tag("far-tail"),
    "saturated scores": _tag("saturated"),
    "a tight class": _tag("tight"),
    "a constant class": _tag("constant"),
    "all scores equal": _tag("all-equal"),
}


def untested(decided: Sequence[Case]) -> list[str]:
    """The features that none of these cases has."""
    return [name for name, present in _FEATURES.items() if not any(map(present, decided))]


def needs(failures: Sequence[Reference], passes: Sequence[Reference]) -> list[str]:
    """What all these failures have and passes lack. Each feature is weighed on the passes that have those before it."""
    shared, left, found = set.intersection(*map(_features, failures)), list(map(_features, passes)), []
    while shared and left:
        counts = {name: sum(name in features for features in left) for name in sorted(shared)}
        rarest = min(counts, key=counts.__getitem__)
        if ((counts[rarest] + 1) / (len(left) + 1)) ** len(failures) > _BY_CHANCE:
            break
        found.append(rarest)
        left = [features for features in left if rarest in features]
    return found


def _features(model: Reference) -> set[str]:
    case, sizes = model.case, [scores.size for scores in model.classes]
    finer = {
        "a bandwidth rule": "bandwidth-rule" in case.tags,
        "the cap": any(getattr(fit, "capped", False) for fit in model.fits),
        "scores that span less than 0.01": np.ptp(case.scores) < 0.01,
        "scores beyond 1,000": np.abs(case.scores).max() > 1000,
        "more than 1,024 negatives": sizes[0] > 2**10,
        "more than 1,024 positives": sizes[1] > 2**10,
    }
    return {name for name, present in _FEATURES.items() if present(case)} | {name for name in finer if finer[name]}
