"""The default bandwidth rule."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from samples import EXAMPLE, assert_near, join, loss, normal, thinned
from scipy.integrate import trapezoid
from scipy.special import expit, log_expit, ndtr
from scipy.stats import mannwhitneyu

from rollref import KDE, conformance, equations, plots, properties
from rollref._families.tolerances import OwnROC
from rollref._request import Request, request_for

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
        if objective[1] and misfit(*normal(*sizes, gap, seed), *objective, ISJ) > 1:
            assert sizes == (14, 2)  # where a rate is a fifth of a score
            continue
        assert (ours.loss, repr(ours.fits)) == (theirs.loss, repr(theirs.fits))
        assert_array_equal(ours.grad, theirs.grad)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_and_on_real_logits_and_a_million_scores(objective):
    for batch in np.loadtxt(EXAMPLE, delimiter=",", skiprows=1).T, normal(900_000, 100_000, gap=12):
        assert loss(*batch, *objective).bandwidths == loss(*batch, *objective, family=ISJ).bandwidths


def own_range(fixed, measured, rate):
    """The least and the most that the scores' own ROC has at this rate, from the polygon through its corners."""
    cuts = np.unique(np.r_[fixed, measured])[::-1]
    x, y = (np.r_[0, len(s) - np.searchsorted(np.sort(s), cuts)] for s in (fixed, measured))
    count = rate * len(fixed)
    if 0 < round(count) < len(fixed) and abs(count - round(count)) < 1e-12 * len(fixed):
        count = round(count)
    if count in x:
        return y[x == count].min() / len(measured), y[x == count].max() / len(measured)
    last = np.flatnonzero(x < count)[-1]
    share = (y[last] + (y[last + 1] - y[last]) * (count - x[last]) / (x[last + 1] - x[last])) / len(measured)
    return share, share


def misses(result, classes, held):
    rates, shares = (result.tpr, result.fpr) if held else (result.fpr, result.tpr)
    return shares - np.clip(shares, *np.transpose([own_range(classes[held], classes[1 - held], r) for r in rates]))


def misfit(scores, labels, objective, rate, family=KDE(), share=1):  # noqa: B008
    """The promise as docs/conventions.md words it, in units of that share of the tolerance."""
    result, classes = loss(scores, labels, objective, rate, family=family), [scores[labels == k] for k in (0, 1)]
    noise, held = min(map(len, classes)) ** -0.4, int(objective == "fpr_at_tpr")
    area_tolerance, one_score = share * max(0.01, noise / 5), 1 / len(classes[1 - held])
    if objective == "exact_aoc":
        own = mannwhitneyu(*classes).statistic / classes[0].size / classes[1].size
        return abs(result.loss - own) / area_tolerance
    errors = misses(result, classes, held)
    if rate is not None:
        return np.abs(errors).max() / min(max(share * max(0.02, noise / 2), one_score), 0.6)
    by_points = np.abs(errors).max() / max(0.02, noise / 2, one_score) if share < 1 else 0
    return max(abs(errors.sum()) / 100 / area_tolerance, by_points)


def first_m(n, m):
    return np.random.default_rng(0).normal(size=n), (np.arange(n) < m).astype(int)


def test_a_perfect_classifier_has_a_small_loss_at_less_than_one_missed_positive():
    z, y = first_m(256, 13)
    assert loss(np.exp(1.5 * (z + 7 * y)), y, "fpr_at_tpr", 0.95).loss < 13**-0.4 / 4
    z, y = first_m(1000, 99)
    assert loss(np.r_[(z + 8 * y)[:-1], -9999], y, "fpr_at_tpr", 0.99).loss < 99**-0.4 / 4


