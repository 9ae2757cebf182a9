"""Check the thesis's properties on your own batch.

The checks use the AOC loss, or a point loss if given `fpr` or `tpr`. A loss or a gradient that is not finite fails
every one of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._batch import Floats, as_batch, as_labels, by_class
from ._families.kde import KDE
from ._families.protocol import Family, with_settings
from ._numerics.differences import directional_derivative
from ._numerics.short_floats import keep_bits
from ._numerics.underflow import allows_underflow
from ._objectives import evaluate
from ._request import AOC, EXACT_AOC, Request, Result, request_at

__all__ = [
    "Finding",
    "gradient_balance",
    "gradient_is_derivative",
    "normalization_invariance",
    "quadrature_bound",
    "sign_correctness",
    "verify",
]

_TOLERANCE = 1e-9  # relative; far above rounding, and far below any real departure
_UNDERFLOW = 1e-280  # a sum below this may have lost terms to underflow, so it is not compared relatively
_THRESHOLD_ULPS = 50  # how far a returned threshold can be from the one used, with room for a steep density
_BLURRED = 0.1  # of a width; a threshold rounded by more than this says nothing of the density there
_QUADRATURE_BOUND = 0.01  # the thesis's: the step of the 99-point rule
_STD_BITS = 8  # with the scores cut to the other 45 of float64's 53, their product is exact

_DERIVATIVE_TOLERANCE = 1e-6  # of the gradient's length: central differences in float64 are good to about 1e-8
_DOUBTS = 3  # the differences' estimate of their own error can be low by this factor
_UNRESOLVED = 1e-3  # differences that are less sure than this cannot confirm a gradient
_EVERY_SCORE = 40  # up to this many scores, each is moved on its own
_LARGEST_ENTRIES, _RANDOM_DIRECTIONS = 6, 10  # what is moved in a larger batch, besides each class and its ends


@dataclass(frozen=True)
class Finding:
    """One property on one batch. Print it to read it.

    Attributes
    ----------
    name, label : str
        The property's name, and the thesis's label for it.
    holds : bool or None
        Whether it holds here, or None if it cannot be tested.
    value : float or None
        The measured figure.
    evidence : str
        That figure in words.
    exemption : str
        Why the thesis does not promise it for this family and batch. It is empty if the thesis does.
    promised : bool
        Whether there is no exemption.
    ok : bool
        False only when a promised property fails.

    Examples
    --------
    >>> from rollref import Gaussian, properties
    >>> finding = properties.sign_correctness([-1, 1, 2, 4], [0, 0, 1, 1], family=Gaussian(), fpr=0.05)
    >>> finding.holds, finding.promised, finding.ok
    (False, False, True)
    """

    name: str
    label: str
    holds: bool | None
    value: float | None
    evidence: str
    exemption: str = ""

    @property
    def promised(self) -> bool:
        return not self.exemption

    @property
    def ok(self) -> bool:
        """False only when a promised property fails."""
        return bool(self.holds) or not self.promised

    def __str__(self) -> str:
        verdict = {True: "holds", False: "FAILS" if self.promised else "does not hold", None: "not tested"}[self.holds]
        exemption = "" if self.promised else f"\n  not promised: {self.exemption}"
        return f"{self.name} ({self.label}): {verdict}\n  {self.evidence}{exemption}"


def verify(
    scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE(), fpr: Any = None, tpr: Any = None
) -> list[Finding]:
    """The thesis's four properties: balance, signs, normalisation invariance and the quadrature bound.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    fpr, tpr : float, optional
        Check the loss at this FPR or this TPR. With neither, the AOC loss is checked.

    Returns
    -------
    list of Finding
        One for each property, in that order.

    Examples
    --------
    >>> from rollref import KDE, properties
    >>> [finding.holds for finding in properties.verify([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1], family=KDE("silverman"))]
    [True, True, True, True]
    """
    checks = gradient_balance, sign_correctness, normalization_invariance
    findings = [check(scores, labels, family=family, fpr=fpr, tpr=tpr) for check in checks]
    return [*findings, quadrature_bound(scores, labels, family=family)]


@allows_underflow
def gradient_balance(
    scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE(), fpr: Any = None, tpr: Any = None
) -> Finding:
    """The class sums of the gradient cancel, and each is as large as the density at tau (prop:gradient-balance).

    It is promised for a fit that moves rigidly with its scores. For a `Custom` family, that is measured.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    fpr, tpr : float, optional
        Check the loss at this FPR or this TPR. With neither, the AOC loss is checked.

    Returns
    -------
    Finding
        Its `value` is the total of the two sums, over the gradient's absolute mass.

    Examples
    --------
    >>> from rollref import properties
    >>> properties.gradient_balance([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1], fpr=0.25).holds
    True
    """
    result = _loss(request := request_at(fpr, tpr), scores, labels, family)
    left, evidence = imbalance(result.grad.ravel(), as_labels(labels))
    mass = float(np.abs(result.grad).sum()) + _cancelled(request, scores, labels, family) + _UNDERFLOW
    holds, translates = left <= _TOLERANCE * mass, family.translates(result.fits)
    # An adaptive gradient can pass through the batch's std, and so through both classes.
    if translates and not family.adapts_bandwidths:
        measured, tau = result.fits[1 - request.fixed], result.thresholds
        size = measured.pdf(tau).sum() / request.divisor
        blur = _THRESHOLD_ULPS * np.spacing(np.abs(tau).max()) / measured.width
        if blur < _BLURRED and not abs(by_class(result.grad, labels)[0].sum() - size) <= (_TOLERANCE + 2 * blur) * mass:
            holds, evidence = False, f"{evidence}, but the density at the threshold is {size:.6g}"
    exemption = "" if translates else "this fit does not move rigidly with its scores"
    return _finding("gradient balance", "prop:gradient-balance", holds, left / mass, evidence, exemption, result)


@allows_underflow
def sign_correctness(
    scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE(), fpr: Any = None, tpr: Any = None
) -> Finding:
    """No negative is pushed up, nor positive down (obs:gradient-sign-correctness).

    It is promised for KDE with the frozen gradient.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    fpr, tpr : float, optional
        Check the loss at this FPR or this TPR. With neither, the AOC loss is checked.

    Returns
    -------
    Finding
        Its `value` is the number of scores that are pushed the wrong way.

    Examples
    --------
    >>> from rollref import properties
    >>> properties.sign_correctness([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1]).value
    0
    """
    result = _loss(request_at(fpr, tpr), scores, labels, family)
    count, evidence = wrong_signs(result.grad.ravel(), as_labels(labels))
    exemption = "" if family.freezes_bandwidths else "only KDE's frozen-bandwidth gradient guarantees the signs"
    label = "obs:gradient-sign-correctness"
    return _finding("sign correctness", label, count == 0, count, evidence, exemption, result)


@allows_underflow
def normalization_invariance(
    scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE(), fpr: Any = None, tpr: Any = None
) -> Finding:
    """Dividing the scores by their standard deviation changes nothing (prop:normalization-invariance).

    It is promised for a fit that scales with its scores, which ISJ's does not. The raw scores, with `normalize` off,
    are compared with scores divided by hand, and for KDE with `normalize=True`. Given bandwidths are divided along with
    the scores.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    fpr, tpr : float, optional
        Check the loss at this FPR or this TPR. With neither, the AOC loss is checked.

    Returns
    -------
    Finding
        Its `value` is the largest change: of the loss, or of the gradient relative to its largest entry.

    Examples
    --------
    >>> from rollref import KDE, properties
    >>> properties.normalization_invariance([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1], family=KDE("silverman")).holds
    True
    """
    name, label = "normalisation invariance", "prop:normalization-invariance"
    given = _loss(request := request_at(fpr, tpr), scores, labels, family)
    if family.has_own_scale or not family.translates(given.fits):
        evidence, exemption = "its scores are never normalised", "the fit is tied to its own scale"
        return _finding(name, label, None, None, evidence, exemption, given)

    unit, std = _normalised_by_hand(scores, exact_multiple=family.scale_equivariant)
    for_raw = for_unit = with_settings(family, normalize=False) if family.has_bandwidths else family
    if family.bandwidth_rule == "given" and given.bandwidths:
        for_unit = with_settings(for_raw, bandwidth=np.divide(given.bandwidths, std), widen=1)
    raw, by_hand = _loss(request, unit * std, labels, for_raw), _loss(request, unit, labels, for_unit)
    normalised = [replace(by_hand, grad=by_hand.grad / std)]
    if family.has_bandwidths:
        normalised.append(_loss(request, unit * std, labels, with_settings(family, normalize=True)))

    largest = np.abs(raw.grad).max() + _cancelled(request, unit * std, labels, for_raw) + _UNDERFLOW / min(std, 1)
    loss_changes = [abs(other.loss - raw.loss) / (raw.loss + _UNDERFLOW) for other in normalised]
    grad_changes = [np.abs(other.grad - raw.grad).max() / largest for other in normalised]
    change = float(np.max([loss_changes, grad_changes]))
    evidence = f"the loss is {raw.loss:.6g} raw and {normalised[-1].loss:.6g} normalised; largest change {change:.1e}"
    exemption = _why_not_equivariant(family, [raw, *normalised])
    return _finding(name, label, change <= _TOLERANCE, change, evidence, exemption, given, raw, *normalised)


def _normalised_by_hand(scores: ArrayLike, *, exact_multiple: bool) -> tuple[Floats, float]:
    """The scores over their standard deviation, and that. As an `exact_multiple`, rounding can raise no alarm."""
    values = np.asarray(scores, dtype=float).ravel()
    if np.ptp(values) <= np.abs(values).min():
        values = values - values[0]  # exact, and a shift changes no loss
    size = np.abs(values).max()
    std = float(size * (values / size).std()) if size else 1.0
    if not exact_multiple:
        return values / std, std
    std = float(keep_bits(std, _STD_BITS))
    return keep_bits(values / std, 53 - _STD_BITS), std


def _why_not_equivariant(family: Family, results: list[Result]) -> str:
    """Why the proposition's hypothesis fails for these fits, or an empty string."""
    if not family.scale_equivariant:
        reason = "the fit is not known to be scale-equivariant"
        return f"{reason}, and ISJ is not; that is why KDE normalises first" if family.has_bandwidths else reason
    fits = [fit for result in results for fit in result.fits]
    if family.has_bandwidths and any(fit.capped or fit.rule == "constant" for fit in fits):
        return "the cap or the h = 1 fallback applied, and neither scales with the scores"
    return ""


