"""The input rules of `rollref.exact`, and the accuracy that it states."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import PARAMETRIC, assert_near, join, loss, normal
from scipy.special import expit

from rollref import KDE, Beta, Gaussian, exact

SCORES, LABELS = normal(4, 3)
POINT = {"scores": SCORES, "labels": LABELS, "objective": "tpr_at_fpr", "rate": 0.3, "family": KDE(0.5)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": LABELS + 1}, "labels must be 0/1"),
        ({"labels": np.r_[np.nan, LABELS[1:]]}, "labels must be 0/1"),
        ({"labels": LABELS[1:]}, "one label per score"),
        ({"scores": np.r_[np.nan, SCORES[1:]]}, r"scores\[0\] is NaN"),
        ({"rate": []}, "non-empty"),
        ({"rate": 5}, "strictly between"),
        ({"digits": 0}, "digits must be"),
        ({"family": KDE()}, r"result\.bandwidths"),
        ({"family": KDE(1e-300)}, "raise digits"),
        ({"family": Beta(logits=True), "scores": SCORES * 1e-70}, "Beta shapes"),
    ],
)
def test_it_refuses_with_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        exact.loss_and_grad(**POINT | change)


def test_it_takes_what_the_losses_take():
    odd = {"scores": SCORES[:, None], "labels": 2 * LABELS[:, None] - 1, "rate": np.array([0.3, 0.3])}
    assert exact.loss_and_grad(**POINT | odd)[:2] == exact.loss_and_grad(**POINT)[:2]


@pytest.mark.parametrize("family", [KDE(0.5), KDE("silverman", gradient="adaptive"), Gaussian(), Beta(logits=True)])
@pytest.mark.parametrize("rate", [0.3, 1 - 1e-16, 1e-100])
def test_few_digits_are_raised(family, rate):
    _, grad, _ = exact.loss_and_grad(**POINT | {"family": family, "rate": rate}, digits=25)
    assert_near(grad, loss(SCORES, LABELS, "tpr_at_fpr", rate, family=family).grad, rel=1e-12)


@pytest.mark.parametrize("far", [-1e52, -1e90])
def test_a_far_first_score_spoils_nothing(far):
    """It holds a third of the negatives' mass, so tau is 0 at a rate of 1/3."""
    _, grad, _ = exact.loss_and_grad([far, -1, 1, 0], [0, 0, 0, 1], "tpr_at_fpr", 1 / 3, family=KDE(1.0))
    assert_allclose(grad, [0, 0.125, 0.125, -0.25], rtol=1e-15)


def test_a_tiny_gradient_of_a_loss_near_1():
    value, grad, _ = exact.loss_and_grad(*join([300], [0]), "tpr_at_fpr", 0.5, family=KDE(1.0))
    assert_allclose([value, *grad], [1, expit(-300), -expit(-300)], rtol=1e-15)


@pytest.mark.parametrize("family", PARAMETRIC, ids=str)
def test_it_has_every_built_in_family(family):
    scores, labels = [0.1, 0.3, 0.6, 0.4, 0.8], [0, 0, 0, 1, 1]
    value, grad, _ = exact.loss_and_grad(scores, labels, "tpr_at_fpr", 0.25, family=family)
    fast = loss(scores, labels, "tpr_at_fpr", 0.25, family=family)
    assert_near([value, *grad], [fast.loss, *fast.grad], rel=1e-10)
