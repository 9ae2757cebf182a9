"""What `assert_matches` says of rollref's own answers, and of scores that float32 merges."""

import numpy as np
import pytest
from samples import loss, normal

import rollref
from rollref import KDE, conformance


def message(*arguments, **options):
    with pytest.raises(AssertionError) as failure:
        conformance.assert_matches(*arguments, **options)
    return str(failure.value)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("objective", "rates"), [("aoc", {}), ("tpr_at_fpr", {"fpr": 0.25}), ("fpr_at_tpr", {"tpr": 0.75})]
)
@pytest.mark.parametrize(("gap", "outlier"), [(2, True), (-2, False), (-2, True)])
def test_our_own_answers_are_named(gap, outlier, objective, rates, dtype):
    scores, labels = normal(300, 60, gap)
    scores[0] -= 9999 * outlier
    ours, asked = (
        rollref.roll_loss(scores, labels, **rates),
        {"objective": objective, "rate": next(iter(rates.values()), None)},
    )
    text = message(scores, labels, dtype(ours.loss), ours.grad.astype(dtype), **asked)
    assert ('"auto"' in text, "roll_loss" in text) == (outlier, gap < 0)
    assert f"rollref.{objective}_loss with family=KDE(bandwidth='isj'" in text
    assert "equations" not in text
    for wrong in 1.01 * ours.grad, np.nan * ours.grad, ours.grad[1:]:
        assert "own answer" not in message(scores, labels, ours.loss, wrong, **asked)


def test_where_auto_is_isj_it_is_not_blamed():
    batch = normal(300, 60)
    right = loss(*batch)
    assert "stage: bandwidths" in message(*batch, right.loss, right.grad, bandwidths=(1, 1))


def test_the_rescue_is_named_under_another_family():
    batch, family = normal(30, 10, gap=-3), rollref.Gaussian()
    ours = rollref.roll_loss(*batch, family=family)
    assert "roll_loss" in message(*batch, ours.loss, ours.grad, family=family)


def test_float32_is_blamed_only_where_it_merges_scores():
    scores, labels = normal(200, 50)
    twinned = np.r_[scores[:100], scores[:100] + 1e-13, scores[200:]]
    for values, blamed in (scores, False), (twinned, True):
        wrong = loss(values, labels, family=KDE("isj", widen=1.2))
        assert ("merges 100 of these" in message(values, labels, wrong.loss, wrong.grad)) == blamed
