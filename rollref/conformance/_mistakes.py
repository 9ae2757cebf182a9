"""The known mistakes: each is a reference that makes it, or the way to take it out of an answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from .._batch import Floats
from .._families.bandwidth import kdepy_silverman
from ._judge import FAILED, PASSED, UNDECIDED, Trial, judge
from ._reference import Reference, reference

_DENSE = 2 * 10**6  # thresholds times scores, beyond which a dense reference is not tried


class Suspect(NamedTuple):
    name: str
    advice: str
    undo: Callable[[Trial], Trial | None]  # None where the mistake cannot arise
    variant: str = ""
    by_form: bool = False  # fits many errors now and then, so it must explain nearly all failures of a kind
    odds: int = 3  # and that means this many for each one that it leaves
    last: bool = False  # reads the answer against the reference, so any other suspect must come first
    factor: bool = False  # rescales the answer; two such could fit anything

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.variant


MISTAKES: list[Suspect] = []


def _mistake(name: str, advice: str, *variants: Any, kde: bool = False, **kind: bool) -> Callable[[Any], Any]:
    """Record a function of a trial, and of each variant. It returns a trial, a reference or None."""

    def record(function: Any) -> Any:
        def undo(arguments: tuple[Any, ...], trial: Trial) -> Trial | None:
            found = None if kde and not trial.model.case.family.bandwidth_rule else function(trial, *arguments)
            return trial._replace(model=found) if isinstance(found, Reference) else found

        for arguments in [(variant,) for variant in variants] or [()]:
            MISTAKES.append(Suspect(name, advice, partial(undo, arguments), repr(arguments), **kind))
        return function

    return record


def _refitted(model: Reference, **changes: Any) -> Reference:
    case = replace(model.case, **changes)
    return replace(model, case=case, fits=reference(case).fits)


def _by_silverman(model: Reference) -> np.ndarray:
    return np.array([fit.rule == "silverman" and not fit.capped for fit in model.fits])


def _scale(trial: Trial) -> float:
    """What the scores are divided by."""
    family = trial.model.case.family
    return (trial.rounding.batch.sample_std(family.ddof) if family.normalize else 0.0) or 1.0


def _by_rule(model: Reference, unfloored: Floats, scale: float) -> Reference:
    """With other bandwidths where Silverman's rule applied, capped or not."""
    used = [fit.rule == "silverman" for fit in model.fits]
    theirs = model.case.family.widen * np.maximum(unfloored, 1e-4 * scale)
    return model.with_bandwidths(np.where(used, theirs, model.bandwidths))


@_mistake("labels swapped", "The backend takes label 0 for the positive class.", "alone", "with bandwidths")
def _labels(trial: Trial, variant: str) -> Reference | None:
    case = trial.model.case
    if variant == "alone":
        return _refitted(trial.model, labels=1 * (case.labels != 1))
    if case.family.bandwidth_rule != "given":
        return None
    return _refitted(trial.model, labels=1 * (case.labels != 1)).with_bandwidths(trial.model.bandwidths[::-1])


@_mistake(
    "wrong ddof",
    "Use the case's ddof, and 0 inside Silverman's rule. torch.std defaults to 1, np.std to 0.",
    *[(ddof, inside) for inside in (False, True) for ddof in (None, 1, 0) if inside or ddof is not None],
    (None, "the case's"),
)
def _ddof(trial: Trial, variant: tuple[int | None, Any]) -> Reference | None:
    (ddof, inside), model, family = variant, trial.model, trial.model.case.family
    if not hasattr(family, "ddof") or family.bandwidth_rule == "given":
        return None
    if ddof not in (None, family.ddof):
        model = _refitted(model, family=replace(family, ddof=ddof))
    if (
        family.bandwidth_rule
        and (family.ddof if inside == "the case's" else inside)
        and "silverman" in [f.rule for f in model.fits]
    ):
        theirs = [1.06 * s.std(ddof=min(1, s.size - 1)) * s.size**-0.2 for s in model.classes]
        model = _by_rule(model, np.array(theirs), _scale(trial._replace(model=model)))
    return None if model is trial.model else model


