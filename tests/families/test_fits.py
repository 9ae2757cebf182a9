"""Results, the fits' public methods, and the exact AOC."""

import dataclasses

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import join, loss, normal
from scipy import integrate, stats
from scipy.special import expit

import rollref
from rollref import KDE, Beta, Gaussian


@pytest.mark.parametrize(
    ("family", "negatives", "distribution"),
    [
        (KDE(0.1), [0.4], lambda fit: stats.logistic(0.4, 0.1)),
        (Gaussian(), [0.1, 0.3], lambda fit: stats.norm(0.2, 0.1)),
        (Beta(), [0.1, 0.3], lambda fit: stats.beta(fit.a, fit.b)),
    ],
)
def test_fits_match_scipy(family, negatives, distribution):
    fit = loss(*join(negatives, [0.4, 0.8]), family=family).fits[0]
    x, q = np.array([[-1, 0, 0.05], [0.5, 0.99, 2]]), [0, 1e-30, 0.3, 1 - 1e-9, 1]
    for method, points in ("cdf", x), ("sf", x), ("pdf", x), ("ppf", q), ("isf", q):
        assert_allclose(getattr(fit, method)(points), getattr(distribution(fit), method)(points), rtol=1e-11)
    assert isinstance(fit.cdf(0.3), float)
    assert_array_equal([fit.cdf([-np.inf, np.inf]), fit.pdf([-np.inf, np.inf])], [[0, 1], [0, 0]])
    assert fit.cdf([]).shape == fit.ppf([]).shape == (0,)
    with pytest.raises(ValueError, match="NaN"):
        fit.sf(np.nan)
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.ppf(1.5)


@pytest.mark.parametrize("family", [KDE(), Gaussian(), Beta(logits=True)])
def test_a_result_describes_its_operating_points(family):
    scores, labels = normal(40, 20)
    result = rollref.fpr_at_tpr_loss(scores[:, None], labels, [0.9, 0.5], family=family)
    scores[:] = 0  # the fits must not look at the caller's array again
    assert result.grad.shape == (60, 1)
    assert_array_equal(result.tpr, [0.9, 0.5])
    assert_allclose([fit.sf(result.thresholds) for fit in result.fits], [result.fpr, result.tpr], rtol=1e-12)
    assert result.loss == result.fpr.mean()
    assert (result.bandwidths is None) != isinstance(family, KDE)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.loss = 0


@pytest.mark.parametrize("h", [1e-9, 1e-3, 0.05, 0.4, 30])
@pytest.mark.parametrize("gap", [-2, 1, 30])
def test_kde_exact_aoc_matches_the_closed_form(h, gap):
    scores, labels = normal(12, 7, gap)
    with mpmath.workdps(50):
        pairs = [(mpmath.mpf(s0) - s1) / h for s0 in scores[:12] for s1 in scores[12:]]
        wanted = float(sum(mpmath.exp(x) * (mpmath.expm1(x) - x) / mpmath.expm1(x) ** 2 for x in pairs) / len(pairs))
    assert rollref.exact_aoc(scores, labels, family=KDE(h)) == pytest.approx(wanted, rel=1e-12, abs=1e-300)


@pytest.mark.parametrize(
    ("h0", "h1", "apart"), [(1, 1e-4, 2), (1e-4, 1, 2), (0.5, 0.51, 90), (0.51, 0.5, 90), (2, 1, -3)]
)
def test_kde_exact_aoc_with_unequal_bandwidths(h0, h1, apart):
    narrow, wide = sorted((h0, h1))
    with mpmath.workdps(30):
        scaled = mpmath.quad(
            lambda z: mpmath.sech(z / 2) ** 2 / 4 / (mpmath.exp(-apart / wide) + mpmath.exp(-narrow * z / wide)),
            mpmath.linspace(-60, 260, 41),
        )
    wanted = float(scaled) * np.exp(-apart / wide)
    assert rollref.exact_aoc([0, apart], [0, 1], family=KDE((h0, h1))) == pytest.approx(wanted, rel=1e-11, abs=0)


@pytest.mark.parametrize(("spread0", "spread1"), [(1, 1), (1e-4, 1e-4), (1e-4, 300), (300, 1e-4), (300, 300), (1, 30)])
def test_beta_exact_aoc_is_the_integral_over_the_rate(spread0, spread1):
    scores, labels = normal(9, 6, gap=0.5)
    scores *= np.where(labels, spread1, spread0)
    negative, positive = loss(scores, labels, family=Beta(logits=True)).fits
    wide, narrow, flip = (negative, positive, True) if spread0 > spread1 else (positive, negative, False)
    area = integrate.quad(lambda p: wide.cdf(narrow.ppf(p)), 0, 1, epsabs=1e-11, epsrel=0, limit=500)[0]
    assert rollref.exact_aoc(scores, labels, family=Beta(logits=True)) == pytest.approx(abs(flip - area), abs=1e-9)


def test_beta_exact_aoc_matches_scipy():
    scores, labels = normal(9, 6)
    negative, positive = (stats.beta(fit.a, fit.b) for fit in loss(expit(scores), labels, family=Beta()).fits)
    wanted = integrate.quad(lambda x: negative.pdf(x) * positive.cdf(x), 0, 1, epsabs=1e-13)[0]
    assert rollref.exact_aoc(expit(scores), labels, family=Beta()) == pytest.approx(wanted, rel=1e-10)
