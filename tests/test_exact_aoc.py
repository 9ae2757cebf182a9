"""The exact AOC's gradient, against differences of its value and against closed forms."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import FAMILIES, assert_near, differences, join, loss, normal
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


def pair_slope(d, h0, h1):
    """d/dd of the chance that a positive d above a negative outranks it: the two kernels' convolution, at 30 digits."""
    if h0 == h1:
        return mpmath.diff(lambda x: (e := mpmath.exp(x / h0)) * (e - x / h0 - 1) / (e - 1) ** 2, d)

    def product(t):
        return mpmath.sech(t / (2 * h0)) ** 2 * mpmath.sech((t - d) / (2 * h1)) ** 2 / (16 * h0 * h1)

    scale = max(product(0), product(d))  # the quadrature's tolerance is absolute
    knots = mpmath.linspace(min(0, d) - 30, max(0, d) + 30, 20 + int(abs(d)) // 2)
    return scale * mpmath.quad(lambda t: product(t) / scale, knots, method="gauss-legendre")


@pytest.mark.parametrize(
    ("negatives", "positives", "h0", "h1"),
    [
        ([0, 0.5, -30], [1, 1.7, 30.2], 0.5, 0.5),
        ([0, 0.5, -30], [1, 1.7, 100], 0.5, 0.5),
        ([-120, 0, 0.5, 150, 90], [1, 1.7, 45.1, -61], 0.5, 0.5),
        pytest.param([0, -40], [1, 50], 0.5, 0.55, marks=pytest.mark.exhaustive),
        pytest.param([0, -40], [1, 50], 0.6, 0.5, marks=pytest.mark.exhaustive),
    ],
)
def test_small_entries_are_right_relative_to_themselves(negatives, positives, h0, h1):
    with mpmath.workdps(200 if h0 == h1 else 20):  # a slope of e^-300 beside a chance of 1 needs the digits
        slopes = np.array([[float(pair_slope(mpmath.mpf(p) - n, h0, h1)) for p in positives] for n in negatives])
    wanted = np.r_[slopes.sum(axis=1), -slopes.sum(axis=0)] / slopes.size
    assert_allclose(loss(*join(negatives, positives), "exact_aoc", family=KDE((h0, h1))).grad, wanted, rtol=1e-11)


@pytest.mark.parametrize(("apart", "h"), [(800, 1e-100), (1200, 1e-290)])
def test_a_gradient_outlasts_its_kernel_when_the_bandwidth_is_tiny(apart, h):
    slope = (apart - 2) * np.exp(-apart - np.log(h))  # a pair's closed form, this far out
    assert loss([0, apart * h], [0, 1], "exact_aoc", family=KDE(h)).grad == pytest.approx(
        [slope, -slope], rel=1e-10, abs=0
    )


def test_scores_out_of_each_others_reach_count_as_pairs():
    scores, labels = normal(300, 100)
    scores[:5] = scores[5]
    result = loss(scores, labels, "exact_aoc", family=KDE(1e-12))
    assert result.loss == pytest.approx(np.greater.outer(scores[:300], scores[300:]).mean(), rel=1e-13)
    assert not result.grad.any()
