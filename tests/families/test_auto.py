"""The default bandwidth rule."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import EXAMPLE, assert_near, join, loss, normal, thinned
from scipy.special import expit, log_expit, ndtr
from scipy.stats import mannwhitneyu

import rollref
from rollref import KDE, conformance, equations

ISJ = KDE("isj")
HARD = {
    "outlier": lambda z: np.r_[-9999, z[1:]],
    "saturated": lambda z: expit(8 * (z - 3)),
    "log-probabilities": lambda z: log_expit(4 * z + 2),
    "ratings": lambda z: np.clip(z.round(), -2, 3),
    "relu": lambda z: np.maximum(z, 0),
    "squeezed": lambda z: -np.exp(-z / 2),
}


def hard(name, n0=1800, n1=200, gap=2, seed=0):
    scores, labels = normal(n0, n1, gap, seed)
    return HARD[name](scores), labels


@pytest.mark.parametrize("gap", [-3, 0, 1, 3, 8, 30, 1e3, 1e9])
@pytest.mark.parametrize("sizes", [(15, 1), (14, 2), (8, 8), (230, 26), (1900, 100), (100, 1900), (50_000, 5000)])
def test_on_normal_classes_it_is_isj_bit_for_bit(sizes, gap):
    for seed in range(3):
        ours, theirs = (loss(*normal(*sizes, gap, seed), family=family) for family in (KDE(), ISJ))
        assert (ours.loss, repr(ours.fits)) == (theirs.loss, repr(theirs.fits))
        assert_array_equal(ours.grad, theirs.grad)


def test_and_on_real_logits_and_a_million_scores():
    for batch in np.loadtxt(EXAMPLE, delimiter=",", skiprows=1).T, normal(900_000, 100_000, gap=12):
        assert loss(*batch).bandwidths == loss(*batch, family=ISJ).bandwidths


def own_tprs(negatives, positives, fpr):
    """The least and the most, from the corners of the ROC."""
    cuts = np.r_[np.inf, np.unique(np.r_[negatives, positives])[::-1]]
    false, true = (1 - np.sort(s).searchsorted(cuts) / s.size for s in (negatives, positives))
    return np.interp([fpr - 1e-12, fpr + 1e-12], false, true)


def assert_faithful(scores, labels, fprs=(0.05, 0.01)):
    negatives, positives = scores[labels == 0], scores[labels == 1]
    own = mannwhitneyu(positives, negatives).statistic / positives.size / negatives.size
    assert abs(1 - rollref.exact_aoc(scores, labels) - own) <= 0.025
    for fpr in fprs:
        least, most = own_tprs(negatives, positives, fpr)
        assert least - 0.1 <= loss(scores, labels, "tpr_at_fpr", fpr).tpr[0] <= most + 0.1


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("sizes", [(1800, 200), (100, 1900)])
def test_the_fit_stays_near_hard_scores(name, sizes):
    assert_faithful(*hard(name, *sizes))


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize(("negatives", "fpr"), [(10_000, 1e-3), (100_000, 1e-4)])
def test_and_at_a_lower_rate_with_ten_negatives_above_it(name, negatives, fpr):
    assert_faithful(*hard(name, negatives, 1000, gap=3), [fpr])


@pytest.mark.parametrize("name", HARD)
def test_and_near_a_training_batch_of_them(name):
    scores, labels = hard(name, 230, 26)
    own = mannwhitneyu(scores[230:], scores[:230]).statistic / 230 / 26
    assert abs(1 - rollref.exact_aoc(scores, labels) - own) <= 0.04


def bent(knots, powers):
    """Monotone, with a slope of its own between each two knots."""
    knots = np.r_[-20, np.sort(knots), 20]
    return lambda z: np.interp(z, knots, np.r_[0, np.cumsum(np.diff(knots) * 10.0 ** np.array(powers))])


def with_outliers(share, value):
    return lambda z: np.where(np.random.default_rng(0).random(z.size) < share, value, z)


points, slopes = st.floats(-3, 5), st.floats(0.2, 20)
transforms = st.one_of(
    st.builds(bent, st.tuples(*[points] * 3), st.tuples(*[st.floats(-6, 3)] * 4)),
    st.builds(with_outliers, st.floats(0.001, 0.4), st.sampled_from([-1e200, -9999, -30, 0, 100, 1e12])),
    st.builds(lambda f, a, b: lambda z: f(a * (z - b)), st.sampled_from([expit, log_expit, ndtr]), slopes, points),
    st.builds(lambda step: lambda z: (z / step).round(), st.floats(0.01, 4)),
    st.builds(lambda end, f: lambda z: f(z, end), points, st.sampled_from([np.minimum, np.maximum])),
)


@settings(max_examples=100)
@given(
    st.lists(transforms, min_size=1, max_size=2),
    st.sampled_from([(1900, 100), (100, 1900), (1000, 1000), (4000, 400)]),
    st.floats(-1, 4),
    st.integers(0, 99),
)
def test_the_fit_stays_near_any_transform(steps, sizes, gap, seed):
    scores, labels = normal(*sizes, gap, seed)
    for step in steps:
        scores = step(scores)
    assert_faithful(scores, labels)


@pytest.mark.parametrize("name", ["outlier", "relu", "ratings"])
def test_the_gradient_stays_spread(name):
    grad = loss(*hard(name), "tpr_at_fpr", 0.05).grad[:1800]
    assert grad.sum() ** 2 / (grad**2).sum() > 30  # the number of equal shares that would be as spread


def test_an_ulp_on_tied_scores_leaves_the_bandwidth():
    sums = [a + b + c + d for a, b, c, d in itertools.product([0.1, 0.2, 0.3], repeat=4)]
    scores, labels = join(sums, [0.7, 0.9, 1.1])
    assert_allclose(loss(scores, labels).bandwidths, loss(scores.round(9), labels).bandwidths, rtol=1e-9)
    for step in 1, 0.3, 0.1, 0.03:
        scores, labels = normal(1800, 200)
        tied = (scores / step).round() * step
        nudged = tied + np.spacing(tied) * np.random.default_rng(0).integers(-1, 2, tied.size)
        assert np.abs(np.log2(np.divide(*(loss(s, labels).bandwidths for s in (tied, nudged))))).max() <= 1


@pytest.mark.parametrize(
    ("batch", "reasons"),
    [
        (hard("outlier"), ["crowded", "unresolved"]),
        (hard("squeezed", 100, 1900, gap=3), ["unfaithful", ""]),
        (normal(1800, 200), ["", ""]),
    ],
)
def test_the_fit_says_why_it_left_isj(batch, reasons):
    fits = loss(*batch).fits
    assert [fit.reason for fit in fits] == reasons
    assert [(fit.rule, fit.fallback) for fit in fits] == [("auto", True) if why else ("isj", False) for why in reasons]


@pytest.mark.parametrize("name", HARD)
def test_widen_comes_last_and_the_bandwidths_reproduce_the_result(name):
    batch = hard(name)
    result = loss(*batch)
    assert loss(*batch, family=KDE(widen=3)).bandwidths == tuple(3 * h for h in result.bandwidths)
    assert_array_equal(loss(*batch, family=KDE(result.bandwidths)).grad, result.grad)


@pytest.mark.parametrize("options", [{}, {"normalize": False}, {"ddof": 1, "widen": 2}])
@pytest.mark.parametrize("name", ["outlier", "log-probabilities", "ratings", "relu"])
def test_the_adaptive_gradient_is_the_derivative(name, options):
    (scores, labels), family = hard(name, 300, 100), KDE(gradient="adaptive", **options)
    result = loss(scores, labels, family=family)
    assert "auto" in [fit.rule for fit in result.fits]
    step = 1e-6 * min(result.bandwidths)
    for direction in np.sin(3 * scores), scores / np.abs(scores).max():  # both leave ties tied
        up, down = (loss(scores + side * step * direction, labels, family=family).loss for side in (1, -1))
        size = np.abs(result.grad) @ np.abs(direction)
        assert result.grad @ direction == pytest.approx((up - down) / (2 * step), abs=1e-4 * size)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        *thinned([*((name, (300, 60)) for name in HARD), ("squeezed", (100, 1900))], 4),
        pytest.param("log-probabilities", (10_000, 300), marks=pytest.mark.exhaustive),
    ],
)
def test_the_plain_form_agrees(name, sizes):
    scores, labels = hard(name, *sizes, gap=3)
    plain = equations.bandwidths(scores[labels == 0], scores[labels == 1], KDE(widen=2))
    assert_allclose(plain, loss(scores, labels, family=KDE(widen=2)).bandwidths, rtol=1e-9)


def test_the_plain_loss_agrees():
    batch = hard("relu", 300, 60)
    assert_near(
        equations.loss_and_grad(*batch, "fpr_at_tpr", 0.9, family=KDE())[1],
        loss(*batch, "fpr_at_tpr", 0.9).grad,
        rel=1e-9,
    )


def test_the_kit_refuses_it_and_defaults_to_isj():
    batch = hard("outlier", 300, 60)
    result = loss(*batch, family=ISJ)
    conformance.assert_matches(*batch, result.loss, result.grad)
    for ask in (
        lambda: conformance.assert_matches(*batch, result.loss, result.grad, family=KDE()),
        lambda: conformance.cases(families=[KDE()]),
    ):
        with pytest.raises(ValueError, match=r'write KDE\("isj"\)'):
            ask()