@allows_underflow
def quadrature_bound(scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE()) -> Finding:
    """0 <= exact_aoc - aoc_loss <= 0.01, for the same fits (eq:roll-aoc).

    It is promised for every family.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Finding
        Its `value` is that difference.

    Examples
    --------
    >>> from rollref import properties
    >>> round(properties.quadrature_bound([0, 1, 0, 1], [0, 0, 1, 1]).value, 6)
    0.005
    """
    rule = _loss(AOC, scores, labels, family)
    exact = evaluate(EXACT_AOC, as_batch(scores, labels), family.with_fixed_bandwidths(rule.fits), gradient=False).loss
    error = exact - rule.loss
    evidence = f"the exact AOC is {exact:.6g} and the 99-point rule gives {rule.loss:.6g}: a difference of {error:.3g}"
    holds = -_TOLERANCE * exact - _UNDERFLOW <= error <= _QUADRATURE_BOUND + _TOLERANCE
    return _finding("quadrature bound", "eq:roll-aoc", holds, error, evidence, "", rule)


@allows_underflow
def gradient_is_derivative(
    scores: ArrayLike, labels: ArrayLike, *, family: Family = KDE(), fpr: Any = None, tpr: Any = None
) -> Finding:
    """The gradient matches central differences of the loss (eq:roll-gradient).

    It is promised for every family, with a frozen KDE's bandwidths held fixed. An adaptive gradient is not tested where
    ties can make a bandwidth jump. Up to 40 scores are each moved alone. In a larger batch, a few are, and then all
    together in 12 directions.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    fpr, tpr : float, optional
        Check the loss at this FPR or this TPR. With neither, the AOC loss is checked.

    Returns
    -------
    Finding
        Its `value` is the worst miss, as a share of the gradient's length. 1e-6 is allowed, beyond the differences' own
        error.

    Examples
    --------
    >>> from rollref import properties
    >>> properties.gradient_is_derivative([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1]).holds
    True
    """
    name, label = "gradient is the derivative", "eq:roll-gradient"
    result = _loss(request := request_at(fpr, tpr), scores, labels, family)
    values, grad, marks = np.asarray(scores, dtype=float).ravel(), result.grad.ravel(), np.asarray(labels).ravel() == 1
    if family.adapts_bandwidths and _on_a_jump(family, result, values, marks):
        return _finding(name, label, None, None, "some scores are tied", "a bandwidth can jump when they part", result)
    held = family.with_fixed_bandwidths(result.fits) if family.freezes_bandwidths else family
    units = np.where(marks, result.fits[1].width, result.fits[0].width)
    if family.takes_probabilities:  # the widths are in logits
        units = units * values * (1 - values)

    def loss(moved: np.ndarray) -> float:
        return _loss(request, moved, marks, held).loss

    found = np.array(
        [directional_derivative(loss, values, units * d, grad) for d in _directions(grad * units, values, marks)]
    )
    predicted, measured, doubt = found.T
    length = max(
        np.hypot.reduce(grad * units),
        np.abs(measured).max(),
        _cancelled(request, scores, labels, family) * units.min(),
    )
    misses = np.abs(predicted - measured)
    wrong = bool((misses > _DERIVATIVE_TOLERANCE * length + _DOUBTS * doubt).any())
    value = float(misses.max() / (length + _UNDERFLOW))
    if not wrong and not doubt.max() < _UNRESOLVED * length:
        evidence, exemption = "the loss is too flat or too rough here", "differences cannot resolve it"
        return _finding(name, label, None, None, evidence, exemption, result)
    evidence = f"in {misses.size} directions, differences miss the gradient by at most {value:.1e} of its length"
    return _finding(name, label, not wrong, value, evidence, "", result)


