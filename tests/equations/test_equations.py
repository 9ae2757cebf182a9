"""The fast path against the plain equations, and the equations against the conformance kit."""

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st
from numpy.testing import assert_allclose
from samples import FAMILIES, PARAMETRIC, SHAPES, assert_near, batches, join, loss, normal, objectives, thinned
from scipy.special import expit

from examples.logistic_family import LOGISTIC
from rollref import KDE, Beta, Gaussian, conformance, equations


def backend(case):
    try:
        return equations.loss_and_grad(case.scores, case.labels, case.objective, case.rate, family=case.family)
    except ValueError as error:
        raise NotImplementedError(error) from error


def assert_agree(batch, objective, family, rel):
    result, (value, grad, thresholds) = (
        loss(*batch, *objective, family=family),
        equations.loss_and_grad(*batch, *objective, family=family),
    )
    assume(result.loss > 1e-200 and np.abs(result.grad).max() > 1e-200)
    assert value == pytest.approx(result.loss, rel=rel, abs=0)
    assert_near(grad, result.grad, rel=rel)
    assert_allclose(thresholds, result.thresholds, rtol=rel, atol=rel)


@given(
    batches(least=1, most=40, shapes=SHAPES),
    objectives,
    st.builds(
        KDE,
        st.sampled_from(["silverman", 0.05, (0.3, 0.02), lambda s: 0.1 + abs(s[0]) / 9]),
        widen=st.sampled_from([1, 3]),
        normalize=st.booleans(),
        ddof=st.integers(0, 1),
    ),
)
def test_frozen_kde(batch, objective, family):
    assert_agree(batch, objective, family, 1e-10)


@pytest.mark.parametrize(
    ("family", "rel"),
    [
        (KDE("silverman", gradient="adaptive", widen=2, ddof=1), 1e-10),
        (Gaussian(ddof=1), 1e-11),
        *((family, 1e-9 if isinstance(family, Beta) else 1e-11) for family in PARAMETRIC),
        # KDEpy's root is as rough as 1e-4.
        *thinned([(KDE(rule, ddof=1), 1e-4) for rule in ("isj", "isj-logistic", "kdepy")], 3),
    ],
    ids=str,
)
@given(batches(least=5), objectives)
def test_other_families(family, rel, batch, objective):
    assert_agree((expit(batch[0]) if family.takes_probabilities else batch[0], batch[1]), objective, family, rel)


def test_the_pinned_cases_to_rounding():
    for case in conformance.cases(families=["pinned"])[:131]:
        value, grad, _ = backend(case)
        assert "generated" not in case.tags
        assert value == pytest.approx(case.expected["loss"], rel=2e-13, abs=0)
        assert_near(grad, case.expected["grad"], rel=2e-13)


@pytest.mark.exhaustive
def test_the_conformance_kit():
    report = conformance.check(backend, "float64", several_rates=True)
    assert report.ok, str(report)
    assert len(report.passed) > 700


@pytest.mark.parametrize(
    ("alter", "family", "message"),
    [
        (lambda s: s, FAMILIES["isj-adaptive"], "no derivative of ISJ; rollref's losses"),
        (lambda s: s * 500, Beta(logits=True), "Beta shapes from 0.05 to 1e4; use"),
        (lambda s: s / 1e4, Beta(logits=True), "Beta shapes"),
        (lambda s: s, KDE(1e-9), "too coarse"),
        (lambda s: s, LOGISTIC, "use rollref's losses"),
        (lambda s: s, Beta(), "logits=True"),
        (lambda s: s * 0, Gaussian(), "constant"),
        (lambda s: s * np.nan, KDE(), "NaN"),
        (lambda s: np.resize(s, 200_000), KDE(), "limit"),
    ],
)
def test_it_refuses_what_it_cannot_do(alter, family, message):
    scores = alter(normal(10, 10)[0])
    with pytest.raises(ValueError, match=message):
        equations.loss_and_grad(scores, np.arange(scores.size) % 2, family=family)


@pytest.mark.parametrize("family", [KDE("silverman", widen=2, ddof=1), KDE((0.3, 0.5), widen=2), KDE(), KDE("kdepy")])
@pytest.mark.parametrize(
    "positives", [[0.5, 1, 2, 2.5, 4], [2, 2], [2, 2 + 1e-7]], ids=["spread", "constant", "capped"]
)
def test_bandwidths_are_the_fast_paths(family, positives):
    negatives = normal(30, 1)[0][:30]
    wanted = loss(*join(negatives, positives), family=family).bandwidths
    assert_allclose(equations.bandwidths(negatives, np.array(positives, float), family), wanted, rtol=1e-4)
