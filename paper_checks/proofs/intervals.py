"""Enclose a KDE loss and its gradient in Arb's balls, by the formulas that `gradients` proves."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from flint import arb, ctx

from rollref import KDE

from ..judging import require

Ball = Any
_BITS = 400  # the tails that meet in a gap can be 200 bits below the rate
_GUESS_ERROR = 1e-13  # of a threshold's size and its bandwidth: a few hundred times a stored threshold's rounding


def ball(value: Fraction | float) -> Ball:
    exact = Fraction(value)
    return arb(exact.numerator) / exact.denominator


def enclose(
    scores: Sequence[Fraction | float],
    labels: Sequence[int],
    objective: str,
    rate: float | None,
    family: object,
    guesses: Sequence[float],
) -> tuple[Ball, list[Ball]]:
    """The loss and the gradient. `guesses` only say where to look for the thresholds: a wrong one fails to verify."""
    if not isinstance(family, KDE):
        raise ValueError(f"only KDE can be enclosed; got {family!r}")
    precision, ctx.prec = ctx.prec, _BITS
    try:
        return _enclose(scores, labels, objective, rate, family, guesses)
    finally:
        ctx.prec = precision


def _enclose(scores: Any, labels: Any, objective: str, rate: float | None, family: KDE, guesses: Any) -> Any:
    members = [[i for i, label in enumerate(labels) if label == y] for y in (0, 1)]
    widths, slopes = zip(*(_bandwidth(scores, members[y], y, family) for y in (0, 1)), strict=True)
    classes = [[ball(scores[i]) for i in own] for own in members]
    powers = [[(s / h).exp() for s in own] for own, h in zip(classes, widths, strict=True)]
    rates = [ball(rate)] if rate else [ball(Fraction(r, 100)) for r in range(1, 100)]
    held, divisor = int(objective == "fpr_at_tpr"), 1 if rate else 100

    def odds(y: int, t: Ball) -> list[Ball]:
        """exp((s - t)/h), whose odds/(1 + odds) is a score's mass above t."""
        factor = (-t / widths[y]).exp()
        return [factor * power for power in powers[y]]

    def kernels(y: int, t: Ball) -> list[Ball]:
        """sigmoid' at each score of class y."""
        return [1 / (2 + e + 1 / e) for e in odds(y, t)]

    loss, grad = arb(0), [arb(0)] * len(scores)
    for alpha, guess in zip(rates, guesses, strict=True):
        # Interval Newton: a step from the middle, with the slope over the whole box, that lands inside holds the root.
        middle = arb(guess)
        box = middle + arb(0, 1) * (abs(middle) + widths[held]).mid() * _GUESS_ERROR
        surplus = sum(1 / (1 + 1 / e) for e in odds(held, middle)) - len(members[held]) * alpha
        t = middle + surplus * widths[held] / sum(kernels(held, box))
        require(box.contains(t), f"a threshold lies near {guess}")
        n = len(members[1 - held])
        loss += sum(1 / (1 + (1 / e if held else e)) for e in odds(1 - held, t)) / n / divisor
        both = [kernels(y, t) for y in (0, 1)]
        density = sum(both[1 - held]) / n / widths[1 - held] / divisor
        for y, sign in (0, 1), (1, -1):
            factor = sign * density / sum(both[y])
            for i, kernel in zip(members[y], both[y], strict=True):
                grad[i] += factor * kernel
            if family.gradient == "adaptive":
                by_log_h = factor * sum(kernel * (t - s) for kernel, s in zip(both[y], classes[y], strict=True))
                grad = [entry + by_log_h * slope for entry, slope in zip(grad, slopes[y], strict=True)]
    return loss, grad


def _bandwidth(scores: Any, own: list[int], y: int, family: KDE) -> tuple[Ball, list[Ball]]:
    """h, and d log h in every score of the batch."""
    flat = [arb(0)] * len(scores)
    if isinstance(family.bandwidth, tuple):
        return ball(family.bandwidth[y]) * family.widen, flat

    def spread(positions: Sequence[int], ddof: int) -> tuple[Ball, list[Ball]]:
        """The standard deviation of these scores, or None if they are equal; and d log std in every score."""
        mean = sum(Fraction(scores[i]) for i in positions) / len(positions)
        squares = sum((Fraction(scores[i]) - mean) ** 2 for i in positions)
        if not squares:
            return None, flat
        slope = [ball((Fraction(s) - mean) / squares if i in positions else 0) for i, s in enumerate(scores)]
        return ball(squares / (len(positions) - ddof)).sqrt(), slope

    (std, by_std), (scale, by_scale) = spread(own, 0), spread(range(len(scores)), family.ddof)
    if scale is None or not family.normalize:
        scale, by_scale = arb(1), flat
    if std is None:
        return scale * family.widen, by_scale
    h, cap = std * 106 / 100 / arb(len(own)).root(5), scale / 10_000
    require(h > cap or h < cap, "the cap applies or does not")
    return (h * family.widen, by_std) if h > cap else (cap * family.widen, by_scale)