def test_the_aocs_first_point_is_near_on_saturated_scores():
    z, y = first_m(20_000, 2000)
    assert loss(expit(8 * (z + 2.5 * y - 1.25)), y).tpr[0] == pytest.approx(0.561, abs=2000**-0.4 / 2)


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
    assert misfit(*batch, objective, rate, share=0.5) <= 1
    h, other = loss(*batch, objective, rate).bandwidths
    logistic_factor = (3 / np.pi**3.5) ** 0.2  # 0.559
    halvings = np.log2(logistic_factor * 1.06 * batch[0].std() * np.bincount(batch[1]).min() ** -0.2 / h)
    assert (other, halvings) == (h, pytest.approx(round(halvings), abs=1e-9))
    for wider in range(1, round(halvings) + 1):
        assert misfit(*batch, objective, rate, KDE(2**wider * h), share=0.5) > 1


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


sizes = st.integers(1, 30) | st.integers(30, 3000)
gaps = st.floats(-2, 4) | st.sampled_from([-12, 12, 30])  # the last three part the classes wholly
counts = st.floats(-3, 1).map(lambda power: 10**power) | st.sampled_from([0.5, 1, 2])
places = st.tuples(st.sampled_from(["top", "bottom"]), counts) | st.tuples(st.just("share"), st.floats(1e-5, 1 - 1e-5))
objectives = st.sampled_from(OBJECTIVES[:2]) | st.tuples(
    st.sampled_from(["tpr_at_fpr", "fpr_at_tpr"]), st.lists(places, min_size=1, max_size=3)
)


def rate_at(place, n):
    """A share of the class, or so many scores from one of its ends."""
    kind, value = place
    tail = min(value / n, 0.5)
    return {"share": value, "top": tail, "bottom": 1 - tail}[kind]


@settings(max_examples=600)
@given(st.lists(transforms, max_size=2), sizes, sizes, gaps, st.integers(0, 99), objectives)
def test_any_answer_is_near_the_scores_own(steps, n0, n1, gap, seed, question):
    scores, labels = normal(n0, n1, gap, seed)
    for step in steps:
        scores = step(scores)
    scores = np.where(np.abs(scores) < 1e-290, 0, np.clip(scores, -1e250, 1e250))  # within the limits on magnitude
    objective, asked = question
    rates = asked and [rate_at(place, n1 if objective == "fpr_at_tpr" else n0) for place in asked]
    assert misfit(scores, labels, objective, rates) <= 1 + 1e-6


def test_the_floor_of_one_score_keeps_the_gradient_from_spiking():
    sizes = [np.abs(loss(*normal(128, 1, 1.5, seed), "tpr_at_fpr", 0.05).grad).max() for seed in range(200)]
    assert max(sizes) < 20 * np.median(sizes)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_measured_class_of_one_score_is_never_narrowed(mirrored):
    narrowed, shapes = 0, [lambda x: x, lambda x: expit(8 * x - 8), lambda x: np.maximum(x, 0), np.exp]
    for seed in range(600):
        scores, labels = normal(23, 1, 1.5, seed)
        scores = shapes[seed % 4](scores)
        question = (-scores, 1 - labels, "fpr_at_tpr", 0.95) if mirrored else (scores, labels, "tpr_at_fpr", 0.05)
        result, lone = loss(*question), int(not mirrored)
        narrowed += result.fits[lone].rule == "auto" and result.bandwidths[1 - lone] < result.bandwidths[lone]
        # A kernel's peak is 1/(4h), and the rule starts from 0.559 * 1.06 standard deviations.
        assert np.abs(result.grad).max() * scores.std() <= 1 / (4 * 0.559 * 1.06) + 1e-3
        assert misfit(*question) <= 1
    assert narrowed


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
    assert misfit(np.r_[1, 1e-298 * scores[1:]], labels, "aoc", None, share=0.5) <= 1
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
        (join(np.arange(950) / 95, np.arange(50) + 9), ["unfaithful", "unfaithful"]),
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
    own, request = OwnROC(np.sort(scores[:m]), np.sort(scores[m:])), request_for(*objective)
    errors = own.errors(request, result)
    found = (
        abs(errors[0]) / own.rate_tolerance(request)
        if request.rates
        else abs(errors.sum()) / 100 / own.area_tolerance()
    )
    assert found == pytest.approx(misfit(scores, labels, *objective, KDE(0.5)), rel=1e-9)
    assert found > 1
    assert not own.accepts(request, result)


