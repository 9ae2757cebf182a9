"""The features of cases: those that a run did not test, and those that its failures share."""

from collections.abc import Sequence

import numpy as np

from ..._request import OBJECTIVES
from .._cases.case import SEVERAL_ROOTS, Case
from .._judging.reference import Reference

_BY_CHANCE = 0.01  # failures share a feature that says nothing less often than this
_TAGS = {
    "adaptive": "the adaptive gradient",
    "large": "more than 65,536 scores",
    "ties": "ties",
    "gap": "gaps",
    "far-tail": "far tails",
    "saturated": "saturated scores",
    "tight": "a tight class",
    "constant": "a constant class",
    "all-equal": "all scores equal",
}


def _features(case: Case) -> dict[str, bool]:
    """Whether the case has each of the features that a whole run should test."""
    family, rule = case.family, case.family.bandwidth_rule
    return {
        "given bandwidths": rule == "given",
        **{f"the rule {name}": rule == name for name in ("silverman", "isj", "kdepy", "isj-logistic")},
        "ISJ with several roots": SEVERAL_ROOTS in case.tags,
        "widen": getattr(family, "widen", 1) != 1,
        "normalize=False": "bandwidth-rule" in case.tags and not getattr(family, "normalize", True),
        **{f"ddof={ddof}": rule != "given" and getattr(family, "ddof", None) == ddof for ddof in (0, 1)},
        "Gaussian": family.name == "gaussian",
        "Beta on probabilities": family.takes_probabilities,
        "Beta on logits": family.name == "beta" and not family.takes_probabilities,
        **{name: case.objective == name for name in OBJECTIVES},
        "several rates": np.size(case.rate) > 1,
        "rates below 0.01": case.rate is not None and np.min(case.rate) < 0.01,
        "a class of one score": case.labels.sum() in (1, case.labels.size - 1),
        "more than 1,024 scores": case.labels.size > 2**10,
        **{name: tag in case.tags for tag, name in _TAGS.items()},
    }


def untested(any_case: Case, decided: Sequence[Case]) -> list[str]:
    """The features that none of the decided cases has."""
    tested = list(map(_features, decided))
    return [name for name in _features(any_case) if not any(features[name] for features in tested)]


def needs(failures: Sequence[Reference], passes: Sequence[Reference]) -> list[str]:
    """What all these failures have and passes lack. Each feature is weighed on the passes that have those before it."""
    shared, left, found = set.intersection(*map(_traits, failures)), list(map(_traits, passes)), []
    while shared and left:
        counts = {name: sum(name in traits for traits in left) for name in sorted(shared)}
        rarest = min(counts, key=counts.__getitem__)
        if ((counts[rarest] + 1) / (len(left) + 1)) ** len(failures) > _BY_CHANCE:
            break
        found.append(rarest)
        left = [traits for traits in left if rarest in traits]
    return found


def _traits(model: Reference) -> set[str]:
    """The features that the case has, with some finer ones."""
    case, (negatives, positives) = model.case, model.classes
    finer = {
        "a bandwidth rule": "bandwidth-rule" in case.tags,
        "the cap": any(getattr(fit, "capped", False) for fit in model.fits),
        "scores that span less than 0.01": np.ptp(case.scores) < 0.01,
        "scores beyond 1,000": np.abs(case.scores).max() > 1000,
        "more than 1,024 negatives": negatives.size > 2**10,
        "more than 1,024 positives": positives.size > 2**10,
    }
    return {name for name, present in (_features(case) | finer).items() if present}
