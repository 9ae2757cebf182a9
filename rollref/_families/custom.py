"""A family of the user's own (sec:roll-formulation)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._batch import Batch, Floats
from .._numerics.quadrature import extended, gauss_legendre, panel_sums, refined
from .._pickles import public_in
from .custom_fit import EPS, CustomFit
from .protocol import Family, Fits, LossTerms, Thresholds, terms_at

_SAME_ANSWER = 1e-9  # relative; a parallel sum may vary from call to call, but by far less
_KNOT_MASSES = np.r_[0.5, 0.3, 10.0 ** -np.arange(1, 15)]  # in each tail of each fit
_CHECKED_THRESHOLDS = 100  # all of the AOC's, and as many of a longer list
_OPEN_PANELS = 2500  # a smooth integrand needs a few hundred; this bounds the work on a rough one
_OPEN_PANELS_A_SCORE = 4  # a kernel of bounded support has up to two edges and a peak
_MISSED_IN_A_PANEL, _MISSED_IN_ALL = 1e-11, 1e-8  # of the mass: what is looked for, and what is refused
_SHIFTS = 0.37, -0.011  # in widths: one large and one small, and neither a round number that a lattice would hide
_RIGID = 1e-10  # a CDF that a shift changes by less has only been rounded differently


@public_in("rollref")
@dataclass(frozen=True)
class Custom(Family):
    """Any family whose CDF can be differentiated in the scores (eq:roll-gradient).

    Parameters
    ----------
    fit : callable
        Takes one class's scores, and returns a new object with the methods below.

    Notes
    -----
    Each method takes a flat array. `cdf(t)` and `pdf(t)` return one value for each threshold. `cdf_gradient(t)` returns
    dF(t)/ds, with a row for each threshold and a column for each score.

    Two more are optional. Without `sf(t)`, which is 1 - F, upper tails are good only to 1e-16. Without `ppf(q)`, the
    inverse of `cdf`, thresholds are found by bisection.

    Each fit in a `Result` keeps your object as `fitted`.

    Examples
    --------
    >>> import numpy as np, rollref
    >>> from scipy.stats import norm
    >>> class Shifted:  # a unit normal at the class's mean
    ...     def __init__(self, scores):
    ...         self.n, self.cdf, self.pdf = scores.size, norm(scores.mean()).cdf, norm(scores.mean()).pdf
    ...     def cdf_gradient(self, t):
    ...         return np.outer(self.pdf(t), np.full(self.n, -1 / self.n))
    >>> round(rollref.tpr_at_fpr_loss([-1, 1, 1], [0, 0, 1], 0.5, family=rollref.Custom(Shifted)).loss, 6)
    0.158655
    """

    fit: Callable[[Floats], Any]

    name = "custom"

    def __post_init__(self) -> None:
        if not callable(self.fit):
            raise ValueError(f"fit must be a function or a class that takes one class's scores; got {self.fit!r}")

    def fit_classes(self, batch: Batch) -> Fits[CustomFit]:
        negatives, positives = (np.flatnonzero(members) for members in (~batch.positive, batch.positive))
        negative = CustomFit(self.fit, batch.scores[negatives], negatives)
        before = negative.fingerprint()
        positive = CustomFit(self.fit, batch.scores[positives], positives)
        after = negative.fingerprint()
        if before.shape != after.shape or not np.allclose(before, after, rtol=_SAME_ANSWER, atol=0, equal_nan=True):
            raise ValueError(
                "fitting the positives changed the custom fit of the negatives, as when fit returns self; give each "
                "class its own object, for example Custom(lambda scores: copy.deepcopy(estimator).fit(scores))"
            )
        return Fits(negative, positive)

    def loss_gradient(self, fits: Fits[CustomFit], terms: LossTerms, size: int) -> Floats:
        """eq:roll-gradient as it stands, so that nothing is divided by the measured class's density."""
        held, measured, sign = fits[terms.fixed], fits[1 - terms.fixed], (1.0, -1.0)[terms.fixed]
        grad = np.zeros(size)
        held.add_quantile_vjp(terms.states[terms.fixed], terms.loss_slopes, sign, grad)
        measured.add_cdf_vjp(terms.states[1 - terms.fixed], sign * terms.weights, grad)
        t = terms.states[0][np.isfinite(terms.states[0])]
        for fit in fits:
            fit.require_density(np.r_[fit.central_points, t[:: 1 + t.size // _CHECKED_THRESHOLDS]])
            fit.require_given_order(self.fit, fit.central_points)
        return grad

    def aoc_quadrature(self, fits: Fits[CustomFit]) -> Iterator[LossTerms]:
        """Gauss-Legendre panels between quantiles of both fits, halved until they agree with their halves."""

        def integrands(t: Floats) -> Floats:
            """Those of the loss and of its gradient's size, and then both densities."""
            f0, f1 = (fit.values("pdf", t) for fit in fits)
            return np.array([f0 * fits[1].values("cdf", t), f0 * fits[1].width * f1, f0, f1])

        def missed(left: Floats, right: Floats, sums: Floats) -> Floats:
            """A narrow peak can slip between the nodes, but its mass shows in the CDF."""
            masses = sums[2:]
            by_cdf = [fit.values("cdf", right) - fit.values("cdf", left) for fit in fits]
            rounding = 8 * EPS * np.abs(right) * masses.max(axis=0) / (right - left)  # 4 ulps of either knot
            return np.maximum(np.abs(masses - by_cdf).max(axis=0) - rounding, 0)

        knots = np.unique([fit.bisect(_KNOT_MASSES, upper) for fit in fits for upper in (False, True)])
        knots = extended(lambda t: integrands(t)[:2], knots)  # a tiny AOC can lie wholly in a far tail
        most_open = _OPEN_PANELS + _OPEN_PANELS_A_SCORE * sum(fit.size for fit in fits)
        knots = refined(integrands, knots, lambda *panels: missed(*panels) > _MISSED_IN_A_PANEL, most_open)
        in_all = missed(knots[:-1], knots[1:], panel_sums(integrands, knots[:-1], knots[1:])).sum()
        if in_all > _MISSED_IN_ALL:
            raise ValueError(f"the custom fit's pdf does not integrate to its cdf: they differ by {in_all:.2g}")
        nodes, steps = gauss_legendre(knots)
        yield terms_at(fits, Thresholds(nodes, np.zeros_like(nodes)), 0, steps)

    def translates(self, fits: Fits[CustomFit]) -> bool:
        """Measured, by fitting each class again a little to either side."""
        for fit in fits:
            t = fit.ppf(np.linspace(0.05, 0.95, 7))
            rounding = 64 * EPS * np.abs(t).max() / fit.width  # of the shifted scores, through a sum over them
            for shift in fit.width * np.array(_SHIFTS):
                try:
                    moved = fit.shifted(self.fit, shift).cdf(t + shift)
                except ValueError:  # the scores left the family's support
                    return False
                if np.abs(moved - fit.cdf(t)).max() > _RIGID + rounding:
                    return False
        return True
