"""What must hold on every batch, over every family to which it applies."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, example, given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    FAMILIES,
    SHAPES,
    all_objectives,
    assert_near,
    batches,
    differences,
    join,
    loss,
    objectives,
    on_one_fit,
    rates,
)
from scipy import stats
from scipy.special import expit

import rollref
from rollref import KDE, Beta, Gaussian


def over(*names):
    return pytest.mark.parametrize("family", [FAMILIES[name] for name in names], ids=names)


EVERY = over(*FAMILIES)
SHIFTING = over(*(name for name in FAMILIES if "beta" not in name))
FROZEN = over("isj", "silverman", "pinned")

# Hypothesis draws each score, so that a failure shrinks. Whole numbers make ties, and the third kind makes gaps.
SCORES = st.integers(-2, 2) | st.floats(-3, 3).map(lambda s: round(s, 6)) | st.integers(-80, 80).map(lambda s: s / 2)
drawn_batches = st.builds(join, *[st.lists(SCORES, min_size=1, max_size=40)] * 2)
OVERLAPPING = join([-1, 0, 2], [1, 3])


def fitted(batch, objective, family):
    """The parametric families need some spread in each class."""
    assume(isinstance(family, KDE) or min(np.ptp(batch[0][batch[1] == k]) for k in (0, 1)) > 0.01)
    return loss(*batch, *objective, family=family)


@EVERY
@settings(max_examples=15)
@given(batches(most=12), all_objectives)
def test_the_gradient_is_the_derivative(family, batch, objective):
    result = loss(*batch, *objective, family=family)
    held = KDE(result.bandwidths) if getattr(family, "gradient", "") == "frozen" else family
    numeric = differences(
        lambda scores: np.log(loss(scores, batch[1], *objective, family=held).loss or 1), batch[0], 1e-7
    )
    assume(1e-200 < result.loss < 0.99 and np.abs(numeric).max() > 0.05)  # elsewhere differences have too few digits
    assert_near(result.grad / result.loss, numeric, rel=1e-6)


def density_at_the_thresholds(scores, labels, result, objective):
    """The measured class's, from the formula for its family, and weighted as in the loss."""
    measured = int(objective != "fpr_at_tpr")
    own, t, fit = scores[labels == measured], result.thresholds[:, None], result.fits[measured]
    model = stats.logistic(own, fit.bandwidth) if result.bandwidths else stats.norm(fit.mean, fit.std)
    return model.pdf(t).mean(axis=1).sum() / (100 if objective == "aoc" else 1)


@over("auto", "isj", "silverman", "pinned", "gaussian")
@given(drawn_batches, objectives)
@example(OVERLAPPING, ("aoc", None))
def test_each_class_sums_to_the_density_at_the_threshold(family, batch, objective):
    (scores, labels), result = batch, fitted(batch, objective, family)
    density = density_at_the_thresholds(scores, labels, result, objective[0])
    sums = [result.grad[labels == 0].sum(), -result.grad[labels == 1].sum()]
    blur = 100 * np.spacing(np.abs(result.thresholds).max()) / min(fit.width for fit in result.fits)
    assert_allclose(sums, density, rtol=1e-10 + blur, atol=1e-12 * np.abs(result.grad).sum() + 1e-280)


@SHIFTING
@given(batches(), all_objectives)
def test_balance(family, batch, objective):
    """For the adaptive gradient and the exact AOC too, whose sums have no such simple form."""
    grad = loss(*batch, *objective, family=family).grad
    assert abs(grad.sum()) <= 1e-12 * np.abs(grad).sum() + 1e-290
    assert loss(*OVERLAPPING, *objective, family=family).grad.any()


@over("auto", "isj", "silverman", "pinned")
@given(drawn_batches, all_objectives)
@example(OVERLAPPING, ("aoc", None))
def test_sign_correctness(family, batch, objective):
    result = loss(*batch, *objective, family=family)
    pushes = result.grad * (1 - 2 * batch[1])
    assert np.all(pushes >= 0)
    if objective[0] != "exact_aoc" and density_at_the_thresholds(*batch, result, objective[0]) > 1e-200:
        assert all(pushes[batch[1] == k].max() > 0 for k in (0, 1))


@EVERY
@given(batches(), all_objectives)
def test_order_does_not_matter(family, batch, objective):
    result, backwards = (loss(batch[0][::step], batch[1][::step], *objective, family=family) for step in (1, -1))
    assert_near(backwards.grad[::-1], result.grad, rel=1e-10)


@SHIFTING
@given(batches(), all_objectives, st.sampled_from([-3.0, 2.0**30]))
def test_a_shift_does_not_matter(family, batch, objective, shift):
    scores = np.round(batch[0] * 2**20) / 2**20  # so that the shift is exact
    result, moved = (loss(scores + by, batch[1], *objective, family=family) for by in (0, shift))
    assert_allclose(moved.loss, result.loss, rtol=1e-10, atol=1e-290)
    assert_near(moved.grad, result.grad, rel=1e-10)


