"""The part of a backend that runs outside its framework: which cases it takes, and ISJ through KDEpy."""

import numpy as np
from KDEpy.bw_selection import improved_sheather_jones

from rollref import KDE
from rollref.conformance import Case


def supported_kde(case: Case) -> KDE:
    """The case's family, unless the examples decline it."""
    family = case.family
    if not isinstance(family, KDE) or family.bandwidth in ("kdepy", "isj-logistic") or callable(family.bandwidth):
        raise NotImplementedError("only KDE, with given, Silverman or ISJ bandwidths")
    return family


def frozen_bandwidths(case: Case) -> tuple[float, float] | None:
    """(h0, h1), or None when the framework is to apply Silverman's rule itself."""
    family = supported_kde(case)
    if isinstance(family.bandwidth, float | tuple):
        h0, h1 = family.widen * np.broadcast_to(family.bandwidth, 2)
        return h0, h1
    if family.bandwidth == "silverman":
        return None
    if family.gradient == "adaptive":
        raise NotImplementedError("no gradient through ISJ")
    scale = case.scores.std(ddof=family.ddof) if family.normalize and np.ptp(case.scores) else 1.0
    h0, h1 = (family.widen * scale * max(isj(case.scores[case.labels == k] / scale), 1e-4) for k in (0, 1))
    return h0, h1


def isj(scores: np.ndarray) -> float:
    if np.ptp(scores) == 0:
        return 1.0
    try:
        with np.errstate(all="ignore"):
            return float(improved_sheather_jones(scores[:, None]))
    except ValueError:
        return float(1.06 * scores.std() * scores.size**-0.2)
