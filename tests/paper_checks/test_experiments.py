"""The experiments' machinery. Their results are in docs/experiments.md."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_near, differences, join
from scipy import stats

from paper_checks.__main__ import main
from paper_checks.claims import bandwidth_in_training, known_optimum, protocol, training_study
from paper_checks.experiments import (
    datasets,
    metrics,
    models,
    optimum_design,
    optimum_runs,
    problems,
    protocol_design,
    statistics,
    study_design,
    training,
    workers,
)


@pytest.mark.parametrize(
    "make", [lambda rng: models.TanhNetwork(3, rng), lambda rng: models.Linear(rng.normal(size=3))]
)
def test_the_models_backward_passes(make):
    rng = np.random.default_rng(0)
    x, pull, model = rng.normal(size=(5, 3)), rng.normal(size=5), make(rng)
    model.scores(x)
    for weights, slope in zip(model.weights, model.slopes(pull), strict=True):
        start = weights.ravel().copy()

        def output(flat, weights=weights):
            weights.flat = flat
            return pull @ model.scores(x)

        assert_near(slope.ravel(), differences(output, start, 1e-6), rel=1e-7)
        weights.flat = start


def test_the_loop_counts_epochs_and_steps():
    clocks = []
    done = list(
        training.epochs(lambda rows, clock: clocks.append(clock), np.arange(8) % 2, 4, np.random.default_rng(0), 3)
    )
    assert (done, clocks) == ([0, 1], [(0, 0), (0, 1), (1, 2)])


def test_the_test_metrics():
    batch = join(np.arange(20), [-1, 18, 18.5, 30])
    assert metrics.auc(*batch) == (0 + 18.5 + 19 + 20) / 80
    assert [metrics.tpr_at(fpr, *batch) for fpr in (0.04, 0.05, 0.1)] == [0.25, 0.5, 0.75]


def test_a_feature_that_is_constant_in_training_is_left_out():
    splits = [datasets.split("ecoli-0-1_vs_5", [0.7], np.random.default_rng(seed)) for seed in study_design.SEEDS]
    assert any((np.ptp(train.x, axis=0) == 0).any() for train, _ in splits)
    assert all(np.isfinite(part.x).all() for parts in splits for part in parts)


def test_thirds_of_each_class():
    parts = datasets.split("glass5", protocol_design.CUTS, np.random.default_rng(0))
    assert [(part.y.size, part.y.sum()) for part in parts] == [(71, 3), (72, 3), (71, 3)]


def test_noise_flips_a_tenth_of_each_class():
    labels = np.repeat([0, 1], [200, 30])
    flipped = datasets.flipped(labels, 0.1, np.random.default_rng(0))
    assert (flipped[:200].sum(), flipped[200:].sum()) == (20, 27)


def test_intervals_are_students_and_glass_counts_once():
    values = np.random.default_rng(0).normal(0.3, size=(12, 5))
    sources = np.r_[values[0].mean(), values[1:7].mean(), values[7:].mean(axis=1)]
    found, wanted = training_study.across_sources(values), stats.ttest_1samp(sources, 0)
    assert_allclose([found.mean - found.half, found.mean + found.half], wanted.confidence_interval())
    assert found.p == pytest.approx(wanted.pvalue)


def test_holm_stops_at_the_first_hypothesis_that_it_keeps():
    assert_array_equal(statistics.holm(np.array([0.04, 0.012, 0.03, 0.016])), [False, True, False, True])


def test_a_detectable_difference_is_seen_four_times_in_five():
    detectable = statistics.interval(stats.zscore(np.arange(7.0), ddof=1)).detectable
    samples = np.random.default_rng(0).normal(detectable, 1, size=(4000, 7))
    assert np.mean(stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("comparison", study_design.COMPARISONS[::4], ids=lambda c: f"{c.name}, {c.objective}")
def test_a_planted_difference_is_seen_in_its_own_metric(monkeypatch, comparison):
    rng = np.random.default_rng(0)
    made_up = {arm: {name: rng.normal(0.8, 0.01, (12, 20)) for name in ("auc", "tpr")} for arm in study_design.ARMS}
    made_up[comparison.plus[0]]["tpr" if comparison.objective == study_design.POINT else "auc"] += 0.05
    monkeypatch.setattr(training_study, "results", lambda: made_up)
    rows = {(row[0], row[1]): row for row in training_study.answer(comparison.question, "")[1].rows}
    _, _, own, _, seen, _ = rows[comparison.name, comparison.objective]
    assert (float(own.split()[0]), seen) == (pytest.approx(0.05, abs=0.005), "Holm")


def test_the_true_tpr_is_a_large_samples_and_no_direction_beats_the_best():
    rng = np.random.default_rng(0)
    pilot = problems.draw("pilot", rng)
    assert pilot.tpr(pilot.best()) == pytest.approx(0.639, abs=5e-4)
    for problem in pilot, problems.draw("random", rng), problems.draw("control", rng):
        w, (x, y) = problem.best() + rng.normal(size=5) / 3, problem.sample(200_000, rng)
        assert metrics.tpr_at(problems.FPR, x @ w, y) == pytest.approx(problem.tpr(w), abs=0.01)
        assert max(map(problem.tpr, rng.normal(size=(300, 5)))) < problem.tpr(problem.best())
    scan = np.array([pilot.tpr(np.array([slope, 1, 0, 0, 0])) for slope in np.linspace(-3, 1, 4000)])
    (lesser_peak,) = scan[1:-1][(scan[1:-1] > scan[:-2]) & (scan[1:-1] > scan[2:])]
    assert pilot.tpr(pilot.peak_above(np.array([-1, 1, 0, 0, 0]))) == pytest.approx(lesser_peak, abs=1e-6)


def test_a_regret_is_small_where_the_model_is_right():
    control = optimum_design.Setting("control", 3000, None, range(1))
    for arm in optimum_design.CROSS_ENTROPY, optimum_design.SCHEDULED:
        (run,) = optimum_runs.candidates(control, arm, seed=0, count=1)
        assert 0 < run.regret < 0.02


def test_an_interrupted_run_goes_on_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_pool", ThreadPoolExecutor)
    calls, jobs, interrupt_at = [], [(k,) for k in range(40)], [30]

    def square(k):
        calls.append(k)
        if k in interrupt_at:
            time.sleep(0.2)  # so that the earlier shares are saved first
            raise KeyboardInterrupt
        return k * k

    with workers.keeping_runs_in(tmp_path):
        with pytest.raises(KeyboardInterrupt):
            workers.run_all(square, jobs, "test")
        calls.clear(), interrupt_at.clear()
        assert workers.run_all(square, jobs, "test") == [k * k for k in range(40)]
        assert 30 in calls and 0 not in calls
        monkeypatch.setattr(workers, "_source_digest", lambda: "other code")
        workers.run_all(square, jobs, "test")
        assert 0 in calls


@pytest.mark.exhaustive
def test_workers_give_the_runs_in_order():
    assert workers.run_all(pow, [(2, k) for k in range(30)], "test") == [2**k for k in range(30)]


@pytest.fixture
def miniature(monkeypatch, capsys, tmp_path):
    """Runs slow claims in this process, on the few seeds and steps that a test has patched in. Returns their tables."""
    for module in bandwidth_in_training, training_study, known_optimum, protocol:
        monkeypatch.setattr(module, "run_all", lambda function, jobs, title: [function(*job) for job in jobs])
    for module in training_study, protocol:
        monkeypatch.setattr(module, "SOURCES", {name: [name] for name in ("wisconsin", "glass6")})

    def run(*names):
        assert main(["--slow", "--json", "--out", str(tmp_path), *names]) == 0
        return {claim["id"]: claim["table"]["rows"] for claim in json.loads(capsys.readouterr().out) if claim["table"]}

    yield run
    for cached in bandwidth_in_training.runs, training_study.results, known_optimum.results, protocol.results:
        cached.cache_clear()


@pytest.mark.exhaustive
def test_the_study_in_miniature(miniature, monkeypatch, tmp_path):
    for name, value in {"SEEDS": 4, "DATASETS": ["wisconsin"], "EPOCHS": 12}.items():
        monkeypatch.setattr(bandwidth_in_training, name, value)
    monkeypatch.setattr(study_design, "SEEDS", range(2))
    monkeypatch.setattr(study_design, "STEPS", 25)
    freezing = [f"sec:bandwidth-freeze-discussion/{topic}" for topic in ("training", "wrong-signs")]
    others = (
        "sec:kde-bandwidth-scaling/stalls",
        "sec:kde-bandwidth",
        "sec:roll-formulation/arms",
        "sec:roll-formulation/power",
    )
    tables = miniature(*freezing, *others)
    assert len(tables) == 7
    assert all(row[5] > 0.8 for row in tables["sec:kde-bandwidth-scaling/stalls"])  # the test AUC
    assert all(float(row[1].split()[0]) > 0 for row in tables[freezing[1]])
    assert (tmp_path / "study.png").exists()


@pytest.mark.exhaustive
def test_the_known_optimum_in_miniature(miniature, monkeypatch, tmp_path):
    def briefly(setting, arm, seed, count):
        return optimum_runs.candidates(setting._replace(samples=100), arm._replace(steps=5), seed, count)

    monkeypatch.setattr(known_optimum, "candidates", briefly)
    monkeypatch.setattr(known_optimum, "seeds_of", lambda setting: setting.seeds[:4])
    topics = {
        "eq:roll-tpr-at-fpr": ("regrets", "cross-entropy", "angles"),
        "sec:kde-bandwidth-scaling": ("regret", "mechanism"),
    }
    tables = miniature(
        *(f"{label}/{topic}" for label in topics for topic in topics[label]), "sec:roll-formulation/batch-size"
    )
    assert len(tables) == 6
    assert all(0 < float(row[2]) < 1 for row in tables["eq:roll-tpr-at-fpr/regrets"])
    assert (tmp_path / "regrets.pdf").exists()


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
def test_the_protocol_in_miniature(miniature, monkeypatch):
    for name, value in {"SEEDS": range(1), "EPOCHS": 8, "LEARNING_RATE": 0.01}.items():
        monkeypatch.setattr(protocol_design, name, value)
    tables = miniature("sec:roll-implementation/protocol", "sec:roll-implementation/protocol-arms")
    assert len(tables["sec:roll-implementation/protocol"]) == len(protocol_design.COMPARISONS)
    assert np.median([row[1] for row in tables["sec:roll-implementation/protocol-arms"]]) > 0.7  # the test AUC