@_mistake(
    "KDEpy's Silverman", "The thesis's rule is 1.06 * std * n^(-1/5). KDEpy's silvermans_rule is another.", kde=True
)
def _kdepy_silverman(trial: Trial) -> Reference | None:
    model, scale = trial.model, _scale(trial)
    if all(fit.rule != "silverman" for fit in model.fits):
        return None
    return _by_rule(
        model, np.array([scale * kdepy_silverman(s / scale) if np.ptp(s) else 0 for s in model.classes]), scale
    )


@_mistake(
    "epsilon in the std",
    "Divide by the batch's standard deviation itself, or by 1 if all scores are equal.",
    *[(how, 10.0**-k) for how in ("floor", "added", "under the root") for k in (4, 5, 6, 8, 12)],
    kde=True,
)
def _epsilon(trial: Trial, variant: tuple[str, float]) -> Reference | None:
    (how, eps), model, family = variant, trial.model, trial.model.case.family
    std = trial.rounding.batch.sample_std(family.ddof)
    theirs = {"floor": max(std, eps), "added": std + eps, "under the root": (std**2 + eps) ** 0.5}[how]
    if family.bandwidth_rule == "given" or not family.normalize or abs(theirs - std) <= trial.limits.eps * std:
        return None
    if not std and judge(trial).status != FAILED:  # a backend may treat all-equal scores apart, or may not
        return None
    if model.case.scores.size > 10**5:  # fifteen more fits are too slow
        return None
    unit = replace(model.case, scores=model.case.scores / theirs, family=replace(family, normalize=False))
    return model.with_bandwidths(theirs * reference(unit).bandwidths)


@_mistake("widen ignored", "`widen` multiplies both bandwidths, after the cap.", kde=True)
def _unwidened(trial: Trial) -> Reference | None:
    widen = trial.model.case.family.widen
    return trial.model.with_bandwidths(trial.model.bandwidths / widen) if widen != 1 else None


@_mistake(
    "v used as h",
    "The kernel is sigmoid((t - s)/h). Cases give h; the thesis's v is 1/h.",
    "raw",
    "normalised",
    kde=True,
)
def _inverse(trial: Trial, units: str) -> Reference:
    return trial.model.with_bandwidths((1 if units == "raw" else _scale(trial)) ** 2 / trial.model.bandwidths)


@_mistake("bandwidths swapped", "The pair is (h0, h1): the negatives' bandwidth comes first.", kde=True)
def _swapped(trial: Trial) -> Reference:
    return trial.model.with_bandwidths(trial.model.bandwidths[::-1])


@_mistake(
    "gradient through the bandwidth",
    "The thesis freezes h: detach it (sec:roll-kde-backward).",
    "Silverman's",
    "any",
    kde=True,
)
def _through_bandwidth(trial: Trial, rule: str) -> Reference | None:
    model, family = trial.model, trial.model.case.family
    if not family.freezes_bandwidths or family.bandwidth_rule not in ("silverman", "isj", "isj-logistic"):
        return None
    # ISJ usually runs outside the graph, leaving only its fallback inside.
    return model.with_bandwidths(model.bandwidths, (True, True) if rule == "any" else _by_silverman(model))


@_mistake(
    "frozen where adaptive", "These cases have gradient='adaptive'. Differentiate through h, or skip them.", kde=True
)
def _frozen(trial: Trial) -> Reference | None:
    model = trial.model
    return None if model.case.family.freezes_bandwidths else model.with_bandwidths(model.bandwidths, (False, False))


@_mistake(
    "rate not complemented", "The threshold is the (1 - rate) quantile. Reflecting the scores needs 1 - rate too."
)
def _complement(trial: Trial) -> Reference | None:
    # The AOC's rates are symmetric, so there only the order of returned thresholds shows it.
    shows = trial.model.case.rate is not None or trial.answer.thresholds is not None
    return replace(trial.model, rates=1 - trial.model.rates) if shows else None


@_mistake(
    "divisor 99",
    "The AOC sums 99 point losses and divides by 100, so do not take their mean (eq:roll-aoc).",
)
def _divisor(trial: Trial) -> Reference | None:
    return replace(trial.model, divisor=99) if trial.model.case.rate is None else None


