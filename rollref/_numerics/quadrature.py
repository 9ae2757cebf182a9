"""Gauss-Legendre panels. The losses need the nodes themselves, which SciPy's integrators do not hand out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Floats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_SETTLED = 1e-13  # of an integral: a few hundred roundings, and below the 1e-11 that the exact AOC is held to
_MOST_HALVINGS = 60  # after which a panel is as narrow as floats allow
_FURTHEST = 1e300  # as far as a score may lie

Integrands = Callable[[Floats], Floats]  # a row for each, and a column for each point


def gauss_legendre(knots: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights, for a panel between each two knots."""
    return _nodes(knots[:-1], knots[1:])


def panel_sums(integrands: Integrands, left: Floats, right: Floats) -> Floats:
    """A row for each integrand, and a column for each panel."""
    nodes, weights = _nodes(left, right)
    return (integrands(nodes) * weights).reshape(-1, left.size, _NODES.size).sum(axis=2)


def refined(
    integrands: Integrands, knots: Floats, suspect: Callable[[Floats, Floats, Floats], Any], most_open: int
) -> Floats:
    """More knots, until halving a panel changes no integral by 1e-13 of its total.

    A panel is also halved if `suspect` says so, given its ends and its sums. Only unsettled panels are looked at
    again, so a jump costs a few for each halving. It gives up when more than `most_open` are unsettled at once.
    """
    left, right = knots[:-1], knots[1:]
    whole, found = panel_sums(integrands, left, right), [knots]
    settled: Floats = np.zeros((len(whole), 1))
    for _ in range(_MOST_HALVINGS):
        middle = left / 2 + right / 2
        lower, upper = panel_sums(integrands, left, middle), panel_sums(integrands, middle, right)
        sizes = np.abs(lower + upper)
        rounding = 4 * np.spacing(np.abs(middle)) / (right - left) * np.abs(whole)  # of the nodes themselves
        allowed = _SETTLED * (settled + sizes.sum(axis=1, keepdims=True)) + rounding
        rough = (np.abs(whole - (lower + upper)) > allowed).any(axis=0) | suspect(left, right, whole)
        rough &= (left < middle) & (middle < right)
        if not 0 < rough.sum() <= most_open:
            break
        found.append(middle[rough])
        settled = settled + sizes[:, ~rough].sum(axis=1, keepdims=True)
        left, right = np.r_[left[rough], middle[rough]], np.r_[middle[rough], right[rough]]
        whole = np.hstack([lower[:, rough], upper[:, rough]])
    return np.sort(np.concatenate(found))


def extended(integrands: Integrands, knots: Floats) -> Floats:
    """With further panels at both ends, each twice as long as the last, until one adds nothing to any integral."""
    totals = panel_sums(integrands, knots[:-1], knots[1:]).sum(axis=1)
    for end, inner in knots[:2], knots[:-3:-1]:
        step, added = end - inner, totals + 1
        while (added > _SETTLED * totals).any() and abs(end + step) < _FURTHEST:
            added = np.abs(panel_sums(integrands, np.array([end]), np.array([end + step]))[:, 0])
            end, step, totals = end + step, 2 * step, totals + added
            knots = np.union1d(knots, [end])
    return knots


def _nodes(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    half = (right - left)[:, None] / 2
    return (left[:, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
