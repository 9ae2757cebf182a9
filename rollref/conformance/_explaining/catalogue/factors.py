"""The mistake of a constant factor: on the loss, on the gradient, or on one class's part of it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...._families.kde import KDE
from ..._frameworks import UPSTREAM
from ..._judging.answer import GRADIENT, LOSS
from ..._judging.comparison import Comparison
from ..._judging.reference import Reference
from .mistake import Mistake

HELD, MEASURED = "the class that sets the threshold", "the measured class"
CLASSES = "the negatives", "the positives", HELD, MEASURED
_SAME = 1e-3  # ratios this close are one ratio: above the rounding of a case that can pass, and below 1/99
_NEAR = 2e-3  # a ratio this close to a usual factor is tried as that factor


def members_of(model: Reference, who: str) -> np.ndarray:
    """Which scores belong to one of `CLASSES`."""
    return model.members[(0, 1, model.fixed, 1 - model.fixed)[CLASSES.index(who)]]


def constant_factors(comparison: Comparison) -> Iterator[Mistake]:
    """Those that this answer suggests, each under every name that its value goes by."""
    rounding = comparison.limits.rounding
    for part, ratio in _ratios(comparison).items():
        if not np.isfinite(ratio) or ratio == 0 or abs(ratio - 1) < _SAME + rounding:
            continue
        usual = _usual_factors(comparison.model)
        names = [name for name, value in usual.items() if abs(ratio / value - 1) < _NEAR + rounding]
        factors: list[str | float] = [*names, float(f"{ratio:.4g}"), float(ratio)]
        yield from (_factor_on(part, factor) for factor in factors)


def _ratios(comparison: Comparison) -> dict[str, float]:
    """The answer over the reference, by least squares: for the whole if the classes agree, and else for each."""
    (loss, grad), model = comparison.wanted(), comparison.model
    unit = grad / np.abs(grad).max()  # so that no product underflows
    ratios = [
        comparison.answer.grad[members] @ unit[members] / (grad[members] @ unit[members]) for members in model.members
    ]
    if abs(ratios[0] / ratios[1] - 1) < _SAME + 2 * comparison.limits.rounding:
        of_loss = np.divide(comparison.answer.loss, loss)
        return {"the gradient": ratios[0], "the loss and the gradient": ratios[0], "the loss": of_loss}
    return dict(zip(CLASSES, (*ratios, ratios[model.fixed], ratios[1 - model.fixed]), strict=True))


def _usual_factors(model: Reference) -> dict[str, float]:
    """What a stray factor tends to be, in this case."""
    held, measured = model.fixed, 1 - model.fixed
    n = [scores.size for scores in model.classes]
    found = {"100": 100.0, "99": 99.0, "2": 2.0, "n": sum(n), "n0": n[0], "n1": n[1]}
    found |= {"n0/n1": n[0] / n[1], "n(held class)": n[held], "n(measured class)": n[measured]}
    found |= {"len(rates)": model.rates.size, f"upstream gradient ({UPSTREAM:g})": UPSTREAM}
    if isinstance(model.case.family, KDE):
        h = model.bandwidths
        found |= {"h0": h[0], "h1": h[1], "h(held class)": h[held], "h(measured class)": h[measured]}
        found |= {"h0/h1": h[0] / h[1], "widen": model.case.family.widen}
    inverses = {f"1/({name})" if "/" in name else f"1/{name}": 1 / value for name, value in found.items()}
    return {"-1": -1.0} | found | inverses


def _factor_on(part: str, factor: str | float) -> Mistake:
    shown = factor if isinstance(factor, str) else f"{factor:.4g}"
    where = f"the gradient of {part}" if part in CLASSES else part
    advice = f"All else is right once {where} is divided by {shown}."
    if "upstream" in shown:
        advice += " The backward pass must multiply by its upstream gradient, once."
    stages = (LOSS,) if "loss" in part else (GRADIENT,)
    free = part == "the loss" or not isinstance(factor, str)  # any wrong number is some factor times the right one
    allow_for = partial(_divided, part, factor)
    return Mistake(f"constant factor {shown} on {where}", advice, stages, allow_for, str(factor), fits_by_chance=free)


def _divided(part: str, factor: str | float, comparison: Comparison) -> Comparison | None:
    """The answer with the factor taken out. A factor that has a name takes its value in each case."""
    value = _usual_factors(comparison.model).get(factor) if isinstance(factor, str) else factor
    if not value:
        return None
    loss, grad = comparison.answer.loss, comparison.answer.grad
    if part in CLASSES:
        return comparison.answering(grad=np.where(members_of(comparison.model, part), grad / value, grad))
    return comparison.answering(
        loss=loss / value if "loss" in part else loss, grad=grad / value if "gradient" in part else grad
    )