_GRIDS = {
    "midpoints": (np.arange(100) + 0.5) / 100,
    "99 midpoints": (np.arange(99) + 0.5) / 99,
    "midpoints from 0.005 to 0.985": (np.arange(99) + 0.5) / 100,
    "linspace(0.01, 0.99, 100)": np.linspace(0.01, 0.99, 100),
    "linspace(0.001, 0.999, 99)": np.linspace(0.001, 0.999, 99),
    "linspace(0.005, 0.995, 99)": np.linspace(0.005, 0.995, 99),
    "linspace(0, 1, 99) without its ends": np.arange(1, 98) / 98,
    "linspace(0, 1, 100) without its ends": np.arange(1, 99) / 99,
    "linspace(0, 1, 102) without its ends": np.arange(1, 101) / 101,
    "off by one, ending at 0.98": np.arange(1, 99) / 100,
    "off by one, starting at 0.02": np.arange(2, 100) / 100,
    # At a rate of 0 the threshold runs to the bracket's end: the point loss is then about 1, with next to no gradient.
    "off by one, from 0 to 0.98": np.arange(99) / 100,
    "off by one, from 0 to 0.99": np.arange(100) / 100,
    "linspace(0, 1, 99)": np.arange(99) / 98,
    "linspace(0, 1, 100)": np.arange(100) / 99,
    "linspace(0, 1, 101)": np.arange(101) / 100,
    "off by one, from 0.02 to 1": np.arange(2, 101) / 100,
}


def _grid(rates: Floats, trial: Trial, divisor: int) -> Trial | None:
    if trial.model.case.rate is not None:
        return None
    model = replace(trial.model, rates=rates, divisor=divisor)
    own = trial.answer.thresholds
    return trial._replace(model=model).answering(thresholds=own if own is not None and own.size == rates.size else None)


for _name, _rates in _GRIDS.items():
    _advice = "The AOC's rates are r/100 for r = 1 to 99, and their losses are divided by 100 (eq:roll-aoc)."
    _mistake(f"another AOC grid: {_name}", _advice, *sorted({100, _rates.size}))(partial(_grid, _rates))


@_mistake(
    "gradient through the batch std", "The thesis freezes the normalising standard deviation: detach it.", kde=True
)
def _through_std(trial: Trial) -> Trial | None:
    """With v frozen in normalised units the loss ignores scale, so the extra term cancels the gradient along s."""
    family, batch = trial.model.case.family, trial.rounding.batch
    if not (family.freezes_bandwidths and family.normalize and batch.std):
        return None
    centred = batch.deviations(trial.model.case.scores) / batch.std
    return trial.answering(grad=trial.answer.grad + (trial.wanted()[1] @ centred) * centred / batch.n)


@_mistake(
    "1/std factor left out",
    "That is the gradient in the normalised scores. Divide it by the batch's std.",
    None,
    0,
    1,
    factor=True,
)
def _unscaled(trial: Trial, ddof: int | None) -> Trial | None:
    family, batch = trial.model.case.family, trial.rounding.batch
    if not (batch.std and getattr(family, "normalize", True)):
        return None
    return trial.answering(
        grad=trial.answer.grad / batch.sample_std(getattr(family, "ddof", 0) if ddof is None else ddof)
    )


@dataclass(frozen=True, eq=False)
class _Bracketed(Reference):
    margin: float = 0.0

    @property
    def ends(self) -> tuple[float, float]:
        scores, reach = self.classes[self.fixed], self.margin * self.bandwidths[self.fixed]
        return scores.min() - reach, scores.max() + reach

    def thresholds(self, rates: Floats) -> Floats:
        return np.clip(super().thresholds(rates), *self.ends)


@_mistake(
    "bracket too narrow",
    "The thresholds stop at the bracket's end. Add h * logit(1 - rate) to the least and the greatest score.",
    *(0, 1, 2, 3, 4, 5, 6, 8, 10),
    kde=True,
    by_form=True,  # any poor solver lands on a class's end now and then
)
def _bracket(trial: Trial, margin: float) -> Trial | None:
    if type(trial.model) is not Reference:
        return None
    model = _Bracketed(trial.model.case, trial.model.fits, trial.model.rates, trial.model.divisor, margin)
    if not (stuck := model.exact_thresholds != trial.model.exact_thresholds).any():
        return trial
    if trial.answer.thresholds is None:
        if not stuck.all():
            return trial._replace(model=model)
        trial = trial.answering(thresholds=model.exact_thresholds)
    return trial._replace(
        model=replace(trial.model, rates=np.where(stuck, model.rates_at(model.exact_thresholds), model.rates))
    )


