"""The experiments' machinery. Their results are in docs/experiments.md."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_near, differences, join
from scipy import stats

from paper_checks import design, empirical, network, study, trial, workers
from paper_checks.__main__ import main


def test_the_networks_backward_pass():
    rng = np.random.default_rng(0)
    x, pull, weights = rng.normal(size=(5, 3)), rng.normal(size=5), [rng.normal(size=s) for s in ((3, 4), 4, 4, 1)]
    for k, grad in enumerate(network.backward(weights, x, network.forward(weights, x)[1], pull)):

        def output(flat, k=k):
            return pull @ network.forward([*weights[:k], flat.reshape(weights[k].shape), *weights[k + 1 :]], x)[0]

        assert_near(grad.ravel(), differences(output, weights[k].ravel(), 1e-6), rel=1e-7)


def test_the_test_metrics():
    batch = join(np.arange(20), [-1, 18, 18.5, 30])
    assert network.auc(*batch) == (0 + 18.5 + 19 + 20) / 80
    assert [network.tpr_at(fpr, *batch) for fpr in (0.04, 0.05, 0.1)] == [0.25, 0.5, 0.75]


def test_a_feature_that_is_constant_in_training_is_left_out():
    splits = [network.split("ecoli-0-1_vs_5", np.random.default_rng(seed)) for seed in design.SEEDS]
    assert any((np.ptp(split.x, axis=0) == 0).any() for split in splits)
    assert all(np.isfinite(split.x).all() and np.isfinite(split.test_x).all() for split in splits)


def test_noise_flips_a_tenth_of_each_class():
    labels = np.repeat([0, 1], [200, 30])
    flipped = trial.flipped(labels, np.random.default_rng(0))
    assert (flipped[:200].sum(), flipped[200:].sum()) == (20, 27)


def test_intervals_are_students_and_glass_counts_once():
    values = np.random.default_rng(0).normal(0.3, size=(12, 5))
    sources = np.r_[values[0].mean(), values[1:7].mean(), values[7:].mean(axis=1)]
    found, wanted = study.across_sources(values), stats.ttest_1samp(sources, 0)
    assert_allclose([found.mean - found.half, found.mean + found.half], wanted.confidence_interval())
    assert found.p == pytest.approx(wanted.pvalue)


def test_holm_stops_at_the_first_hypothesis_that_it_keeps():
    assert_array_equal(study.holm(np.array([0.04, 0.012, 0.03, 0.016])), [False, True, False, True])


@pytest.mark.parametrize("comparison", design.COMPARISONS, ids=lambda c: f"{c.name}, {c.objective}")
def test_a_planted_difference_is_seen_in_its_own_metric(monkeypatch, comparison):
    rng = np.random.default_rng(0)
    made_up = {arm: {name: rng.normal(0.8, 0.01, (12, 20)) for name in ("auc", "tpr")} for arm in design.ARMS}
    made_up[comparison.plus[0]]["tpr" if comparison.objective == design.POINT else "auc"] += 0.05
    monkeypatch.setattr(study, "results", lambda: made_up)
    rows = {(row[0], row[1]): row for row in study.answer(comparison.question, "")[1].rows}
    _, _, own, _, seen, _ = rows[comparison.name, comparison.objective]
    assert (float(own.split()[0]), seen) == (pytest.approx(0.05, abs=0.005), "Holm")


def test_workers_give_the_runs_in_order():
    assert workers.run_all(pow, [(2, k) for k in range(5)], "test") == [1, 2, 4, 8, 16]


def test_the_slow_experiments_in_miniature(monkeypatch, capsys, tmp_path):
    for name, value in {"SEEDS": 4, "DATASETS": ["wisconsin"], "EPOCHS": 12}.items():
        monkeypatch.setattr(empirical, name, value)
    for name, value in {"SEEDS": range(2), "STEPS": 25, "SOURCES": {n: [n] for n in ("wisconsin", "glass6")}}.items():
        monkeypatch.setattr(design, name, value)
    for module in empirical, study:
        monkeypatch.setattr(module, "run_all", lambda function, jobs, title: [function(*job) for job in jobs])
    names = ["sec:kde-bandwidth-scaling/stalls", "sec:kde-bandwidth", "sec:roll-formulation/arms"]
    status = main(["--slow", "--json", "--out", str(tmp_path), "sec:bandwidth-freeze-discussion", *names])
    empirical.runs.cache_clear()
    study.results.cache_clear()
    tables = {claim["id"]: claim["table"] for claim in json.loads(capsys.readouterr().out) if claim["table"]}
    assert (status, len(tables)) == (0, 6)
    assert all(row[5] > 0.8 for row in tables["sec:kde-bandwidth-scaling/stalls"]["rows"])  # the test AUC
    assert all(float(row[1].split()[0]) > 0 for row in tables["sec:bandwidth-freeze-discussion/wrong-signs"]["rows"])
    assert (tmp_path / "study.png").exists()