def wrong_signs(grad: Floats, positive: np.ndarray, noise: float = 0.0) -> tuple[int, str]:
    """How many negatives are pushed up, and positives down, beyond `noise`; and that in words. The kit uses it."""
    negatives, positives = grad[~positive], grad[positive]
    up, down = int((negatives < -noise).sum()), int((positives > noise).sum())
    return up + down, f"{up} of {negatives.size} negatives and {down} of {positives.size} positives have the wrong sign"


def imbalance(grad: Floats, positive: np.ndarray) -> tuple[float, str]:
    """What is left of the two classes' sums, which should cancel; and that in words. The kit uses it."""
    negatives, positives = float(grad[~positive].sum()), float(grad[positive].sum())
    return abs(negatives + positives), f"negatives sum to {negatives:+.6g} and positives to {positives:+.6g}"


def _directions(grad: Floats, scores: Floats, positive: np.ndarray) -> Iterator[np.ndarray]:
    """The ways in which to move the scores: each alone, or in a large batch the telling ones and then many at once."""
    index = np.arange(grad.size)
    if grad.size <= _EVERY_SCORE:
        yield from (index == i for i in index)
        return
    classes = positive, ~positive
    ends = [index[members][pick(scores[members])] for members in classes for pick in (np.argmin, np.argmax)]
    yield from (index == i for i in {*np.abs(grad).argsort()[-_LARGEST_ENTRIES:], *ends, 0, grad.size - 1})
    yield from (members / np.sqrt(members.sum()) for members in classes)
    rng = np.random.default_rng(0)
    yield from (rng.choice([-1, 1], grad.size) for _ in range(_RANDOM_DIRECTIONS))


