"""The fast path against stored values, `rollref.exact` and the thesis's formula; and that against stored values."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from samples import EXAMPLE, ROOT, SHAPES, assert_near, batches, join, loss, normal, rates, thinned
from scipy.special import expit

import rollref
from rollref import KDE, Beta, Gaussian, exact

STORED = json.loads((ROOT / "tests/data/small.json").read_text())


def family_of(case):
    options = {key: case[key] for key in ("bandwidth", "gradient", "ddof", "logits") if key in case}
    return {"kde": KDE, "gaussian": Gaussian, "beta": Beta}[case["family"]](**options)


def assert_stored(case, value, grad):
    entrywise = case["family"] == "kde" and "gradient" not in case
    floor = np.abs(case["grad"]).max() * (1e-25 if entrywise else 1)  # 1e-25 is the stored values' resolution
    assert value == pytest.approx(case["loss"], rel=case["tolerance"], abs=0)
    assert np.all(
        np.abs(np.subtract(grad, case["grad"])) <= case["tolerance"] * np.maximum(np.abs(case["grad"]), floor)
    )


def assert_matches_twin(scores, labels, objective, rate, family):
    result = loss(scores, labels, objective, rate, family=family)
    value, grad, thresholds = exact.loss_and_grad(scores, labels, objective, rate, family=family, digits=420)
    assert_allclose([result.loss, *result.grad], [value, *grad], rtol=1e-12, atol=1e-262)
    assert_allclose(result.thresholds, thresholds, rtol=1e-14, atol=1e-13 * max(result.bandwidths))


@pytest.mark.parametrize("case", STORED, ids=lambda case: case["id"])
def test_stored_values(case):
    result = loss(case["scores"], case["labels"], case["objective"], case["rate"], family=family_of(case))
    assert_stored(case, result.loss, result.grad)


@pytest.mark.parametrize(
    "case",
    [c for c in STORED if (c["rate"] and "concentrated" not in c["id"]) or c["id"] in ("kde-gap/aoc", "gaussian/aoc")],
    ids=lambda case: case["id"],
)
def test_twin_gives_the_stored_values(case):
    problem = case["scores"], case["labels"], case["objective"], case["rate"]
    assert_stored(case, *exact.loss_and_grad(*problem, family=family_of(case))[:2])


@pytest.mark.parametrize(
    ("path", "isj", "kdepy"),
    [
        (EXAMPLE, 0.030136831540486308, 0.03013583239268855),
        (ROOT / "tests/data/glass2_rf_probs.csv", 0.16310138821322198, 0.16303243766238507),
        (ROOT / "tests/data/wisconsin_gb_probs.csv", 0.013683765415919178, 0.013774148063528757),
        (ROOT / "tests/data/yeast3_rf_probs.csv", 0.032049427308728104, 0.03204803877589263),
    ],
)
def test_real_scores(path, isj, kdepy):
    batch = np.loadtxt(path, delimiter=",", skiprows=1).T
    assert_allclose(
        [loss(*batch, family=family).loss for family in (KDE("isj"), KDE("kdepy", ddof=1))], [isj, kdepy], rtol=1e-7
    )


@settings(max_examples=60)
@given(
    batch=batches(least=1, most=20, shapes=SHAPES),
    objective=st.sampled_from(["tpr_at_fpr", "fpr_at_tpr"]),
    rate=rates | st.sampled_from([1e-9, 1e-120, 1 - 1e-12, 0.5 + 1e-11]),
    h=st.sampled_from([0.003, 0.05, 0.4, 5]),
    ratio=st.sampled_from([0.01, 0.3, 1, 100]),
    offset=st.sampled_from([0, 1e6]),
    solver=st.sampled_from(["halley", "bisection"]),
)
def test_every_entry_matches_the_twin(batch, objective, rate, h, ratio, offset, solver):
    assert_matches_twin(batch[0] + offset, batch[1], objective, rate, KDE((h, h * ratio), solver=solver))


@pytest.mark.parametrize("shape", thinned(SHAPES, 3))
@pytest.mark.parametrize("rate", thinned([1e-100, 0.3], 2))
def test_condensed_cells_match_the_twin(shape, rate):
    """Many scores to a bandwidth, and a class 100 times narrower beside the threshold to magnify any error in it."""
    negatives, family = SHAPES[shape](np.random.default_rng(1).normal(size=70)), KDE((1.5, 0.015))
    tau = rollref.tpr_at_fpr_loss(*join(negatives, [0]), rate, family=family).thresholds[0]
    assert_matches_twin(*join(negatives, tau + np.linspace(6, 6.02, 25)), "tpr_at_fpr", rate, family)


def test_aoc_matches_the_twin_with_every_threshold_in_a_gap():
    assert_matches_twin(*normal(10, 3), "aoc", None, KDE((0.002, 0.01)))


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_tiny_entries_survive_any_scale(scale):
    scores, labels = join([-760, -1, 1], [0.5, 300, 770])
    assert_matches_twin(scores * scale, labels, "tpr_at_fpr", [0.3, 0.6], KDE(scale))


@pytest.mark.parametrize("solver", ["halley", "bisection"])
@pytest.mark.parametrize("h", [0.01, 1e-9])
def test_a_gap_is_shared_equally(solver, h):
    result = rollref.tpr_at_fpr_loss([-1, 1, 0], [0, 0, 1], 0.5, family=KDE((h, 1), solver=solver))
    assert abs(result.thresholds[0]) < 1e-15 * h
    assert_allclose(result.grad, [0.125, 0.125, -0.25], rtol=1e-14)


def test_nearly_whole_counts_are_whole():
    scores, labels = join([*np.linspace(0, 1, 19), 9], [3, 6])
    for rate in 0.05, 1 - 0.95, 0.05 + 9e-13:
        grad = rollref.tpr_at_fpr_loss(scores, labels, rate, family=KDE((0.01, 1))).grad
        assert grad[19] / grad[:20].sum() == pytest.approx(0.5, rel=1e-13)


@pytest.mark.parametrize(
    ("n", "h", "alter"),
    [
        (3000, 0.002, SHAPES["normal"]),
        (20_000, 3.0, SHAPES["half zeros"]),
        (20_000, 0.1, lambda x: np.where(x > 0, 1 + 1e-9 * x, x)),  # too close for the radix sort's keys
        (140_000, 0.04, SHAPES["normal"]),  # past its cache-sized branch
    ],
)
def test_large_batches_match_the_dense_formula(n, h, alter):
    rng = np.random.default_rng(n)
    labels = rng.random(n) < 0.2
    scores = alter(rng.normal(size=n) + labels)
    result = rollref.aoc_loss(scores, labels, family=KDE(h))
    value, grad = 0.0, np.zeros(n)
    for rate, tau in zip(result.fpr, result.thresholds, strict=True):
        below, above = expit((tau - scores) / h), expit((scores - tau) / h)
        assert above[~labels].mean() == pytest.approx(rate, rel=1e-12)
        kernel = below * above / h
        value += below[labels].mean() / 100
        grad += kernel * np.where(labels, -1 / labels.sum(), kernel[labels].mean() / kernel[~labels].sum()) / 100
    assert_allclose([result.loss, *result.grad], [value, *grad], rtol=2e-12, atol=1e-250)


@pytest.mark.parametrize(
    ("family", "alter"),
    thinned(
        [
            (Gaussian(), lambda s: s + 1e10),
            (Gaussian(ddof=1), lambda s: s * 1e-100),
            (Beta(), expit),
            (Beta(), lambda s: expit(8 * s - 20)),
            (Beta(), lambda s: 1 - 1e-9 * expit(s)),
            (Beta(), lambda s: 0.3 + s / 1000),
            (Beta(logits=True), lambda s: s * 500),
            (Beta(logits=True), lambda s: s - 60),
            (Beta(logits=True), lambda s: s / 10 + 40),
            (KDE("silverman", gradient="adaptive", widen=3), lambda s: s),
            (KDE("silverman", gradient="adaptive", ddof=1), lambda s: np.r_[s[:5], [1, 1, 1, 1]]),  # the h = 1 fallback
            (KDE("silverman", gradient="adaptive"), lambda s: np.r_[s[:5] * 1e-6, s[5:]]),  # the cap
        ],
        2,
    ),
)
@pytest.mark.parametrize("objective", thinned(["tpr_at_fpr", "fpr_at_tpr"], 2))
def test_other_families_match_the_twin(family, alter, objective):
    scores, labels = normal(5, 4, gap=0.3)
    scores = alter(scores)
    result = loss(scores, labels, objective, [0.1, 0.6], family=family)
    value, grad, thresholds = exact.loss_and_grad(scores, labels, objective, [0.1, 0.6], family=family, digits=50)
    assert result.loss == pytest.approx(value, rel=1e-11, abs=0)
    assert_near(result.grad, grad, rel=1e-11)
    assert_near(result.thresholds, thresholds, rel=1e-11)


@pytest.mark.parametrize("ratio", [1e3, 1e6, 1e9])
def test_accuracy_falls_in_proportion_to_the_ratio_of_the_bandwidths(ratio):
    negatives, family = np.random.default_rng(2).normal(size=12), KDE((1, 1 / ratio))
    tau = rollref.tpr_at_fpr_loss(*join(negatives, [0]), 0.3, family=family).thresholds[0]
    batch = join(negatives, tau + np.array([-1, 2, 5]) / ratio)
    value, grad, _ = exact.loss_and_grad(*batch, "tpr_at_fpr", 0.3, family=family)
    result = loss(*batch, "tpr_at_fpr", 0.3, family=family)
    assert_allclose([result.loss, *result.grad], [value, *grad], rtol=1e-14 * ratio)
