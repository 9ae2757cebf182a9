"""Mistakes that are recognised by the form of the error."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ._budget import Rounding
from ._frameworks import UPSTREAM
from ._judge import FAILED, PASSED, UNDECIDED, Trial, judge
from ._mistakes import Suspect
from ._precision import PROFILES, precision

_WHOLE = ("the gradient", "the loss and the gradient", "the loss")
_CLASSES = ("the negatives", "the positives", "the class that sets the threshold", "the measured class")


def _members(trial: Trial, who: str) -> np.ndarray:
    return trial.model.members[(0, 1, trial.model.fixed, 1 - trial.model.fixed)[_CLASSES.index(who)]]


def _values(trial: Trial) -> dict[str, float]:
    """What a stray factor tends to be."""
    model, fixed = trial.model, trial.model.fixed
    sizes = [scores.size for scores in model.classes]
    found = {"100": 100.0, "99": 99.0, "2": 2.0, "n": sum(sizes), "n0": sizes[0], "n1": sizes[1]}
    found |= {"n0/n1": sizes[0] / sizes[1], "n(held class)": sizes[fixed], "n(measured class)": sizes[1 - fixed]}
    found |= {"len(rates)": model.rates.size, f"upstream gradient ({UPSTREAM:g})": UPSTREAM}
    if model.case.family.bandwidth_rule:
        h = model.bandwidths
        found |= {"h0": h[0], "h1": h[1], "h(held class)": h[fixed], "h(measured class)": h[1 - fixed]}
        found |= {"h0/h1": h[0] / h[1], "widen": model.case.family.widen}
    inverses = {f"1/({name})" if "/" in name else f"1/{name}": 1 / value for name, value in found.items()}
    return {"-1": -1.0} | found | inverses


def _divided(part: str, value: str | float, trial: Trial) -> Trial | None:
    if not (factor := _values(trial).get(value) if isinstance(value, str) else value):
        return None
    loss, grad, _ = trial.answer
    if part in _CLASSES:
        return trial.answering(grad=np.where(_members(trial, part), grad / factor, grad))
    return trial.answering(
        loss=loss / factor if "loss" in part else loss, grad=grad / factor if "grad" in part else grad
    )


def fitted(trial: Trial) -> Iterator[Suspect]:
    """The constant factors that this answer suggests."""
    (loss, grad), seen = trial.wanted(), trial.answer.grad
    by_class = [
        seen[m] @ (grad[m] / np.abs(grad).max()) / (grad[m] @ (grad[m] / np.abs(grad).max()))
        for m in trial.model.members
    ]
    by_loss, fixed = np.divide(trial.answer.loss, loss), trial.model.fixed
    ratios = dict(zip(_CLASSES, (*by_class, by_class[fixed], by_class[1 - fixed]), strict=True))
    if abs(by_class[0] / by_class[1] - 1) < 1e-3 + 2 * trial.limits.rounding:
        ratios = dict(zip(_WHOLE, (by_class[0], by_class[0], by_loss), strict=True))
    for part, ratio in ratios.items():
        if not np.isfinite(ratio) or ratio == 0 or abs(ratio - 1) < 1e-3 + trial.limits.rounding:
            continue
        near = 2e-3 + trial.limits.rounding
        values: list[str | float] = [name for name, value in _values(trial).items() if abs(ratio / value - 1) < near]
        for value in [*values, float(f"{ratio:.4g}"), float(ratio)]:
            shown = value if isinstance(value, str) else f"{value:.4g}"
            where = f"the gradient of {part}" if part in _CLASSES else part
            advice = f"All else is right once {where} is divided by {shown}."
            advice += " The backward pass must multiply by its upstream gradient, once." * ("upstream" in shown)
            undo = partial(_divided, part, value)
            yield Suspect(f"constant factor {shown} on {where}", advice, undo, str(value), factor=True)


def _absent(who: str, trial: Trial) -> Trial | None:
    members = _members(trial, who)
    if trial.model.case.family.freezes_bandwidths and trial.answer.grad.any() and not trial.answer.grad[members].any():
        return _rebalanced(trial, members)
    return trial.answering(grad=trial.answer.grad + trial.wanted()[1] * members)


def _rebalanced(trial: Trial, members: np.ndarray) -> Trial:
    """With the reference's shares for one class, sized to cancel the other. That suits any threshold in a gap."""
    want, seen = trial.wanted()[1], trial.answer.grad
    shares = want / want[members].sum() if want[members].any() else 1 / members.sum()
    return trial.answering(grad=np.where(members, -seen[~members].sum() * shares, seen))


def _no_gradient(trial: Trial) -> Trial:
    return trial.answering(grad=trial.answer.grad + trial.wanted()[1])


def _permuted(trial: Trial) -> Trial:
    want, seen = trial.wanted()[1], trial.answer.grad
    if not np.allclose([seen.min(), seen.max()], [want.min(), want.max()], rtol=0.1, atol=0):  # spares the sorting
        return trial
    mended = np.empty_like(want)
    mended[want.argsort()] = np.sort(seen)
    distinct = np.unique(np.round(100 * want / np.abs(want).max())).size
    return trial.answering(grad=mended)._replace(proof=(PASSED,) * (distinct > 4))


