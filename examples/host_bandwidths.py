"""The part of a backend that runs outside its framework: which cases it takes, and ISJ through KDEpy."""

import numpy as np
from KDEpy.bw_selection import improved_sheather_jones

from rollref import KDE
from rollref.conformance import Case


def frozen_bandwidths(case: Case) -> tuple[float, float] | None:
    """(h0, h1), or None when the framework is to apply Silverman's rule itself."""
    family = case.family
    if not isinstance(family, KDE) or family.bandwidth in ("kdepy", "isj-logistic"):
        raise NotImplementedError("only KDE, with given, Silverman or ISJ bandwidths")
    if isinstance(family.bandwidth, tuple):
        return family.widen * family.bandwidth[0], family.widen * family.bandwidth[1]
    if family.bandwidth == "silverman":
        return None
    scale, found = case.scores.std(ddof=family.ddof) if family.normalize else 1.0, []
    for label in 0, 1:
        scores = case.scores[case.labels == label] / scale
        try:
            with np.errstate(all="ignore"):
                h = improved_sheather_jones(scores[:, None])
        except ValueError:
            h = 1.06 * scores.std() * scores.size**-0.2 if np.ptp(scores) else 1.0
        found.append(float(family.widen * scale * max(h, 1e-4)))
    return found[0], found[1]
