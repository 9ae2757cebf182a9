from itertools import product

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import thinned

from rollref._numerics import incomplete_beta as incomplete
from rollref.exact import _Beta

SHAPES = [1e-3, 0.03, 1.0, 7.0, 1e3, 1e6, 1e9]


@pytest.mark.parametrize(("a", "b"), thinned(product(SHAPES, SHAPES), 3))
def test_tails_quantiles_and_shape_derivatives_match_high_precision(a, b):
    mp = mpmath.mp.clone()
    mp.dps = 45
    shape, step = incomplete.shapes(a, b), mp.mpf(10) ** -20
    rates = np.array([1e-250, 1e-30, 1e-6, 0.01, 0.02] + [0.3, 0.35, 0.5] * (min(a, b) < 1e6))  # mpmath crawls there
    for upper in False, True:
        points, table = incomplete.quantiles(shape, rates, upper)
        for rows in table, incomplete.evaluate(shape, points[::-1].copy())[::-1]:
            assert_allclose(rows[:, incomplete.ABOVE if upper else incomplete.BELOW], rates, rtol=1e-9)
            assert_allclose(rows[:, 3:], table[:, 3:], rtol=1e-10)
        for rate, d, row in zip(rates, points, table, strict=True):
            fits = [_Beta(mp, a * (1 + i * step), b * (1 + j * step)) for i, j in ((0, 0), (1, 0), (0, 1))]
            tail, moved_a, moved_b = ((fit.sf if upper else fit.cdf)(mp.log(mp.mpf(a) / b) + d) for fit in fits)
            density = mp.exp(row[incomplete.LOG_DENSITY]) * (1 if upper else -1)
            found = [rate, row[incomplete.BY_LOG_A] * density, row[incomplete.BY_LOG_B] * density]
            wanted = [tail, (moved_a - tail) / step, (moved_b - tail) / step]
            assert max(abs(x / y - 1) for x, y in zip(found, wanted, strict=True)) < 1e-9


def test_the_twins_continued_fraction_matches_mpmath():
    for a, b, x in (0.01, 3, 0.2), (40, 7, 0.95), (2, 2, 0.5):
        found = _Beta(mpmath.mp, mpmath.mpf(a), mpmath.mpf(b)).cdf(mpmath.log(x / (1 - x)))
        assert found == pytest.approx(mpmath.betainc(a, b, 0, x, regularized=True), rel=1e-12)
