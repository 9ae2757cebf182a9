"""Known mistakes in the bandwidths, or in the fitted parameters."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, cast

import numpy as np

from ...._batch import Floats
from ...._families.bandwidth import CAPPED_H, kdepy_silverman
from ...._families.kde import KDE
from ...._families.protocol import with_settings
from ....equations.sheather_jones import isj_candidates
from ..._judging.answer import BANDWIDTHS, LOSS, THRESHOLDS
from ..._judging.comparison import Comparison
from ..._judging.reference import Reference, reference
from ..._judging.verdict import FAILED, judge
from .mistake import mistake

_TOO_MANY_TO_REFIT = 10**5  # scores; fifteen more fits of so many would take seconds


def _refitted(model: Reference, **changes: Any) -> Reference:
    """The model with fits to a changed case."""
    case = replace(model.case, **changes)
    return replace(model, case=case, fits=reference(case).fits)


def _with_another_silverman(model: Reference, rule: Callable[[Floats], float]) -> Reference:
    """With this rule wherever Silverman's applied."""
    applied = [fit.rule == "silverman" for fit in model.fits]
    if not any(applied):
        return model
    # A class whose rule is another may be constant, and its value is not used.
    family = with_settings(model.case.family, bandwidth=lambda s: rule(s) if np.ptp(s) else 1, gradient="frozen")
    return model.with_bandwidths(np.where(applied, _refitted(model, family=family).bandwidths, model.bandwidths))


@mistake(
    "labels swapped",
    "The backend takes label 0 for the positive class.",
    BANDWIDTHS,
    THRESHOLDS,
    LOSS,  # a given pair of bandwidths can stay right
    variants=["alone", "with bandwidths"],
)
def _labels_swapped(variant: str, comparison: Comparison) -> Reference | None:
    model = comparison.model
    if variant == "with bandwidths" and model.case.family.bandwidth_rule != "given":
        return None
    swapped = _refitted(model, labels=np.where(model.case.labels == 1, 0, 1))
    return swapped if variant == "alone" else swapped.with_bandwidths(model.bandwidths[::-1])


@mistake(
    "wrong ddof",
    "Use the case's ddof, and 0 inside Silverman's rule. torch.std defaults to 1, np.std to 0.",
    BANDWIDTHS,
    variants=[(1, 0), (0, 0), (None, 1), (1, 1), (0, 1), (None, None)],
)
def _wrong_ddof(variant: tuple[int | None, int | None], comparison: Comparison) -> Reference | None:
    """A variant is the ddof of the batch or the Gaussian, and that inside Silverman's rule. None is the case's."""
    model, family = comparison.model, comparison.model.case.family
    if not hasattr(family, "ddof") or family.bandwidth_rule == "given":
        return None
    outer, inner = (family.ddof if ddof is None else ddof for ddof in variant)
    if outer != family.ddof:
        model = _refitted(model, family=with_settings(family, ddof=outer))
    if inner and family.has_bandwidths:
        model = _with_another_silverman(model, lambda s: 1.06 * s.std(ddof=1) * s.size**-0.2)
    return None if model is comparison.model else model


@mistake(
    "KDEpy's Silverman",
    "The thesis's rule is 1.06 * std * n^(-1/5). KDEpy's silvermans_rule is another.",
    BANDWIDTHS,
    kde_only=True,
)
def _kdepy_silverman(comparison: Comparison) -> Reference:
    return _with_another_silverman(comparison.model, kdepy_silverman)


@mistake(
    "epsilon in the std",
    "Divide by the batch's standard deviation itself, or by 1 if all scores are equal.",
    BANDWIDTHS,
    variants=list(product(["floor", "added", "under the root"], [1e-4, 1e-5, 1e-6, 1e-8, 1e-12])),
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


@mistake(
    "another ISJ root",
    "On ties ISJ has several roots. Take the one that Brent's method reaches, as in rollref.equations.isj.",
    BANDWIDTHS,
)
def _another_root(comparison: Comparison) -> Reference | None:
    """Under whichever pair of roots comes nearest to the answer."""
    model, family = comparison.model, comparison.model.case.family
    if not isinstance(family, KDE) or family.bandwidth not in ("isj", "kdepy"):
        return None
    unit, choices = (comparison.rounding.batch.sample_std(family.ddof) if family.normalize else 0) or 1.0, []
    for scores, fit in zip(model.classes, model.fits, strict=True):
        roots = [] if fit.fallback else isj_candidates(scores / unit)
        choices.append([family.widen * unit * max(h, CAPPED_H) for h in roots] if len(roots) > 1 else [fit.bandwidth])
    others = [model.with_bandwidths(pair) for pair in product(*choices)]
    return (
        min(others, key=lambda other: np.abs(other.right_answer[1] - comparison.answer.grad).max())
        if others[1:]
        else None
    )


@mistake("widen ignored", "`widen` multiplies both bandwidths, after the cap.", BANDWIDTHS)
def _widen_ignored(comparison: Comparison) -> Reference | None:
    model, family = comparison.model, comparison.model.case.family
    if not isinstance(family, KDE) or family.widen == 1:
        return None
    return model.with_bandwidths(model.bandwidths / family.widen)


@mistake(
    "v used as h",
    "The kernel is sigmoid((t - s)/h). Cases give h; the thesis's v is 1/h.",
    BANDWIDTHS,
    variants=["raw", "normalised"],
    kde_only=True,
)
def _v_for_h(units: str, comparison: Comparison) -> Reference | None:
    model, family = comparison.model, cast(KDE, comparison.model.case.family)
    std = comparison.rounding.batch.sample_std(family.ddof)
    unit = std if units == "normalised" and family.normalize and std else 1.0
    return model.with_bandwidths(unit**2 / model.bandwidths)


@mistake("bandwidths swapped", "The pair is (h0, h1): the negatives' bandwidth comes first.", BANDWIDTHS, kde_only=True)
def _swapped(comparison: Comparison) -> Reference:
    return comparison.model.with_bandwidths(comparison.model.bandwidths[::-1])
