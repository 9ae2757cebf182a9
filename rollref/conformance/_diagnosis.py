"""Name the known mistake behind a failure.

Each mistake yields the references that a backend making it would match. It explains a case when the backend passes
against one of them, under the same budget as before.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import rollref

from .._bandwidth import kdepy_silverman
from ._judge import FAILED, PASSED, PROFILES, Answer, Precision, Verdict, judge
from ._reference import KDEReference, Reference, reference


class Trial(NamedTuple):
    """A call of `judge`. One that is not `telling` can go along with a mistake, but cannot establish it."""

    model: Reference
    answer: Answer
    limits: Precision
    telling: bool = True


class Failure(NamedTuple):
    trial: Trial
    verdict: Verdict


Mistake = Callable[[Failure], Iterator[Trial]]
MISTAKES: dict[str, tuple[Mistake, str]] = {}


def diagnose(failures: dict[str, Failure]) -> dict[str, list[str]]:
    """The fewest mistakes that explain the failures, each with its cases. Cases that none explains are left out."""
    trials = {name: {id_: list(mistake(f)) for id_, f in failures.items()} for name, (mistake, _) in MISTAKES.items()}
    explained = {name: {id_ for id_ in failures if any(map(_explains, trials[name][id_]))} for name in MISTAKES}
    found, left = {}, set(failures)

    def support(name: str) -> int:
        # Among many failures one can fit a mistake by chance, so it must fit a fair share of those it could.
        fits, could = len(explained[name] & left), sum(any(t.telling for t in trials[name][id_]) for id_ in left)
        return fits if 5 * fits >= could else 0

    while support(best := max(MISTAKES, key=support)):
        # Once established, a mistake also accounts for the cases that are too blunt to have established it.
        found[best] = [
            id_
            for id_ in failures
            if id_ in left
            and (id_ in explained[best] or any(judge(*t[:3]).status != FAILED for t in trials[best][id_]))
        ]
        left -= set(found[best])
    return found


def _explains(trial: Trial) -> bool:
    model, answer, limits, telling = trial
    if not telling:
        return False
    grad = model.at(answer.judged_at(model))[1]
    near = np.abs(answer.grad - grad).max() <= limits.sharpness * np.abs(grad).max()  # spares most full judgements
    return bool(near) and judge(model, answer, limits).status == PASSED


def _mistake(name: str, advice: str) -> Callable[[Mistake], Mistake]:
    def record(mistake: Mistake) -> Mistake:
        MISTAKES[name] = mistake, advice
        return mistake

    return record


def _kde_mistake(name: str, advice: str) -> Callable[[Callable[[KDEReference], Iterator[Reference]]], Mistake]:
    """For a mistake that changes a KDE's bandwidths, their derivatives or its kernel."""

    def record(variants: Callable[[KDEReference], Iterator[Reference]]) -> Mistake:
        def mistake(failure: Failure) -> Iterator[Trial]:
            if isinstance(failure.trial.model, KDEReference):
                yield from (failure.trial._replace(model=model) for model in variants(failure.trial.model))

        return _mistake(name, advice)(mistake)

    return record


def _stds(model: Reference) -> list[float]:
    return [float(std) for ddof in (0, 1) if 0 < (std := model.case.scores.std(ddof=ddof)) < np.inf]


def _by_silverman(model: KDEReference) -> list[bool]:
    return [fit.rule == "silverman" and not fit.capped for fit in Reference(model.case).fits]


@_mistake("divisor 99", "The AOC sums 99 point losses and divides by 100, so do not take their mean (eq:roll-aoc).")
def _divisor(failure: Failure) -> Iterator[Trial]:
    trial, (loss, grad, thresholds) = failure.trial, failure.trial.answer
    if trial.model.case.rate is None:
        yield trial._replace(answer=Answer(0.99 * loss, 0.99 * grad, thresholds))


@_mistake(
    "rate not complemented", "The threshold is the (1 - rate) quantile. Reflecting the scores needs 1 - rate too."
)
def _complement(failure: Failure) -> Iterator[Trial]:
    trial = failure.trial
    if trial.model.case.rate is not None:
        if (trial.model.rates > 1e-15).all():
            yield trial._replace(model=replace(trial.model, case=replace(trial.model.case, rate=1 - trial.model.rates)))
    elif trial.answer.thresholds is not None:  # the AOC's rates are symmetric, so only their order shows it
        yield trial._replace(answer=trial.answer._replace(thresholds=trial.answer.thresholds[::-1]))


@_mistake("wrong ddof", "Use the case's ddof, and 0 inside Silverman's rule. torch.std defaults to 1, np.std to 0.")
def _ddof(failure: Failure) -> Iterator[Trial]:
    model, family = failure.trial.model, failure.trial.model.case.family
    variants = [model]
    if isinstance(family, rollref.Gaussian) or isinstance(getattr(family, "bandwidth", None), str):
        variants.append(reference(replace(model.case, family=replace(family, ddof=1 - family.ddof))))
    for variant in variants[:]:
        if isinstance(variant, KDEReference) and any(used := _by_silverman(variant)):
            sizes = np.array([scores.size for scores in model.classes])
            variants.append(replace(variant, bandwidths=variant.bandwidths * np.sqrt(sizes / (sizes - used))))
    yield from (failure.trial._replace(model=variant) for variant in variants[1:])


