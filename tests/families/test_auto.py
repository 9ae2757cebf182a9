"""The default bandwidth rule."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import EXAMPLE, assert_near, join, loss, normal, thinned
from scipy.special import expit, log_expit, ndtr
from scipy.stats import mannwhitneyu

from rollref import KDE, conformance, equations
from rollref._families import auto
from rollref._request import Request, request_named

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


OBJECTIVES = [("aoc", None), ("exact_aoc", None), ("tpr_at_fpr", 0.05), ("fpr_at_tpr", 0.9)]


@pytest.mark.parametrize("gap", [-3, 0, 1, 3, 8])
@pytest.mark.parametrize("sizes", [(14, 2), (8, 8), (230, 26), (1900, 100), (100, 1900), (50_000, 5000)])
def test_on_normal_classes_it_is_isj_bit_for_bit(sizes, gap):
    for seed, objective in itertools.product(range(3), OBJECTIVES):
        ours, theirs = (loss(*normal(*sizes, gap, seed), *objective, family=family) for family in (KDE(), ISJ))
        assert (ours.loss, repr(ours.fits)) == (theirs.loss, repr(theirs.fits))
        assert_array_equal(ours.grad, theirs.grad)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_and_on_real_logits_and_a_million_scores(objective):
    for batch in np.loadtxt(EXAMPLE, delimiter=",", skiprows=1).T, normal(900_000, 100_000, gap=12):
        assert loss(*batch, *objective).bandwidths == loss(*batch, *objective, family=ISJ).bandwidths


def own_share(fixed, measured, count):
    """By counting pairs: the share of `measured` above the threshold at which `count` of `fixed` are above."""
    cut = np.sort(fixed)[::-1][int(count)]
    return np.mean(measured > cut) + np.mean(measured == cut) * (count - np.sum(fixed > cut)) / np.sum(fixed == cut)


def misfit(scores, labels, objective, rate, family=KDE()):  # noqa: B008
    """The promise, in tolerances, as docs/conventions.md words it."""
    result, classes = loss(scores, labels, objective, rate, family=family), [scores[labels == k] for k in (0, 1)]
    noise, held = min(map(len, classes)) ** -0.4, int(objective == "fpr_at_tpr")
    if objective == "exact_aoc":
        own = mannwhitneyu(*classes).statistic / classes[0].size / classes[1].size
        return abs(result.loss - own) / max(0.01, noise / 5)
    fixed, measured, reach, n, misses = classes[held], classes[1 - held], int(rate is not None), len(classes[held]), []
    for count, share in zip(n * (result.fpr, result.tpr)[held], (result.tpr, result.fpr)[held], strict=True):
        least = 0 if count < reach - 1e-9 else own_share(fixed, measured, max(count - reach - 1e-9, 0))
        most = 1 if count > n - reach + 1e-9 else own_share(fixed, measured, min(count + reach + 1e-9, n - 1e-9))
        misses.append(share - np.clip(share, least, most))
    return np.abs(misses).max() / max(0.02, noise / 2) if reach else abs(sum(misses)) / 100 / max(0.01, noise / 5)


def anomalies(n0, n1, seed=0):
    rng = np.random.default_rng(seed)
    return join(rng.chisquare(3, n0), 30 * rng.chisquare(3, n1))


@pytest.mark.parametrize(
    ("batch", "objective", "rate"),
    [
        (anomalies(9500, 500), "fpr_at_tpr", 0.99),
        (anomalies(230, 26, seed=10), "fpr_at_tpr", 0.95),
        (hard("log-probabilities", 100_000, 1000, gap=3), "tpr_at_fpr", 1e-4),
        (hard("saturated", 230, 26), "aoc", None),
        (hard("saturated", 1800, 200), "exact_aoc", None),
        (hard("outlier", 100, 1900), "tpr_at_fpr", [0.05, 0.5]),
    ],
)
def test_where_isj_is_far_off_it_takes_the_widest_halving_within_half_the_tolerance(batch, objective, rate):
    assert misfit(*batch, objective, rate, ISJ) > 1
    assert misfit(*batch, objective, rate) <= 0.5
    ceiling = max(loss(*batch, objective, rate).bandwidths)
    assert np.log2(ceiling / batch[0].std()) == pytest.approx(round(np.log2(ceiling / batch[0].std())), abs=1e-9)
    assert misfit(*batch, objective, rate, KDE(2 * ceiling)) > 0.5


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
    st.builds(lambda a: lambda z: np.sign(a) * np.exp(np.clip(a * z, -500, 500)), st.sampled_from([-3, -1, 1, 3])),
    st.just(lambda z: np.sinh(np.clip(2 * z, -500, 500))),
    st.builds(lambda step: lambda z: (z / step).round(), st.floats(0.01, 4)),
    st.builds(lambda end, f: lambda z: f(z, end), points, st.sampled_from([np.minimum, np.maximum])),
)


sizes = st.integers(8, 30) | st.integers(30, 3000)
rates = st.sampled_from([0.002, 0.01, 0.05, 0.5, 0.95, 0.99]) | st.floats(1e-5, 1 - 1e-5)
objectives = st.sampled_from(OBJECTIVES[:2]) | st.tuples(
    st.sampled_from(["tpr_at_fpr", "fpr_at_tpr"]), rates | st.lists(rates, min_size=2, max_size=4)
)


@settings(max_examples=400)
@given(st.lists(transforms, min_size=1, max_size=2), sizes, sizes, st.floats(-2, 4), st.integers(0, 99), objectives)
def test_any_answer_is_near_the_scores_own(steps, n0, n1, gap, seed, objective):
    scores, labels = normal(n0, n1, gap, seed)
    for step in steps:
        scores = step(scores)
    scores = np.where(np.abs(scores) < 1e-290, 0, np.clip(scores, -1e250, 1e250))  # within the limits on magnitude
    assert misfit(scores, labels, *objective) <= 1 + 1e-6


def test_an_answer_within_tolerance_is_kept_and_one_just_outside_is_not():
    batches = [hard("squeezed", 60, 400, gap=3, seed=seed) for seed in range(200)]
    misfits = np.array([misfit(*batch, "tpr_at_fpr", 0.05, ISJ) for batch in batches])
    kept = [loss(*batch, "tpr_at_fpr", 0.05).fits[0].rule == "isj" for batch in batches]
    assert_array_equal(kept, misfits <= 1)
    assert np.histogram(misfits, [0.9, 1, 1.1])[0].all()


def test_a_capped_bandwidth_is_abandoned_even_in_a_small_class():
    batch = join(normal(200, 0)[0], normal(5, 0, seed=1)[0] / 100)  # whose root is over one step of the grid
    assert loss(*batch, family=ISJ).fits[1].capped
    assert loss(*batch, "tpr_at_fpr", 0.05).fits[1].reason == "unresolved"
    assert_the_plain_form_agrees(*batch, "tpr_at_fpr", 0.05)


def test_scores_too_close_for_any_bandwidth_are_refused():
    scores, labels = normal(900, 100, gap=3)
    assert misfit(np.r_[1, 1e-298 * scores[1:]], labels, "aoc", None) <= 0.5
    with pytest.raises(ValueError, match="within 1e-300 of each other"):
        loss(np.r_[1, 1e-310 * scores[1:]], labels)


@pytest.mark.parametrize("batch", [anomalies(230, 26), anomalies(950, 50), hard("saturated"), hard("relu")])
@pytest.mark.parametrize("rate", [0.5, 0.875, 63 / 64])
def test_the_thesiss_reflection_holds(batch, rate):
    (scores, labels), direct = batch, loss(*batch, "fpr_at_tpr", rate)
    mirrored = loss(-scores, 1 - labels, "tpr_at_fpr", 1 - rate)
    assert mirrored.loss == pytest.approx(direct.loss, rel=1e-8)
    assert_near(-mirrored.grad, direct.grad, rel=1e-7)


@pytest.mark.parametrize("transform", [lambda z: expit(5 * z - 10), HARD["log-probabilities"]])
@pytest.mark.parametrize("objective", OBJECTIVES[2:])
def test_on_a_confident_models_outputs_the_gradient_lives(transform, objective):
    for z, labels in (normal(230, 26, gap=2, seed=seed) for seed in range(40)):
        assert np.abs(loss(transform(z), labels, *objective).grad).max() * transform(z).std() > 1e-6


@pytest.mark.parametrize("name", ["outlier", "relu", "ratings"])
def test_the_gradient_stays_spread(name):
    grad = loss(*hard(name), "tpr_at_fpr", 0.05).grad[:1800]
    assert grad.sum() ** 2 / (grad**2).sum() > 30  # the number of equal shares that would be as spread


@pytest.mark.parametrize(
    ("batch", "reasons"),
    [
        (hard("outlier"), ["unresolved", "unresolved"]),
        (join(np.arange(950) / 95, np.arange(50) + 9), ["", "unfaithful"]),
        (normal(1800, 200), ["", ""]),
    ],
)
def test_the_fit_says_why_it_left_isj(batch, reasons):
    fits = loss(*batch, "fpr_at_tpr", 0.96).fits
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


def assert_the_plain_form_agrees(scores, labels, objective, rate):
    plain = equations.bandwidths(scores[labels == 0], scores[labels == 1], KDE(widen=2), objective, rate)
    assert_allclose(plain, loss(scores, labels, objective, rate, family=KDE(widen=2)).bandwidths, rtol=1e-9)


@pytest.mark.parametrize("objective", [("aoc", None), ("tpr_at_fpr", 0.05), ("fpr_at_tpr", [0.5, 0.9])])
@pytest.mark.parametrize("name", thinned(HARD, 3))
def test_the_plain_form_agrees(name, objective):
    assert_the_plain_form_agrees(*hard(name, 100, 60, gap=3), *objective)


@pytest.mark.parametrize("n", [49, 50])
def test_a_class_with_no_root_keeps_the_thesiss_fallback_below_50_scores(n):
    batch = join(normal(200, 0)[0], np.full(n, 9.0))
    assert loss(*batch, "tpr_at_fpr", 0.5).fits[1].rule == ("constant" if n < 50 else "auto")
    assert_the_plain_form_agrees(*batch, "tpr_at_fpr", 0.5)


@pytest.mark.parametrize(("gap", "reason"), [(68, ""), (70, "unresolved")])
def test_a_root_under_one_step_of_the_grid_is_abandoned(gap, reason):
    scores, labels = normal(200, 200, gap)
    assert loss(scores, labels).fits[0].reason == reason
    assert_the_plain_form_agrees(scores, labels, "tpr_at_fpr", 0.5)


@pytest.mark.parametrize("m", [100, 4000])  # the tolerances' factors decide at one, and their floors at the other
@pytest.mark.parametrize("objective", [("aoc", None), ("tpr_at_fpr", 0.05)])
def test_the_tolerances_are_the_documented_ones(m, objective):
    scores, labels = normal(m, m, gap=2)
    result = loss(scores, labels, *objective, family=KDE(0.5))
    found = auto.misfit(request_named(*objective), np.sort(scores[:m]), np.sort(scores[m:]), result)
    assert found == pytest.approx(misfit(scores, labels, *objective, KDE(0.5)), rel=1e-9)
    assert found > 1


@pytest.mark.parametrize(("objective", "rate"), OBJECTIVES)
def test_a_nan_is_never_within_tolerance(objective, rate):
    scores, labels = normal(100, 100, gap=2)
    result, request = loss(scores, labels, objective, rate), Request(objective).at(rate)
    measured = "fpr" if request.fixed else "tpr"
    spoilt = replace(result, loss=np.nan, **{measured: np.nan * getattr(result, measured)})
    assert auto.misfit(request, np.sort(scores[:100]), np.sort(scores[100:]), spoilt) > 1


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