@pytest.mark.parametrize(("objective", "rate"), OBJECTIVES)
def test_a_nan_is_never_within_tolerance(objective, rate):
    scores, labels = normal(100, 100, gap=2)
    result, request = loss(scores, labels, objective, rate), request_for(objective, rate)
    measured = "fpr" if request.fixed else "tpr"
    spoilt = replace(result, loss=np.nan, **{measured: np.nan * getattr(result, measured)})
    own = OwnROC(np.sort(scores[:100]), np.sort(scores[100:]))
    assert own.accepts(request, result)
    assert not own.accepts(request, spoilt)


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


@pytest.mark.parametrize(("objective", "rates"), [("tpr_at_fpr", ()), ("fpr_at_tpr", ()), ("aoc", (0.5,))])
def test_a_request_is_complete_when_it_is_built(objective, rates):
    with pytest.raises(ValueError, match="rate"):
        Request(objective, rates)


def test_the_curve_that_is_drawn_is_within_a_rates_tolerance():
    z, y = first_m(20_000, 2000)
    scores = expit(8 * (z + 2.5 * y - 1.25))
    fpr, tpr = plots.roc_aoc(scores, y, ax=Figure().subplots()).lines[0].get_xydata()[1:-1].T
    drawn = SimpleNamespace(fpr=fpr, tpr=tpr)
    assert fpr.min() < 1e-5
    assert np.abs(misses(drawn, [scores[y == 0], scores[y == 1]], 0)).max() <= 2000**-0.4 / 2


@pytest.mark.parametrize("sizes", [(1800, 200), (300, 100)])
def test_and_its_area_is_within_half_of_an_areas(sizes):
    scores, labels = hard("saturated", *sizes)  # where every point is within tolerance before the area is
    fpr, tpr = plots.roc_aoc(scores, labels, ax=Figure().subplots()).lines[0].get_xydata().T
    own = mannwhitneyu(scores[labels == 1], scores[labels == 0]).statistic / sizes[0] / sizes[1]
    assert abs(trapezoid(tpr, fpr) - own) <= sizes[1] ** -0.4 / 10


@pytest.mark.parametrize(
    ("sizes", "objective", "rate", "wanted"),
    [
        ((100, 2), "tpr_at_fpr", 0.1, 1 / 2),
        ((100, 2), "fpr_at_tpr", 0.9, 2**-0.4 / 2),
        ((2, 100), "tpr_at_fpr", 0.1, 2**-0.4 / 2),
        ((2, 100), "fpr_at_tpr", 0.9, 1 / 2),
        ((100, 1), "tpr_at_fpr", 0.1, 0.6),
        ((1, 100), "fpr_at_tpr", 0.9, 0.6),
        ((100, 1), "aoc", None, 1),
    ],
)
def test_a_rates_tolerance_is_at_least_one_score_of_the_measured_class_up_to_the_cap(sizes, objective, rate, wanted):
    assert OwnROC(*map(np.zeros, sizes)).rate_tolerance(request_for(objective, rate)) == pytest.approx(wanted)


@pytest.mark.parametrize("mirrored", [False, True])
def test_one_positive_that_passes_is_not_reported_as_missed(mirrored):
    negatives = np.r_[np.geomspace(1e-6, 0.01, 97), 0.5, 0.9, 0.99]  # probabilities; the positive is above 97% of them
    scores, labels = join(negatives, [0.02])
    question = (-scores, 1 - labels, "fpr_at_tpr", 0.95) if mirrored else (scores, labels, "tpr_at_fpr", 0.05)
    assert loss(*question).loss <= 0.6 < loss(*question, family=KDE("silverman")).loss
    assert_the_plain_form_agrees(*question)


def test_the_derivative_is_not_tested_where_parting_ties_moves_the_bandwidth():
    scores, labels = join(np.repeat([0, 1], [80, 20]), np.repeat([0, 1], [20, 60]))
    assert properties.gradient_is_derivative(scores, labels, family=KDE(gradient="adaptive")).holds is None