def _through_bisection(trial: Trial) -> Trial | None:
    """The threshold's whole gradient lands on the scores that the bracket was made from."""
    model, seen = trial.model, trial.answer.grad
    ends = np.isin(model.case.scores, [(part.min(), part.max()) for part in model.classes])
    inner = ~ends & model.members[model.fixed]
    if seen[inner].any() or abs(seen.sum()) > 0.01 * np.abs(seen).sum() + trial.rounding.underflow * seen.size:
        return trial
    want = trial.wanted()[1]
    telling = np.abs(want[inner]).sum() > 0.01 * np.abs(want).max() and seen[~ends & ~inner].any()
    return trial.answering(grad=np.where(ends | inner, want, seen))._replace(proof=(PASSED,) * bool(telling))


def _floored(trial: Trial) -> Trial | None:
    """The class that sets the threshold gets less than its share, and only where its kernels are tiny."""
    model, seen = trial.model, trial.answer.grad
    if not model.case.family.freezes_bandwidths:
        return None
    held, fit = model.members[model.fixed], model.fits[model.fixed]
    shortfall = 1 + seen[held].sum() / seen[~held].sum()
    if not 4 * trial.limits.eps < shortfall <= 1:
        return None
    # The floor may be on a sum or a mean, with or without v, in raw or in normalised units.
    density = fit.pdf(trial.thresholds).min() * min(1, fit.bandwidth, trial.rounding.batch.std or 1)
    if density * shortfall > 1e-6:
        return trial
    return _rebalanced(trial, held)._replace(proof=(PASSED, UNDECIDED) * bool(shortfall > 1e-4 and density < 1e-5))


def _single(trial: Trial) -> Trial | None:
    if trial.limits.dtype != "float64":
        return None
    limits = precision("float32")._replace(stop=trial.limits.stop, sharpness=trial.limits.sharpness)
    sample = trial.answer.grad[np.argsort(-np.abs(trial.answer.grad[:1000]))[:8]]
    # Exactly float32 numbers, or those printed to their shortest or to 9 digits.
    narrow = sample.astype(np.float32)
    if not all(
        x in (y, float(str(y)), float(f"{y:.9g}"))
        for x, y in zip(sample.tolist(), narrow, strict=True)
        if x != float(y)
    ):
        return trial
    return trial._replace(limits=limits, rounding=Rounding(trial.model, limits))


def _stopped_early(trial: Trial) -> Trial | None:
    """The rate is missed by up to 1e-4, yet loss and gradient are exactly right for the threshold that was used."""
    model = trial.model
    if trial.limits.stop or model.case.family.name == "gaussian":
        return None
    loose = trial._replace(limits=trial.limits._replace(**PROFILES["bisection-1e-4"]), proof=())
    # Near an end, a narrow bracket misses by as little. And with many rates, the thresholds cannot be inferred.
    if np.abs(model.rates - 0.5).max() > 0.495 or (trial.answer.thresholds is None and model.rates.size > 1):
        return loose
    found = trial.answer.thresholds
    if found is None:
        found, step = model.exact_thresholds, 1e-4 * min(fit.width for fit in model.fits)
        for _ in range(4):  # Gauss-Newton
            grad = model.gradient(found)
            slope = (model.gradient(found + step) - grad) / np.abs(grad).max()
            found = found + step * np.nan_to_num(
                slope @ (trial.answer.grad - grad) / np.abs(grad).max() / (slope @ slope)
            )
    strict = trial.answering(thresholds=found)._replace(limits=trial.limits._replace(stop=1e-4))
    status = judge(strict).status if np.isfinite(found).all() else FAILED
    if status == PASSED and np.abs(model.rates_at(found) - model.rates).max() > 2e-6:  # more than float32 would miss by
        return strict
    return trial if status == FAILED and judge(loose).status == PASSED else loose


_LINK = "Differentiate the threshold implicitly (eq:kde-grad-combined)."
FORMS = [
    Suspect("no gradient at all", "The loss is right, but cut off from the scores.", _no_gradient, last=True),
    *(
        Suspect(f"no gradient for {who}", advice, partial(_absent, who), last=True)
        for who in (_CLASSES[2], _CLASSES[3], *_CLASSES[:2])
        for advice in [f"The threshold is detached. {_LINK}" if who == _CLASSES[2] else "Those entries are all 0."]
    ),
    *(
        Suspect(name, advice, undo, by_form=True, last=True)
        for name, advice, undo in (
            (
                "permuted gradient",
                "The entries are right but misplaced. Undo any sorting or splitting by class.",
                _permuted,
            ),
            (
                "autodiff through bisection",
                f"Comparisons have no gradient, so only the bracket gets one. {_LINK}",
                _through_bisection,
            ),
            (
                "floor under the kernel sum",
                "In a gap or a tail that sum is tiny, and a floor or an epsilon eats the gradient. Take "
                "shares by softmax.",
                _floored,
            ),
            ("float32 answers judged as float64", "Every number is a float32. Check with dtype='float32'.", _single),
        )
    ),
    Suspect(
        "bisection stopped early",
        "The thresholds miss their rates by up to 1e-4. Bisect to full precision, or use the profile 'bisection-1e-4'.",
        _stopped_early,
        by_form=True,
        odds=15,  # thresholds that are coarse for any reason mostly miss by less than 1e-4; only the rest can tell
        last=True,
    ),
]
