import numpy as np
import pytest
from KDEpy.bw_selection import improved_sheather_jones
from numpy.testing import assert_allclose
from samples import SHAPES, assert_near, differences, join, loss, normal, thinned

from rollref import KDE


def fit(scores, rule="isj", **options):
    return loss(*join(scores, [0.0]), "tpr_at_fpr", 0.5, family=KDE(rule, normalize=False, **options)).fits[0]


@pytest.mark.parametrize("samples", thinned([105, 630], 2))
def test_isj_agrees_with_kdepy_failures_included(samples):
    rng, failures = np.random.default_rng(0), 0
    shapes = [*SHAPES.values(), np.sign, np.round, np.tanh]
    for i in range(samples):
        n = rng.choice([2, 3, 5, 8, 16, 50, 200, 1500])
        scores = shapes[i % len(shapes)](rng.normal(size=n)) * rng.choice([0.1, 1, 1, 10])
        ours = fit(scores)
        try:
            with np.errstate(all="ignore"):
                theirs = improved_sheather_jones(scores[:, None])
        except ValueError:
            failures += 1
            assert ours.fallback, i
        else:
            assert not ours.fallback, i
            # KDEpy finds t to 2e-12, absolutely, and h = sqrt(t) * range.
            assert ours.bandwidth == pytest.approx(
                max(theirs, 1e-4), rel=1e-9 + 2e-12 * (np.ptp(scores) / theirs) ** 2
            ), i
    assert 50 / 630 < failures / samples < 300 / 630


@pytest.mark.parametrize(
    ("scores", "rule", "expected"),
    [
        ([0, 1], "silverman", (0.46139180, "silverman", False, False)),
        ([0, 1], "isj", (0.46139180, "silverman", True, False)),
        ([0, 1], "isj-logistic", (0.46139180, "silverman", True, False)),
        ([0, 1], "kdepy", (0.34177981, "kdepy-silverman", True, False)),
        ([0.1, 0.1, 0.1], "silverman", (1, "constant", True, False)),
        ([7], "isj", (1, "constant", True, False)),
        ([0, 1e-6], "silverman", (1e-4, "silverman", False, True)),
        ([0, 1], lambda scores: 1e-9, (1e-4, "callable", False, True)),
        ([0, 1], 1e-9, (1e-9, "given", False, False)),
        ([0, 0.3, 0.5, 0.9, 1, 1.4, 2, 3], "isj", (0.25230424, "isj", False, False)),
        (1e10 + np.array([0, 3, 5, 9, 10, 14, 20, 30]), "kdepy", (5.6552582, "kdepy", False, False)),
        ([0, 0.3, 0.5, 0.9, 1, 1.4, 2, 3], "isj-logistic", (1.13105164 * 0.5590097, "isj-logistic", False, False)),
    ],
)
def test_the_fit_records_its_rule_fallback_and_cap(scores, rule, expected):
    found = fit(scores, rule, widen=3)
    assert (found.rule, found.fallback, found.capped) == expected[1:]
    assert found.bandwidth == pytest.approx(3 * expected[0], rel=2e-7)


@pytest.mark.parametrize("ddof", [0, 1])
def test_a_callable_sees_normalised_scores_in_batch_order(ddof):
    (scores, labels), seen = normal(6, 4), []
    result = loss(scores, labels, family=KDE(lambda part: seen.append(part) or 0.25, ddof=ddof))
    assert_allclose(np.concatenate(seen), scores / scores.std(ddof=ddof), rtol=1e-14)
    assert_allclose(result.bandwidths, 0.25 * scores.std(ddof=ddof), rtol=1e-14)


@pytest.mark.parametrize("options", [{}, {"normalize": False}, {"ddof": 1, "widen": 2}, {"bandwidth": "isj-logistic"}])
@pytest.mark.parametrize(
    "batch",
    [
        normal(40, 15),
        (lambda s, y: (np.where(y, s, 6 * s), y))(*normal(12, 150)),  # the range, not S, sets the negatives' padding
        (lambda s, y: (np.where(y, s, s / 200), y))(*normal(30, 10)),  # ISJ is capped
        normal(25, 2),  # ISJ falls back
    ],
)
def test_the_adaptive_isj_gradient_matches_differences_at_every_score(batch, options):
    (scores, labels), family = batch, KDE(gradient="adaptive", **options)
    result = loss(scores, labels, family=family)
    assert_near(result.grad, differences(lambda s: loss(s, labels, family=family).loss, scores, 2e-7), rel=1e-6)


def test_rho_and_dv_ds_rebuild_the_adaptive_gradient():
    scores, labels = normal(30, 12)
    frozen = loss(scores, labels, "tpr_at_fpr", 0.2)
    (negative, positive), tau = frozen.fits, frozen.thresholds[0]
    for k, own in enumerate(frozen.fits):
        numeric = differences(lambda s, k=k: 1 / loss(s, labels, "tpr_at_fpr", 0.2).bandwidths[k], scores, 1e-6)
        assert_near(own.dv_ds(), numeric, rel=1e-6)
    through_tau = positive.pdf(tau) * negative.rho(tau) / negative.pdf(tau) * negative.dv_ds()
    adaptive = loss(scores, labels, "tpr_at_fpr", 0.2, family=KDE(gradient="adaptive"))
    assert_near(adaptive.grad, frozen.grad + positive.rho(tau) * positive.dv_ds() - through_tau, rel=1e-12)
    with pytest.raises(ValueError, match="no known derivative"):
        fit(scores, "kdepy").dv_ds()


def test_derivatives_come_back_in_the_batchs_order_from_the_radix_sort():
    rng, family = np.random.default_rng(0), KDE(gradient="adaptive")
    labels, direction = rng.random(5000) < 0.3, rng.normal(size=5000)
    scores = rng.normal(size=5000) + labels
    result, up, down = (loss(scores + step * direction, labels, family=family) for step in (0, 1e-7, -1e-7))
    assert result.grad @ direction == pytest.approx((up.loss - down.loss) / 2e-7, rel=1e-5)
    numeric = (1 / up.bandwidths[0] - 1 / down.bandwidths[0]) / 2e-7
    assert result.fits[0].dv_ds() @ direction == pytest.approx(numeric, rel=1e-5)
