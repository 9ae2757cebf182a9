import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from samples import assert_near, join, loss, normal

from paper_checks.experiments.datasets import split
from rollref import (
    KDE,
    Beta,
    Gaussian,
    StepSchedule,
    equations,
    roll_loss,
    stratified_batches,
    threshold_for_fpr,
    threshold_for_tpr,
)
from rollref._request import objective_of


def test_the_schedule_halves_down_to_one():
    assert [StepSchedule()(epoch) for epoch in (0, 19, 20, 99, 100, 120, 10**9)] == [32, 32, 16, 2, 1, 1, 1]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: StepSchedule(initial=0), "initial"),
        (lambda: StepSchedule(factor=2), "factor"),
        (lambda: StepSchedule(every=0.5), "every"),
        (lambda: StepSchedule()(-1), "epoch"),
        (lambda: stratified_batches([0, 1], 1), "batch_size"),
        (lambda: stratified_batches([0, 0], 2), "labels"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=f"^{name}"):
        call()


@settings(max_examples=200)
@given(st.integers(1, 120), st.integers(1, 120), st.integers(2, 70))
def test_an_epoch_covers_every_sample_with_both_classes_in_each_batch(n0, n1, size):
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1], [n0, n1]))
    epoch = stratified_batches(labels, size, rng=1)
    assert all(set(labels[rows]) == {0, 1} and len(set(rows)) == len(rows) <= size for rows in epoch)
    uses = np.bincount(np.concatenate(epoch), minlength=labels.size)
    for k, n in enumerate((n0, n1)):
        assert uses[labels == k].min() >= 1
        assert uses[labels == k].sum() == max(n, len(epoch))
        assert np.ptp([np.sum(labels[rows] == k) for rows in epoch]) <= 1


def test_a_seed_repeats_and_a_generator_moves_on():
    labels, rng = np.arange(50) % 5 == 0, np.random.default_rng(3)
    first, again, second = (np.concatenate(stratified_batches(labels, 8, rng=r)).tolist() for r in (rng, 3, rng))
    assert first == again != second


@pytest.mark.parametrize("rates", [{}, {"fpr": 0.05}, {"tpr": 0.95}, {"fpr": [0.01, 0.3]}])
@pytest.mark.parametrize("family", [KDE(), KDE("isj", gradient="adaptive"), Gaussian(), Beta(logits=True)])
@pytest.mark.parametrize("gap", [-30, -6, 2])
def test_no_better_than_chance_the_gradient_is_a_wide_aocs(rates, family, gap):
    scores, labels = normal(200, 50, gap)
    own, found = (
        loss(scores, labels, *objective_of(rates.get("fpr"), rates.get("tpr")), family=family),
        roll_loss(scores, labels, family=family, **rates),
    )
    assert (found.loss, found.rescued, own.rescued) == (own.loss, gap < 0, False)
    wanted = own.grad if gap > 0 else equations.loss_and_grad(scores, labels, family=KDE(scores.std() / 2))[1]
    assert_near(found.grad, wanted, rel=1e-9)
    assert np.abs(found.grad).sum() * scores.std() > 0.01


@pytest.mark.parametrize(("above", "rescued"), [(40, False), (10, True)])
def test_the_average_over_the_rates_decides_the_rescue(above, rescued):
    """Each positive lies above or below all negatives, so the TPR beats chance at one rate and not at the other."""
    scores, labels = join(np.linspace(-1, 1, 100), np.repeat([9, -9], [above, 100 - above]))
    result = roll_loss(scores, labels, fpr=[0.05, 0.6], family=KDE(0.1))
    assert (result.tpr > result.fpr).tolist() == [True, False]
    assert result.rescued == rescued


def test_equal_scores_are_pushed_apart():
    assert (np.sign(roll_loss(np.zeros(4), [0, 0, 1, 1], fpr=0.1).grad) == [1, 1, -1, -1]).all()


def test_a_start_that_ranks_backwards_is_freed():
    (data,) = split("wisconsin", [], np.random.default_rng(0))

    def trained(grad):
        weights = -np.ones(data.x.shape[1])
        for _ in range(100):
            weights -= 30 * grad(data.x @ weights) @ data.x
        return loss(data.x @ weights, data.y).loss

    assert trained(lambda scores: roll_loss(scores, data.y, tpr=0.95).grad) < 0.02
    assert trained(lambda scores: loss(scores, data.y, "fpr_at_tpr", 0.95).grad) > 0.9


@pytest.mark.parametrize(
    ("n", "fpr", "confidence"), [(59, 0.05, 0.95), (1000, 0.05, 0.95), (300, 0.1, 0.5), (90, 0.9, 0.99)]
)
def test_the_threshold_is_the_lowest_safe_order_statistic(n, fpr, confidence):
    def risk(k):
        """That the k-th smallest has a true FPR above `fpr`, in exact arithmetic."""
        return sum(math.comb(n, j) * (1 - Fraction(fpr)) ** j * Fraction(fpr) ** (n - j) for j in range(k, n + 1))

    scores, labels = join(np.random.default_rng(0).permutation(n) + 1, [5, 1e6])
    k = int(threshold_for_fpr(scores, labels, fpr, confidence=confidence))
    assert risk(k) <= 1 - confidence < risk(k - 1)


def test_the_threshold_keeps_its_promise():
    uniforms = np.random.default_rng(0).random((2000, 400))
    true_fprs = 1 - np.array([threshold_for_fpr(scores, np.zeros(400), 0.05) for scores in uniforms])
    assert 0.02 < np.mean(true_fprs > 0.05) < 0.05


def test_too_few_negatives_are_refused_with_the_number_needed():
    with pytest.raises(ValueError, match="needs 59 held-out negatives, but there are 58"):  # 0.95^59 < 0.05 < 0.95^58
        threshold_for_fpr(*normal(58, 10), 0.05)


@pytest.mark.parametrize(
    ("fpr", "confidence", "message"),
    [
        (0.05, 0.9999999, "confidence 0.9999999 needs 315 held"),
        (1e-300, 0.95, "needs more than the limit of 100,000,000 h"),
    ],
)
def test_the_refusal_prints_readable_numbers(fpr, confidence, message):  # ln(1e-7) / ln(0.95) is 314.2
    with pytest.raises(ValueError, match=message):
        threshold_for_fpr(*normal(58, 10), fpr, confidence=confidence)


@pytest.mark.parametrize(("n", "tpr"), [(59, 0.95), (500, 0.9), (2000, 0.99), (40, 0.3)])
def test_the_threshold_for_a_tpr_is_the_highest_with_the_guarantee(n, tpr):
    def risk(rank):
        """That the score of this rank, from 0, has too few of its population above it: a binomial tail."""
        return sum(math.comb(n, k) * (1 - Fraction(tpr)) ** k * Fraction(tpr) ** (n - k) for k in range(rank + 1))

    scores, labels = join([1e6], np.random.default_rng(0).permutation(n))
    rank = int(threshold_for_tpr(scores, labels, tpr))
    assert risk(rank) <= 0.05 < risk(rank + 1)


def test_too_few_positives_are_refused_with_the_number_needed():
    with pytest.raises(ValueError, match="needs 59 held-out positives, but there are 58"):
        threshold_for_tpr(np.arange(58), np.ones(58), 0.95)
    with pytest.raises(ValueError, match="no positive sample"):
        threshold_for_tpr(np.arange(99), np.zeros(99), 0.95)