@over("isj", "silverman", "isj-adaptive", "silverman-adaptive", "gaussian")
@given(batches(), all_objectives, st.sampled_from([1e-3, 7.0]))
def test_scale_does_not_matter(family, batch, objective, scale):
    result, scaled = (loss(batch[0] * by, batch[1], *objective, family=family) for by in (1, scale))
    assert_allclose(scaled.grad * scale, result.grad, rtol=0, atol=1e-8 * np.abs(result.grad).max() + 1e-290)


@pytest.mark.parametrize("rule", ["silverman", "isj-logistic"])
@given(batches(least=8), objectives)
def test_normalisation_does_not_matter_to_an_equivariant_rule(rule, batch, objective):
    on, off = (loss(5 * batch[0], batch[1], *objective, family=KDE(rule, normalize=flag)) for flag in (True, False))
    assert_allclose(off.grad, on.grad, rtol=1e-12)


@EVERY
@given(batches(), rates)
def test_reflection(family, batch, rate):
    direct = rollref.fpr_at_tpr_loss(*batch, rate, family=family)
    swapped = KDE(family.bandwidth[::-1]) if family == FAMILIES["pinned"] else family
    mirrored = rollref.tpr_at_fpr_loss(-batch[0], 1 - batch[1], 1 - rate, family=swapped)
    assert_allclose(mirrored.loss, direct.loss, rtol=1e-8, atol=1e-290)
    assert_near(-mirrored.grad, direct.grad, rel=1e-8)


@given(batches(), rates)
def test_beta_reflects_through_one_minus_s_and_agrees_with_its_logits(batch, rate):
    s = expit(batch[0])
    direct = rollref.fpr_at_tpr_loss(s, batch[1], rate, family=Beta())
    assert_near(-rollref.tpr_at_fpr_loss(1 - s, 1 - batch[1], 1 - rate, family=Beta()).grad, direct.grad, rel=1e-9)
    assert_near(
        rollref.fpr_at_tpr_loss(*batch, rate, family=Beta(logits=True)).grad, direct.grad * s * (1 - s), rel=1e-9
    )


@FROZEN
@given(batches(least=1, most=200, shapes=SHAPES), objectives)
def test_the_solvers_agree(family, batch, objective):
    halley, bisection = (loss(*batch, *objective, family=replace(family, solver=s)) for s in ("halley", "bisection"))
    magnified = max(halley.bandwidths) / min(halley.bandwidths)
    assert_allclose(bisection.grad, halley.grad, rtol=3e-13 + 1e-14 * magnified, atol=1e-280)


@EVERY
@given(batches(), st.lists(rates, min_size=2, max_size=8))
def test_the_losses_are_monotone_in_the_rate_and_several_give_their_mean(family, batch, levels):
    for objective, direction in ("tpr_at_fpr", -1), ("fpr_at_tpr", 1):
        together = loss(*batch, objective, levels, family=family)
        singles = [loss(*batch, objective, rate, family=on_one_fit(family, together)) for rate in levels]
        assert np.all(direction * np.diff(np.array([one.loss for one in singles])[np.argsort(levels)]) >= -1e-14)
        assert_near(together.grad, np.mean([one.grad for one in singles], axis=0), rel=1e-11)
        assert_allclose(together.thresholds, [one.thresholds[0] for one in singles], rtol=1e-12, atol=1e-13)


@EVERY
@given(drawn_batches)
@example(OVERLAPPING)
def test_the_quadrature_bound(family, batch):
    rule = fitted(batch, ("aoc",), family)
    assert 0 <= rollref.exact_aoc(*batch, family=on_one_fit(family, rule)) - rule.loss <= 0.01 + 1e-14


@FROZEN
@given(batches(least=1, shapes=SHAPES), objectives)
def test_reported_bandwidths_reproduce_the_result(family, batch, objective):
    result = loss(*batch, *objective, family=replace(family, widen=2.5))
    assert_array_equal(loss(*batch, *objective, family=KDE(result.bandwidths)).grad, result.grad)


def test_beta_breaks_balance():
    grad = rollref.tpr_at_fpr_loss(*join([0.1, 0.3], [0.4, 0.8]), 0.25, family=Beta()).grad
    assert_allclose([grad[:2].sum(), grad[2:].sum()], [0.58421686, -0.41704603], rtol=1e-7)


def test_gaussian_and_adaptive_kde_break_sign_correctness():
    gaussian = rollref.tpr_at_fpr_loss(*join([-1, 1], [2, 4]), 0.05, family=Gaussian())
    adaptive = rollref.tpr_at_fpr_loss(*join([-1, 0, 2], [1, 3]), 0.25, family=FAMILIES["silverman-adaptive"])
    assert_allclose([gaussian.grad[0], adaptive.grad[0]], [-0.051353177, -0.021003511], rtol=1e-7)  # both negatives
