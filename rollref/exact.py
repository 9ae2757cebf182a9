"""The losses in arbitrary precision, written from their definitions, with gradients by differencing.

This module shares only the input rules and the families' settings with the rest of rollref, and it uses no
derivative formula. It is slow: an AOC of 20 scores takes about a second. It needs mpmath, which the `exact` extra
installs.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import mpmath
from numpy.typing import ArrayLike

from ._batch import as_batch, whole_number
from ._families.protocol import Family
from ._request import request_named

__all__ = ["loss_and_grad"]

Real = Any  # an mpmath number
_STEP_DIGITS = 25  # a score moves by 1e-25 of a width
_LEAST_DIGITS = 60  # a difference over such a step then still has 35
_GRADIENT_NOISE = "1e-22"  # of the largest entry: a hundredth of the 1e-20 that is promised
_BELOW_FLOATS = "1e-326"  # smaller than this, every float is 0


def loss_and_grad(
    scores: ArrayLike,
    labels: ArrayLike,
    objective: str = "aoc",
    rate: ArrayLike | None = None,
    *,
    family: Family,
    digits: int = 80,
) -> tuple[float, list[float], list[float]]:
    """The loss, its gradient and the thresholds, rounded to floats at the end.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    objective : {"aoc", "tpr_at_fpr", "fpr_at_tpr"}, optional
        Which loss.
    rate : float or sequence of float, optional
        The FPR or the TPR that is held fixed. Several rates give the mean of their losses.
    family : KDE, Gaussian or Beta
        Only its settings are read. A KDE must have given bandwidths or Silverman's rule.
    digits : int, optional
        The least working precision. It rises until every gradient entry is right to 1e-20 of the largest, before
        rounding. A frozen KDE's tiny entries are also right to about 10^(25 - digits) loss / bandwidth. To resolve
        entries as small as 1e-250, ask for about 300.

    Returns
    -------
    loss : float
        The loss.
    grad, thresholds : list of float
        The gradient in the order of the scores, and a threshold for each rate.

    Raises
    ------
    ValueError
        For `Custom`, for Beta shapes outside 1e-6 to 1e13, and for a score more than 1e100 bandwidths from 0 unless you
        raise `digits`.

    Examples
    --------
    >>> from rollref import KDE, exact
    >>> exact.loss_and_grad([-1, 1, 0], [0, 0, 1], "tpr_at_fpr", 0.5, family=KDE(1.0))[:2]
    (0.5, [0.125, 0.125, -0.25])
    """
    if not isinstance(family, Family) or family.name not in ("kde", *_PARAMETRIC):
        raise ValueError(f"rollref.exact knows instances of the built-in families; got {family!r}")
    given = request_named(objective, rate).rates
    batch, digits = as_batch(scores, labels), max(whole_number("digits", digits, least=1), _LEAST_DIGITS)
    rates = list(map(Fraction, given)) or [Fraction(r, 100) for r in range(1, 100)]
    fixed, divisor = int(objective == "fpr_at_tpr"), 100 if rate is None else len(rates)
    mp = mpmath.mp.clone()  # the caller's precision stays as it is
    mp.dps = digits
    values = [mp.mpf(score) for score in batch.scores.tolist()]
    fit = _fitter(mp, family, values, [(batch.positive == k).nonzero()[0].tolist() for k in (0, 1)])
    while True:
        while (needed := digits + _lost_digits(mp, fit(values), values, rates, digits)) > mp.dps:
            mp.dps = needed + 5
        value, grad, thresholds, width = _differenced(mp, fit, values, rates, fixed, divisor)
        noise = value / width * mp.mpf(10) ** (_STEP_DIGITS - digits)
        if noise <= max(max(map(abs, grad)) * mp.mpf(_GRADIENT_NOISE), mp.mpf(_BELOW_FLOATS)):
            return float(value), list(map(float, grad)), list(map(float, thresholds))
        digits *= 2


def _lost_digits(mp: Any, fits: list[Any], values: list[Real], rates: list[Fraction], digits: int) -> int:
    """To cancellation: within a fit, between scores that lie many widths from 0, and in a rate near 1."""
    reach = max(map(abs, values)) / min(own.spread for own in fits)
    if mp.log10(reach or 1) > max(100, digits) and isinstance(fits[0], _KDE):  # mpmath's exp would take minutes
        raise ValueError(f"a score lies {mp.nstr(reach, 2)} bandwidths from 0; raise digits, or use rollref's losses")
    return max(own.lost_digits for own in fits) + 2 * int(mp.log10(1 + reach)) - int(mp.log10(float(1 - max(rates))))


def _differenced(
    mp: Any, fit: Callable[[list[Real]], list[Any]], values: list[Real], rates: list[Fraction], fixed: int, divisor: int
) -> tuple[Real, list[Real], list[Real], Real]:
    """The loss, its forward differences, the thresholds, and the least width that a step was measured in."""
    fits = fit(values)
    thresholds = [fits[fixed].isf(r, None) for r in rates]

    def loss(pair: list[Any]) -> Real:
        same = pair[fixed].parameters == fits[fixed].parameters
        points = thresholds if same else [pair[fixed].isf(r, t) for r, t in zip(rates, thresholds, strict=True)]
        return mp.fsum(pair[0].sf(t) if fixed else pair[1].cdf(t) for t in points) / divisor

    value, grad, widths = loss(fits), [], [min(own.width(score) for own in fits) for score in values]
    for i, score in enumerate(values):
        moved = [*values[:i], score + widths[i] / 10**_STEP_DIGITS, *values[i + 1 :]]
        grad.append((loss(fit(moved)) - value) / (moved[i] - score))
    return value, grad, [fits[fixed].as_score(t) for t in thresholds], min(widths)


def _fitter(mp: Any, family: Any, start: list[Real], members: list[list[int]]) -> Callable[[list[Real]], list[Any]]:
    """The map from the batch's scores to the two fits. Frozen bandwidths are those of `start`."""

    def classes(values: list[Real]) -> list[list[Real]]:
        return [[values[i] for i in positions] for positions in members]

    def bandwidths(kde: Any, values: list[Real]) -> list[Real]:
        if kde.bandwidth == "silverman":
            scale = _std(mp, values, kde.ddof) if kde.normalize and min(start) < max(start) else 1
            rule = [
                mp.mpf("1.06") * _std(mp, part, 0) / scale / mp.root(len(part), 5) if min(was) < max(was) else 1
                for part, was in zip(classes(values), classes(start), strict=True)
            ]
            return [kde.widen * scale * max(h, mp.mpf("1e-4")) for h in rule]
        if isinstance(kde.bandwidth, str) or callable(kde.bandwidth):
            raise ValueError("rollref.exact knows given bandwidths and 'silverman'; use KDE(result.bandwidths)")
        pair = kde.bandwidth if isinstance(kde.bandwidth, tuple) else (kde.bandwidth, kde.bandwidth)
        return [kde.widen * mp.mpf(h) for h in pair]

    def fit(values: list[Real]) -> list[Any]:
        if family.has_bandwidths:
            widths = bandwidths(family, values if family.gradient == "adaptive" else start)
            return [_KDE(mp, part, h) for part, h in zip(classes(values), widths, strict=True)]
        if any(min(part) == max(part) for part in classes(values)):
            raise ValueError("scores is constant in one class; use KDE")
        return [_PARAMETRIC[family.name](mp, part, family) for part in classes(values)]

    return fit


