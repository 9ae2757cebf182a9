"""The features of cases: those that a run did not test, and those that its failures share."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..._families import BUILT_IN
from ..._request import OBJECTIVES
from .._cases.case import SEVERAL_ROOTS, Case
from .._cases.sizes import LOW_RATE, SIZE_CLASSES, VERY_LOW_RATE
from .._judging.reference import Reference

_BY_CHANCE = 0.01  # failures share a feature that says nothing less often than this
_ORDERS = "on shuffled scores", "on sorted scores"
_RATES = "at a low rate", "at a very low rate"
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
        "a multiple of 2,048 scores": case.labels.size % 2**11 == 0,
        **{name: tag in case.tags for tag, name in _TAGS.items()},
    }


def untested(any_case: Case, decided: Sequence[Case]) -> list[str]:
    """The features, the built-in families and the crossings with a size that none of the decided cases has."""
    tested = list(map(_features, decided))
    found = [name for name in _features(any_case) if not any(features[name] for features in tested)]
    absent = {kind for kind, _ in BUILT_IN.values()} - {type(case.family).__name__ for case in decided}
    found += sorted(kind for kind in absent if not any(name.startswith(kind) for name in found))
    return found + [name for name in _uncrossed(decided) if name not in found]


def _uncrossed(decided: Sequence[Case]) -> list[str]:
    """Within the objectives that were tested. A crossing that some family met, and others did not, names those."""
    objectives = {case.objective for case in decided}
    met: dict[str, set[tuple[int, str, str]]] = defaultdict(set)
    for case in decided:
        met[_family_title(case)] |= _crossings(case)
    by_any = set[tuple[int, str, str]]().union(*met.values())
    found = []
    for least in SIZE_CLASSES:
        lacking = [
            f"{objective} {how}"
            for objective in OBJECTIVES
            for how in (_ORDERS if objective == "aoc" else _ORDERS + _RATES)
            if objective in objectives and (least, objective, how) not in by_any
        ]
        if not any(size >= least for size, *_ in by_any):
            found.append(f"more than {least:,} scores")
            break
        if lacking:
            found.append(f"with more than {least:,} scores: {', '.join(lacking)}")
    if behind := [title for title, own in met.items() if own != by_any]:
        found.append(f"every size with every objective, for {', '.join(behind)} (declare a family to test that)")
    return found


def _crossings(case: Case) -> set[tuple[int, str, str]]:
    """Its size class and objective, with its order and with the kind of its rate."""
    passed = [least for least in SIZE_CLASSES if case.scores.size > least]
    if not passed:
        return set()
    steps = np.diff(case.scores)
    hows = [_ORDERS[bool((steps >= 0).all() or (steps <= 0).all())]]
    for rate in np.ravel(case.rate or []):
        tail = min(rate, 1 - rate) if case.objective == "fpr_at_tpr" else rate
        if tail <= LOW_RATE:
            hows.append(_RATES[bool(tail <= VERY_LOW_RATE)])
    return {(passed[-1], case.objective, how) for how in hows}


def _family_title(case: Case) -> str:
    family = case.family
    if family.has_bandwidths:
        return f"KDE ({family.bandwidth_rule}{'' if family.freezes_bandwidths else ', adaptive'})"
    return type(family).__name__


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