@_kde_mistake("KDEpy's Silverman", "The thesis's rule is 1.06 * std * n^(-1/5). KDEpy's silvermans_rule is another.")
def _kdepy_silverman(model: KDEReference) -> Iterator[Reference]:
    if any(used := _by_silverman(model)):
        theirs = model.bandwidths.copy()
        for k in np.flatnonzero(used):
            theirs[k] = model.case.family.widen * kdepy_silverman(model.classes[k])
        yield replace(model, bandwidths=theirs)


@_kde_mistake("v used as h", "The kernel is sigmoid((t - s)/h). Cases give h; the thesis's v is 1/h.")
def _inverse(model: KDEReference) -> Iterator[Reference]:
    for scale in 1.0, *_stds(model):  # inverted in raw or in normalised units
        yield replace(model, bandwidths=scale**2 / model.bandwidths, slopes=-model.slopes)


@_kde_mistake("bandwidths swapped", "The pair is (h0, h1): the negatives' bandwidth comes first.")
def _swapped(model: KDEReference) -> Iterator[Reference]:
    yield replace(model, bandwidths=model.bandwidths[::-1], slopes=model.slopes[::-1])


@_kde_mistake("gradient through the bandwidth", "The thesis freezes h: detach it (sec:roll-kde-backward).")
def _through_bandwidth(model: KDEReference) -> Iterator[Reference]:
    family = model.case.family
    if family.gradient == "frozen" and family.bandwidth in ("silverman", "isj", "isj-logistic"):
        adaptive = reference(replace(model.case, family=replace(family, gradient="adaptive")))
        yield adaptive
        if isinstance(adaptive, KDEReference):  # ISJ usually runs outside the graph, leaving only its fallback inside
            yield replace(model, slopes=adaptive.slopes * np.array(_by_silverman(model))[:, None])


@_kde_mistake("gradient through the batch std", "The thesis freezes the normalising standard deviation: detach it.")
def _through_std(model: KDEReference) -> Iterator[Reference]:
    scores = model.case.scores
    if model.case.family.gradient == "frozen" and _stds(model):
        yield replace(model, slopes=np.tile((scores - scores.mean()) / (scores.size * scores.var()), (2, 1)))


@_kde_mistake("frozen where adaptive", "These cases have gradient='adaptive'. Differentiate through h, or skip them.")
def _frozen(model: KDEReference) -> Iterator[Reference]:
    if model.slopes.any():
        yield replace(model, slopes=0 * model.slopes)


@_mistake("1/std factor left out", "That is the gradient in the normalised scores. Divide it by the batch's std.")
def _unscaled(failure: Failure) -> Iterator[Trial]:
    trial = failure.trial
    for std in _stds(trial.model):
        yield trial._replace(answer=trial.answer._replace(grad=trial.answer.grad / std))


@_mistake(
    "autodiff through bisection",
    "Bisection's comparisons have no gradient, so only its bracket gets one. Differentiate the threshold implicitly.",
)
def _through_bisection(failure: Failure) -> Iterator[Trial]:
    (model, answer, *_), scores = failure.trial, failure.trial.model.case.scores
    ends = np.isin(scores, [(part.min(), part.max()) for part in model.classes])
    inner = ~ends & ((model.case.labels == 1) == model.fixed)
    if failure.verdict.culprit == "grad" and not answer.grad[inner].any():
        grad = model.at(answer.judged_at(model))[1]
        telling = np.abs(grad[inner]).sum() > 0.01 * np.abs(grad).max()
        mended = answer._replace(grad=np.where(ends | inner, grad, answer.grad))
        yield Trial(model, mended, failure.trial.limits, telling and answer.grad[~ends & ~inner].any())


@_kde_mistake("Gaussian kernel", "The thesis's kernel is logistic: its CDF is the sigmoid (sec:roll-kde-forward).")
def _gaussian_kernel(model: KDEReference) -> Iterator[Reference]:
    yield replace(model, gaussian_kernel=True)


@_mistake(
    "bisection stopped early",
    "The thresholds miss their rates by up to 1e-4. Bisect to full precision, or use the profile 'bisection-1e-4'.",
)
def _stopped_early(failure: Failure) -> Iterator[Trial]:
    trial, loose = failure.trial, failure.trial.limits._replace(**PROFILES["bisection-1e-4"])
    if not isinstance(trial.model.case.family, rollref.Gaussian):
        # A right loss beside a slightly wrong gradient has many other explanations.
        yield Trial(trial.model, trial.answer, loose, telling=failure.verdict.culprit != "grad")