def _std(mp: Any, values: list[Real], ddof: int) -> Real:
    mean = mp.fsum(values) / len(values)
    return mp.sqrt(mp.fsum((value - mean) ** 2 for value in values) / (len(values) - ddof))


def _root(mp: Any, excess: Callable[[Real], Real], guess: Real | None, centre: Real, width: Real) -> Real:
    """The zero of a decreasing function that is nearly linear over `width`: bracket, bisect, then take secant steps."""
    if guess is None:
        reach = width
        while not excess(centre - reach) > 0 > excess(centre + reach):
            reach *= 2
        while reach > width / 2**16:
            reach /= 2
            centre += reach if excess(centre) > 0 else -reach
        guess = centre
    before, point = guess + width * mp.mpf(10) ** -25, guess
    previous = excess(before)
    for _ in range(100):
        current = excess(point)
        step = current * (point - before) / (current - previous) if current != previous else 0
        # A secant step leaves an error of about the product of the last two.
        if abs(step * (point - before)) <= mp.eps * width**2:
            return point - step
        before, previous, point = point, current, point - step
    raise ArithmeticError("the threshold did not converge; raise digits")


class _Distribution:
    mp: Any
    parameters: tuple[Any, ...]
    centre: Real
    spread: Real
    lost_digits = 0  # to cancellation, which the working precision must make up for

    def sf(self, t: Real) -> Real:
        raise NotImplementedError

    def isf(self, rate: Fraction, guess: Real | None) -> Real:
        target = self.mp.mpf(rate.numerator) / rate.denominator
        return _root(self.mp, lambda t: self.sf(t) - target, guess, self.centre, self.spread)

    def width(self, score: Real) -> Real:
        """A change of this score that the fit would barely notice, were it 10^25 times smaller."""
        return self.spread

    def as_score(self, t: Real) -> Real:
        return t