@dataclass(frozen=True, eq=False)
class _OtherKernel(Reference):
    """eq:kde-grad-combined, with `log_kernel(class, z)` in place of the logarithm of sigma'."""

    log_kernel: Any = None

    def _z(self, k: int, thresholds: Floats) -> Floats:
        return (thresholds[:, None] - self.classes[k]) / self.bandwidths[k]

    def gradient(self, thresholds: Floats) -> Floats:
        logs, measured = [self.log_kernel(k, self._z(k, thresholds)) for k in (0, 1)], 1 - self.fixed
        density = np.exp(logs[measured]).mean(axis=1) / self.bandwidths[measured] / self.divisor
        grad = np.empty(self.case.scores.size)
        for k, sign in (0, 1), (1, -1):
            shares = np.exp(logs[k] - logs[k].max(axis=1, keepdims=True))
            grad[self.members[k]] = sign * density @ np.nan_to_num(shares / shares.sum(axis=1, keepdims=True))
        return grad


class _GaussianKernel(_OtherKernel):
    def thresholds(self, rates: Floats) -> Floats:
        scores, margin = self.classes[self.fixed], 40 * self.bandwidths[self.fixed]
        low, width = np.full(rates.size, scores.min() - margin), np.ptp(scores) + 2 * margin
        for _ in range(60):
            width /= 2
            low += width * (self.rates_at(low + width) > rates)
        return low

    def rates_at(self, thresholds: Floats) -> Floats:
        return ndtr(-self._z(self.fixed, thresholds)).mean(axis=1)

    def losses(self, thresholds: Floats) -> Floats:
        return ndtr(-self._z(0, thresholds) if self.fixed else self._z(1, thresholds)).mean(axis=1) / self.divisor


def _dense(kind: type[_OtherKernel], model: Reference, log_kernel: Any, most: int) -> Reference | None:
    if (
        type(model) is not Reference
        or not model.case.family.freezes_bandwidths
        or model.rates.size * model.case.scores.size > most
    ):
        return None
    return kind(model.case, model.fits, model.rates, model.divisor, log_kernel)


@_mistake(
    "sigmoid (1 - sigmoid) in an upper tail",
    "That product is 0 once the sigmoid rounds to 1, as is sigmoid's own autodiff. Use sigmoid(z) * sigmoid(-z).",
    *[(which, mirrored) for which in ("both", "held", "measured") for mirrored in (False, True)],
    kde=True,
    by_form=True,
)
def _saturating(trial: Trial, variant: tuple[str, bool]) -> Trial | None:
    (which, mirrored), fixed = variant, trial.model.fixed

    def log_kernel(k: int, z: Floats) -> Floats:
        right = -np.logaddexp(0, z) - np.logaddexp(0, -z)
        if which not in ("both", "held" if k == fixed else "measured"):
            return right
        z = -z if mirrored and fixed else z
        y = expit(z.astype(trial.limits.work))
        return np.where(z > 0, np.log((y * (1 - y)).astype(float)), right)

    if not (model := _dense(_OtherKernel, trial.model, log_kernel, _DENSE)):
        return None
    # Far enough out, the whole gradient is 0. No case can pass on that, but it speaks as clearly.
    vanished = not trial.answer.grad.any() and not model.gradient(trial.thresholds).any()
    return trial._replace(model=model, proof=(PASSED, UNDECIDED) if vanished else trial.proof)


@_mistake(
    "Gaussian kernel", "The thesis's kernel is logistic: its CDF is the sigmoid (sec:roll-kde-forward).", kde=True
)
def _gaussian_kernel(trial: Trial) -> Reference | None:
    return _dense(_GaussianKernel, trial.model, lambda _, z: -(z * z + np.log(2 * np.pi)) / 2, _DENSE // 4)
