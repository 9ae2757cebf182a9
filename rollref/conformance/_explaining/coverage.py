"""What a run did not test."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._batch import OBJECTIVES
from .._cases.case import Case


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
    "rates below 0.01": lambda case: bool(case.rate and np.min(case.rate) < 0.01),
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
