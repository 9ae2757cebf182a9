"""Gauss-Legendre panels. The losses need the nodes themselves, which SciPy's integrators do not hand out."""

from collections.abc import Callable

import numpy as np

from . import Floats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_SETTLED = 1e-13  # of an integral: a few hundred roundings, and below the 1e-11 that the exact AOC is held to
_MOST_HALVINGS = 50  # after which a panel is as narrow as floats allow
MOST_KNOTS = 5000  # a smooth integrand needs a few hundred; this bounds the work on a rough one


def gauss_legendre(knots: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights, for a panel between each two knots."""
    half = np.diff(knots)[:, None] / 2
    return (knots[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()


def adaptive_panels(integrands: Callable[[Floats], Floats], knots: Floats) -> tuple[Floats, Floats]:
    """Add knots until halving a panel changes no integral by 1e-13 of its total. Returns knots and integrals."""

    def sums(edges: Floats) -> Floats:
        nodes, weights = gauss_legendre(edges)
        return (integrands(nodes) * weights).reshape(-1, edges.size - 1, _NODES.size).sum(axis=2)

    for _ in range(_MOST_HALVINGS):
        middles, whole = knots[:-1] / 2 + knots[1:] / 2, sums(knots)
        halves = sums(np.insert(knots, np.arange(1, knots.size), middles)).reshape(*whole.shape, 2).sum(axis=2)
        rounding = 4 * np.spacing(np.abs(middles)) / np.diff(knots) * np.abs(whole)  # of the nodes themselves
        rough = (np.abs(whole - halves) > _SETTLED * np.abs(halves).sum(axis=1, keepdims=True) + rounding).any(axis=0)
        if not rough.any() or knots.size > MOST_KNOTS:
            return knots, whole
        knots = np.union1d(knots, middles[rough])
    return knots, sums(knots)
