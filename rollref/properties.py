"""Check the thesis's properties on your own batch.

The first three checks use the AOC loss, or a point loss if given `fpr` or `tpr`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import rollref

__all__ = ["Finding", "gradient_balance", "normalization_invariance", "quadrature_bound", "sign_correctness", "verify"]

_DEFAULT = rollref.KDE()
_TOLERANCE = 1e-9  # relative; far above rounding, and far below any real departure
_UNDERFLOW = 1e-280


@dataclass(frozen=True)
class Finding:
    """One property on one batch.

    holds: whether it does here; None if it cannot be tested for this family.
    value: the measured figure that `evidence` reports.
    exemption: why the thesis does not promise it for this family; empty if it does.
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
    scores: ArrayLike, labels: ArrayLike, *, family: Any = _DEFAULT, fpr: Any = None, tpr: Any = None
) -> list[Finding]:
    """All four checks."""
    checks = gradient_balance, sign_correctness, normalization_invariance
    findings = [check(scores, labels, family=family, fpr=fpr, tpr=tpr) for check in checks]
    return [*findings, quadrature_bound(scores, labels, family=family)]


def gradient_balance(
    scores: ArrayLike, labels: ArrayLike, *, family: Any = _DEFAULT, fpr: Any = None, tpr: Any = None
) -> Finding:
    """The class sums of the gradient cancel (prop:gradient-balance). The value is their total over its mass."""
    negative, positive = _by_class(_loss(scores, labels, family, fpr, tpr).grad, labels)
    mass = np.abs(negative).sum() + np.abs(positive).sum() + _cancelled(scores, labels, family, fpr, tpr)
    imbalance = float(abs(negative.sum() + positive.sum()) / (mass + _UNDERFLOW))
    evidence = f"negatives sum to {negative.sum():+.6g} and positives to {positive.sum():+.6g}"
    exemption = "a Beta fit does not move rigidly with its scores" if isinstance(family, rollref.Beta) else ""
    return Finding("gradient balance", "prop:gradient-balance", imbalance <= _TOLERANCE, imbalance, evidence, exemption)


def sign_correctness(
    scores: ArrayLike, labels: ArrayLike, *, family: Any = _DEFAULT, fpr: Any = None, tpr: Any = None
) -> Finding:
    """No negative is pushed up, nor positive down (obs:gradient-sign-correctness). The value counts those that are."""
    negative, positive = _by_class(_loss(scores, labels, family, fpr, tpr).grad, labels)
    up, down = int((negative < 0).sum()), int((positive > 0).sum())
    evidence = f"{up} of {negative.size} negatives and {down} of {positive.size} positives have the wrong sign"
    frozen = isinstance(family, rollref.KDE) and family.gradient == "frozen"
    exemption = "" if frozen else "only KDE's frozen-bandwidth gradient guarantees the signs"
    return Finding("sign correctness", "obs:gradient-sign-correctness", up + down == 0, up + down, evidence, exemption)


def normalization_invariance(
    scores: ArrayLike, labels: ArrayLike, *, family: Any = _DEFAULT, fpr: Any = None, tpr: Any = None
) -> Finding:
    """Dividing the scores by their standard deviation changes nothing (prop:normalization-invariance).

    Both runs have `normalize` off, and given bandwidths are divided along with the scores. The value is the larger
    change: of the loss, or of the gradient relative to its largest entry.
    """
    name, label = "normalisation invariance", "prop:normalization-invariance"
    _loss(scores, labels, family, fpr, tpr)  # refuses bad input
    if isinstance(family, rollref.Beta):
        return Finding(name, label, None, None, "Beta's scores are never normalised", "Beta is tied to its own scale")
    values = np.asarray(scores, dtype=float).ravel()
    if np.ptp(values) <= np.abs(values).min():
        values = values - values[0]  # exact, and a shift changes no loss
    size = np.abs(values).max()
    std = float(size * (values / size).std()) if size else 1.0
    unit, rule = values / std, getattr(family, "bandwidth", None)
    equivariant = not (rule in ("isj", "kdepy") or callable(rule))
    if equivariant:  # make the two batches exact multiples of each other, so that rounding cannot raise an alarm
        std = float(_keep_bits(std, 8))
        unit = _keep_bits(values / std, 45)
    before = after = replace(family, normalize=False) if isinstance(family, rollref.KDE) else family
    if isinstance(rule, float | tuple):
        after = replace(before, bandwidth=np.divide(rule, std))
    raw, normalised = _loss(unit * std, labels, before, fpr, tpr), _loss(unit, labels, after, fpr, tpr)
    largest = std * (np.abs(raw.grad).max() + _cancelled(unit * std, labels, before, fpr, tpr) + _UNDERFLOW)
    change = max(
        abs(normalised.loss - raw.loss) / (raw.loss + _UNDERFLOW),
        float(np.abs(normalised.grad - raw.grad * std).max() / (largest + _UNDERFLOW)),
    )
    exemption = ""
    if not equivariant:
        exemption = "the rule is not known to be scale-equivariant, and ISJ is not; that is why KDE normalises first"
    elif rule and any(fit.capped or fit.rule == "constant" for fit in raw.fits + normalised.fits):
        exemption = "the cap or the h = 1 fallback applied, and neither scales with the scores"
    evidence = f"the loss is {raw.loss:.6g} raw and {normalised.loss:.6g} normalised; largest change {change:.1e}"
    return Finding(name, label, change <= _TOLERANCE, change, evidence, exemption)


def quadrature_bound(scores: ArrayLike, labels: ArrayLike, *, family: Any = _DEFAULT) -> Finding:
    """0 <= exact_aoc - aoc_loss <= 0.01 (eq:roll-aoc). The value is that difference."""
    exact, rule = rollref.exact_aoc(scores, labels, family=family), rollref.aoc_loss(scores, labels, family=family).loss
    evidence = (
        f"the exact AOC is {exact:.6g} and the 99-point rule gives {rule:.6g}: a difference of {exact - rule:.3g}"
    )
    holds = -_TOLERANCE * exact - _UNDERFLOW <= exact - rule <= 0.01 + _TOLERANCE
    return Finding("quadrature bound", "eq:roll-aoc", holds, exact - rule, evidence)


def _loss(scores: ArrayLike, labels: ArrayLike, family: Any, fpr: Any, tpr: Any) -> rollref.Result:
    if fpr is not None and tpr is not None:
        raise ValueError("give fpr or tpr, not both")
    if fpr is not None:
        return rollref.tpr_at_fpr_loss(scores, labels, fpr, family=family)
    if tpr is not None:
        return rollref.fpr_at_tpr_loss(scores, labels, tpr, family=family)
    return rollref.aoc_loss(scores, labels, family=family)


def _cancelled(scores: ArrayLike, labels: ArrayLike, family: Any, fpr: Any, tpr: Any) -> float:
    """An adaptive gradient can cancel to rounding noise, which must be measured against the frozen term."""
    if getattr(family, "gradient", None) != "adaptive":
        return 0.0
    return float(np.abs(_loss(scores, labels, replace(family, gradient="frozen"), fpr, tpr).grad).max())


def _by_class(grad: np.ndarray, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    positive = np.asarray(labels).ravel() == 1
    return grad.ravel()[~positive], grad.ravel()[positive]


def _keep_bits(values: Any, bits: int) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2.0**bits), exponent - bits)