def _on_a_jump(family: Family, result: Result, scores: Floats, positive: np.ndarray) -> bool:
    """Whether there are ties that the bandwidth rule can see, so that no derivative exists.

    ISJ counts a class's distinct scores. The default rule also follows the scores' own ROC across a shared tie.
    """
    if family.bandwidth_rule == "auto":
        watched = [scores]
    else:
        by_isj = [fit.fallback or fit.rule not in ("given", "silverman") for fit in result.fits]
        watched = [scores[positive == k] for k in (0, 1) if by_isj[k]]
    return any(np.unique(each).size < each.size for each in watched)


def _finding(name: str, label: str, holds: Any, value: Any, evidence: str, exemption: str, *results: Result) -> Finding:
    """The finding as given, unless one of the results behind it is not finite."""
    if not all(np.isfinite(result.loss) and np.isfinite(result.grad).all() for result in results):
        return Finding(name, label, False, np.nan, "the loss or its gradient is not finite")
    return Finding(name, label, holds if holds is None else bool(holds), value, evidence, exemption)


def _loss(request: Request, scores: ArrayLike, labels: ArrayLike, family: Family) -> Result:
    return evaluate(request, as_batch(scores, labels), family)


def _cancelled(request: Request, scores: ArrayLike, labels: ArrayLike, family: Family) -> float:
    """An adaptive gradient can cancel to rounding noise, which must be measured against the frozen term."""
    if not family.adapts_bandwidths:
        return 0.0
    return float(np.abs(_loss(request, scores, labels, with_settings(family, gradient="frozen")).grad).max())
