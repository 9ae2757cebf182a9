"""Known mistakes in the bandwidths, or in the fitted parameters."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ...._batch import Floats
from ...._families.bandwidth import NARROWEST, kdepy_silverman
from ...._families.gaussian import Gaussian
from ...._families.kde import KDE
from ..._judging.comparison import Comparison
from ..._judging.reference import Reference, reference
from ..._judging.stages import BANDWIDTHS, LOSS, THRESHOLDS
from ..._judging.verdict import FAILED, judge
from .mistake import Mistakes

MISTAKES = Mistakes(BANDWIDTHS)
_TOO_MANY_TO_REFIT = 10**5  # scores; fifteen more fits of so many would take seconds


def _refitted(model: Reference, **changes: Any) -> Reference:
    """The model with fits to a changed case."""
    case = replace(model.case, **changes)
    return replace(model, case=case, fits=reference(case).fits)


def _normaliser(comparison: Comparison, family: KDE) -> float:
    """What the scores are divided by before a rule sees them."""
    std = comparison.rounding.batch.sample_std(family.ddof)
    return std if family.normalize and std else 1.0


def _uses_silverman(model: Reference) -> list[bool]:
    return [fit.rule == "silverman" for fit in model.fits]


def _with_another_silverman(model: Reference, family: KDE, theirs: Floats, normaliser: float) -> Reference:
    """With these bandwidths, capped and widened, wherever Silverman's rule applied."""
    theirs = family.widen * np.maximum(theirs, NARROWEST * normaliser)
    return model.with_bandwidths(np.where(_uses_silverman(model), theirs, model.bandwidths))


@MISTAKES.known(
    "labels swapped",
    "The backend takes label 0 for the positive class.",
    ["alone", "with bandwidths"],
    stages=(BANDWIDTHS, THRESHOLDS, LOSS),  # a given pair of bandwidths can stay right
)
def _labels_swapped(variant: str, comparison: Comparison) -> Reference | None:
    model = comparison.model
    if variant == "with bandwidths" and model.case.family.bandwidth_rule != "given":
        return None
    swapped = _refitted(model, labels=np.where(model.case.labels == 1, 0, 1))
    return swapped if variant == "alone" else swapped.with_bandwidths(model.bandwidths[::-1])


@MISTAKES.known(
    "wrong ddof",
    "Use the case's ddof, and 0 inside Silverman's rule. torch.std defaults to 1, np.std to 0.",
    [(1, 0), (0, 0), (None, 1), (1, 1), (0, 1), (None, None)],
)
def _wrong_ddof(variant: tuple[int | None, int | None], comparison: Comparison) -> Reference | None:
    """A variant is the ddof of the batch or the Gaussian, and that inside Silverman's rule. None is the case's."""
    model, family = comparison.model, comparison.model.case.family
    if not isinstance(family, KDE | Gaussian) or family.bandwidth_rule == "given":
        return None
    outer, inner = (family.ddof if ddof is None else ddof for ddof in variant)
    if outer != family.ddof:
        family = replace(family, ddof=outer)
        model = _refitted(model, family=family)
    if inner and isinstance(family, KDE) and any(_uses_silverman(model)):
        theirs = np.array([1.06 * s.std(ddof=min(1, s.size - 1)) * s.size**-0.2 for s in model.classes])
        model = _with_another_silverman(model, family, theirs, _normaliser(comparison, family))
    return None if model is comparison.model else model


@MISTAKES.known("KDEpy's Silverman", "The thesis's rule is 1.06 * std * n^(-1/5). KDEpy's silvermans_rule is another.")
def _kdepy_silverman(comparison: Comparison) -> Reference | None:
    model, family = comparison.model, comparison.model.case.family
    if not isinstance(family, KDE) or not any(_uses_silverman(model)):
        return None
    unit = _normaliser(comparison, family)
    theirs = np.array([unit * kdepy_silverman(s / unit) if np.ptp(s) else 0 for s in model.classes])
    return _with_another_silverman(model, family, theirs, unit)


@MISTAKES.known(
    "epsilon in the std",
    "Divide by the batch's standard deviation itself, or by 1 if all scores are equal.",
    list(product(["floor", "added", "under the root"], [1e-4, 1e-5, 1e-6, 1e-8, 1e-12])),
)
def _epsilon(variant: tuple[str, float], comparison: Comparison) -> Reference | None:
    (how, eps), model, family = variant, comparison.model, comparison.model.case.family
    if not isinstance(family, KDE) or family.bandwidth_rule == "given" or not family.normalize:
        return None
    std = comparison.rounding.batch.sample_std(family.ddof)
    theirs = {"floor": max(std, eps), "added": std + eps, "under the root": (std**2 + eps) ** 0.5}[how]
    if abs(theirs - std) <= comparison.limits.eps * std or model.case.scores.size > _TOO_MANY_TO_REFIT:
        return None
    if not std and judge(comparison).status != FAILED:  # a backend may treat all-equal scores apart, or may not
        return None
    normalised = replace(model.case, scores=model.case.scores / theirs, family=replace(family, normalize=False))
    return model.with_bandwidths(theirs * reference(normalised).bandwidths)


@MISTAKES.known("widen ignored", "`widen` multiplies both bandwidths, after the cap.")
def _widen_ignored(comparison: Comparison) -> Reference | None:
    model, family = comparison.model, comparison.model.case.family
    if not isinstance(family, KDE) or family.widen == 1:
        return None
    return model.with_bandwidths(model.bandwidths / family.widen)


@MISTAKES.known(
    "v used as h", "The kernel is sigmoid((t - s)/h). Cases give h; the thesis's v is 1/h.", ["raw", "normalised"]
)
def _v_for_h(units: str, comparison: Comparison) -> Reference | None:
    model, family = comparison.model, comparison.model.case.family
    if not isinstance(family, KDE):
        return None
    unit = 1 if units == "raw" else _normaliser(comparison, family)
    return model.with_bandwidths(unit**2 / model.bandwidths)


@MISTAKES.known("bandwidths swapped", "The pair is (h0, h1): the negatives' bandwidth comes first.", kde_only=True)
def _swapped(comparison: Comparison) -> Reference:
    return comparison.model.with_bandwidths(comparison.model.bandwidths[::-1])