class _KDE(_Distribution):
    def __init__(self, mp: Any, scores: list[Real], h: Real):
        self.mp, self.parameters, self.centre, self.spread = mp, (scores, h), scores[0], h
        self.powers = [mp.exp((score - self.centre) / h) for score in scores]

    def _odds(self, t: Real) -> list[Real]:
        """exp((s - t)/h) for each score."""
        factor = self.mp.exp((self.centre - t) / self.spread)
        return [factor * power for power in self.powers]

    def cdf(self, t: Real) -> Real:
        return self.mp.fsum(1 / (1 + odds) for odds in self._odds(t)) / len(self.powers)

    def sf(self, t: Real) -> Real:
        return self.mp.fsum(odds / (1 + odds) for odds in self._odds(t)) / len(self.powers)

    def isf(self, rate: Fraction, guess: Real | None) -> Real:
        n, count = len(self.powers), len(self.powers) * rate
        if 0 < round(count) < n and abs(count - round(count)) <= Fraction(n, 10**12):
            count = Fraction(round(count))

        def excess(t: Real) -> Real:
            # n sf(t) - count, with sigmoid(z) = 1 - sigmoid(-z) above t: no precision would see across a wide gap.
            odds = self._odds(t)
            tails = [-1 / (1 + e) if e > 1 else e / (1 + e) for e in odds]
            whole = sum(tail < 0 for tail in tails) - count
            return self.mp.mpf(whole.numerator) / whole.denominator + self.mp.fsum(tails)

        return _root(self.mp, excess, guess, self.centre, self.spread)


class _Gaussian(_Distribution):
    def __init__(self, mp: Any, scores: list[Real], family: Any):
        self.mp, self.centre, self.spread = mp, mp.fsum(scores) / len(scores), _std(mp, scores, family.ddof)
        self.parameters = (self.centre, self.spread)

    def cdf(self, t: Real) -> Real:
        return self.mp.ncdf((t - self.centre) / self.spread)

    def sf(self, t: Real) -> Real:
        return self.mp.ncdf((self.centre - t) / self.spread)


class _Beta(_Distribution):
    """Thresholds are logits, since a saturated quantile is nearer to 1 than any working precision can tell."""

    def __init__(self, mp: Any, a: Real, b: Real, logits: bool = True):
        self.mp, self.parameters, self.logits = mp, (a, b), logits
        self.centre, self.spread = mp.log(a / b), min(1, mp.sqrt(1 / a + 1 / b))
        self.log_beta = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
        self.lost_digits = 2 * int(mp.log10(1 + a + b))

    @classmethod
    def fitted(cls, mp: Any, scores: list[Real], family: Any) -> _Beta:
        logits = family.logits
        if not logits and not 0 < min(scores) <= max(scores) < 1:
            raise ValueError("scores must lie strictly between 0 and 1; pass logits with Beta(logits=True)")
        s = [1 / (1 + mp.exp(-y)) for y in scores] if logits else scores
        t = [1 / (1 + mp.exp(y)) for y in scores] if logits else [1 - x for x in scores]
        n, d = len(scores), mp.zero
        for x in s, t:  # cov(x, ln x), taken about the first score to spare its digits
            pairs = [(u - x[0], mp.log(u) - mp.log(x[0])) for u in x]
            d += mp.fdot(pairs) / n - mp.fsum(u for u, _ in pairs) * mp.fsum(v for _, v in pairs) / n**2
        if d == 0:
            raise ValueError("the scores of one class cannot be told apart at this precision; raise digits")
        a, b = mp.fsum(s) / n / d, mp.fsum(t) / n / d
        if not 1e-6 <= min(a, b) <= 1e13:  # a little beyond what the losses take
            raise ValueError(f"a class has Beta shapes {mp.nstr(a, 3)} and {mp.nstr(b, 3)}; use Gaussian or KDE")
        return cls(mp, a, b, logits)

    def cdf(self, t: Real) -> Real:
        return self._lower(self.parameters[0], self.parameters[1], t)

    def sf(self, t: Real) -> Real:
        return self._lower(self.parameters[1], self.parameters[0], -t)

    def width(self, score: Real) -> Real:
        return self.spread * (1 if self.logits else score * (1 - score))

    def as_score(self, t: Real) -> Real:
        return t if self.logits else 1 / (1 + self.mp.exp(-t))

    def _lower(self, a: Real, b: Real, y: Real) -> Real:
        """I_x(a, b) at logit(x) = y, by its continued fraction, evaluated from the top by Lentz's method."""
        mp = self.mp
        if y > mp.log((a + 1) / (b + 1)) + mp.sqrt(mp.eps):
            return 1 - self._lower(b, a, -y)
        x = 1 / (1 + mp.exp(-y))
        fraction, upper, lower, k = mp.one, mp.one, mp.zero, 0
        while abs(upper * lower - 1) > 16 * mp.eps or k % 2 == 0:  # even terms can be negligible long before odd ones
            k += 1
            m = k // 2
            term = x * (-(a + m) * (a + b + m) if k % 2 else m * (b - m)) / ((a + k - 1) * (a + k))
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            fraction *= upper * lower
        return mp.exp(-a * mp.log1p(mp.exp(-y)) - b * mp.log1p(mp.exp(y)) - self.log_beta) / (a * fraction)


_PARAMETRIC: dict[str, Callable[..., _Distribution]] = {"gaussian": _Gaussian, "beta": _Beta.fitted}
