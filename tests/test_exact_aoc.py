"""The exact AOC's gradient, against differences of its value and against closed forms."""

import mpmath
import pytest
from numpy.testing import assert_allclose
from samples import FAMILIES, assert_near, differences, loss, normal
from scipy.special import expit

import rollref
from examples.logistic_family import LOGISTIC
from rollref import KDE, Beta

EVERY = FAMILIES | {"beta": Beta(), "custom": LOGISTIC, "logistic-adaptive": KDE("isj-logistic", gradient="adaptive")}


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("gap", [-2, 1, 9], ids=["reversed", "overlapping", "separated"])
def test_the_gradient_matches_differences(name, gap):
    (scores, labels), family = normal(9, 6, gap), EVERY[name]
    scores = expit(scores / 3) if name == "beta" else scores
    result = loss(scores, labels, "exact_aoc", family=family)
    held = KDE(result.bandwidths) if getattr(family, "gradient", "") == "frozen" else family
    step = 1e-4 if gap < 0 else 1e-6  # near a loss of 1, a short step would drown in rounding
    step /= 12 if name == "beta" else 1  # the same step, in probabilities
    numeric = differences(lambda moved: rollref.exact_aoc(moved, labels, family=held), scores, step)
    assert result.loss == rollref.exact_aoc(scores, labels, family=family)
    assert_near(result.grad, numeric, rel=1e-6)


@pytest.mark.parametrize("h", [1e-250, 1, 1e130, 1e250])
@pytest.mark.parametrize("gap", [1, 40, 400])
def test_two_scores_at_any_scale(h, gap):
    def area(d):  # the chance that one logistic variable exceeds another by d
        return (mpmath.exp(d) * (d - 1) + 1) / mpmath.expm1(d) ** 2

    result = loss([0, gap * h], [0, 1], "exact_aoc", family=KDE(h))
    with mpmath.workdps(50):
        value, slope = float(area(mpmath.mpf(gap))), float(mpmath.diff(area, gap) / h)
    assert_allclose([result.loss, *result.grad], [value, -slope, slope], rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize(("gap", "spread"), [(30, 1), (60, 0.1), (12, 3)])
def test_a_tiny_beta_aoc_keeps_its_digits(gap, spread):
    scores, labels = normal(9, 6, 0)
    scores = (scores * (1 + (spread - 1) * labels) + gap * (labels - 0.5)) / 10
    result = loss(scores, labels, "exact_aoc", family=Beta(logits=True))
    with mpmath.workdps(25):
        (a0, b0), (a1, b1) = (map(mpmath.mpf, (fit.a, fit.b)) for fit in result.fits)
        # F_1's power series, integrated against f_0 term by term.
        term = mpmath.beta(a0 + a1, b0 + b1) / (a1 * mpmath.beta(a0, b0) * mpmath.beta(a1, b1))
        wanted, k = term, 0
        while term > 1e-20 * wanted:
            term *= (a1 + b1 + k) * (a0 + a1 + k) / ((a1 + 1 + k) * (a0 + a1 + b0 + b1 + k))
            wanted, k = wanted + term, k + 1
    assert result.loss == pytest.approx(float(wanted), rel=1e-11, abs=0)
