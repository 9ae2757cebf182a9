"""The experiments' machinery. Their results are in docs/experiments.md."""

import json
from dataclasses import replace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_near, differences, join
from scipy import special, stats

import rollref
from paper_checks.__main__ import main
from paper_checks.claims import bandwidth_in_training, known_optimum, protocol
from paper_checks.experiments import (
    datasets,
    metrics,
    models,
    optimum_design,
    optimum_runs,
    problems,
    protocol_design,
    protocol_runs,
    statistics,
    training,
    workers,
)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: models.TanhNetwork(3, rng),
        lambda rng: models.Linear(rng.normal(size=3)),
        lambda rng: models.ReLUNetwork(3, (7, 6), rng),
    ],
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


def test_the_loop_counts_epochs():
    seen = []
    loop = training.epochs(lambda rows, epoch: seen.append(epoch), np.arange(8) % 2, 4, np.random.default_rng(0))
    assert ([next(loop) for _ in range(3)], seen) == ([0, 1, 2], [0, 0, 1, 1])


def test_the_test_metrics():
    batch = join(np.arange(20), [-1, 18, 18.5, 30])
    assert metrics.auc(*batch) == (0 + 18.5 + 19 + 20) / 80
    assert [metrics.tpr_at(fpr, *batch) for fpr in (0.04, 0.05, 0.1)] == [0.25, 0.5, 0.75]


def test_a_feature_that_is_constant_in_training_is_left_out():
    splits = [datasets.split("ecoli-0-1_vs_5", [0.7], np.random.default_rng(seed)) for seed in range(1000, 1020)]
    assert any((np.ptp(train.x, axis=0) == 0).any() for train, _ in splits)
    assert all(np.isfinite(part.x).all() for parts in splits for part in parts)


def test_thirds_of_each_class():
    parts = datasets.split("glass5", [1 / 3, 2 / 3], np.random.default_rng(0))
    assert [(part.y.size, part.y.sum()) for part in parts] == [(71, 3), (72, 3), (71, 3)]


@pytest.mark.parametrize("dataset", ["spambase", "letter-h"])
def test_no_repeated_row_is_in_two_parts(dataset):
    def shared(**options):
        first, *others = datasets.split(dataset, protocol_design.CUTS, np.random.default_rng(0), **options)
        assert first.y.size / sum(part.y.size for part in others) == pytest.approx(1, abs=0.06)
        return {*map(bytes, first.x)} & {bytes(row) for part in others for row in part.x}

    assert shared()
    assert not shared(keep_repeats=True)


def test_noise_flips_a_tenth_of_each_class():
    labels = np.repeat([0, 1], [200, 30])
    flipped = datasets.flipped(labels, 0.1, np.random.default_rng(0))
    assert (flipped[:200].sum(), flipped[200:].sum()) == (20, 27)


def test_intervals_are_students():
    values = np.random.default_rng(0).normal(0.3, size=7)
    found, wanted = statistics.interval(values), stats.ttest_1samp(values, 0)
    assert_allclose([found.mean - found.half, found.mean + found.half], wanted.confidence_interval())
    assert found.p == pytest.approx(wanted.pvalue)


def test_holm_stops_at_the_first_hypothesis_that_it_keeps():
    assert_array_equal(statistics.holm(np.array([0.04, 0.012, 0.03, 0.016])), [False, True, False, True])


def test_a_detectable_difference_is_seen_four_times_in_five():
    detectable = statistics.detectable(1, 7)
    samples = np.random.default_rng(0).normal(detectable, 1, size=(4000, 7))
    assert np.mean(stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05) == pytest.approx(0.8, abs=0.03)


def test_an_interval_that_holds_a_useful_effect_is_not_resolved():
    found = [statistics.Interval(*row) for row in ((0.001, 0.0001, 1e-9), (0.001, 0.01, 0.8), (-0.015, 0.01, 0.04))]
    assert statistics.verdicts(found) == ["clear", "small", "not resolved"]


@pytest.mark.parametrize("kind", ["trap", "random", "hard negatives"])
@pytest.mark.parametrize("fpr", [0.05, 0.3])
def test_the_true_metric_is_a_large_samples_and_no_direction_beats_the_best(kind, fpr):
    rng = np.random.default_rng(0)
    problem = problems.draw(kind, rng)
    (x, y), w = problem.sample(200_000, rng), np.array([1, -0.3, 0.2, 0, 0.1])
    sampled = metrics.tpr_at(fpr, x @ w, y)
    assert sampled == pytest.approx(problem.metric(w, fpr), abs=0.01)
    assert max(problem.metric(w, fpr) for w in rng.normal(size=(200, 5))) < problem.best(fpr)


def test_the_controls_optimum_has_a_closed_form():
    control = problems.draw("control", np.random.default_rng(0))
    apart = control.positives.means[0, 0]
    assert_allclose(control.best(0.05), special.ndtr(apart + special.ndtri(0.05)), rtol=1e-8)


@pytest.mark.parametrize("name", [*protocol_design.SETTINGS, *protocol_design.RIVALS])
@pytest.mark.parametrize("metric", protocol_design.METRICS)
def test_each_arms_gradient_on_real_data_is_pytorchs(name, metric):
    torch = pytest.importorskip("torch")
    from rollref.torch import ROLLLoss

    labels = torch.arange(400) < 100
    values = 3 * np.random.default_rng(0).normal(size=400) + 4 * labels.numpy()
    s, fpr, entropy = (
        torch.tensor(values, requires_grad=True),
        0.01 if "TPR" in metric else None,
        torch.nn.functional.softplus,
    )
    temperature = np.hypot(*rollref.roll_loss(values, labels, fpr=fpr).bandwidths)
    losses = {
        "ROLLLoss": lambda: ROLLLoss(fpr=fpr)(s, labels),
        "scheduled": lambda: ROLLLoss(fpr=fpr, family=rollref.KDE(widen=4))(s, labels),
        "adaptive": lambda: ROLLLoss(fpr=fpr, family=rollref.KDE(gradient="adaptive"))(s, labels),
        "standardised": lambda: ROLLLoss(fpr=fpr)(s / s.std(correction=0), labels),
        "weighted cross-entropy": lambda: (entropy(s[~labels]).mean() + entropy(-s[labels]).mean()) / 2,
        "plain cross-entropy": lambda: entropy(s.where(~labels, -s)).mean(),
        "top negatives": lambda: (
            ((s[~labels].topk(3 if fpr else 300).values[:, None] - s[labels]) / temperature).sigmoid().mean()
        ),
    }
    losses[name]().backward()
    assert_near(protocol_runs.gradient(name, metric, values, labels.numpy() * 1.0, 4), s.grad.numpy(), rel=1e-6)


def test_a_regret_is_small_where_the_model_is_right():
    control = optimum_design.Setting("control")
    for arm in optimum_design.CROSS_ENTROPY, optimum_design.THESIS, optimum_design.TOP_NEGATIVES:
        untuned = optimum_runs.candidates(control, arm, seed=0, powers=[0], steps=optimum_design.STEPS)[0]
        assert 0 < untuned.regret < 0.02


@pytest.mark.parametrize("arm", optimum_design.MAIN_ARMS, ids=str)
def test_every_arm_starts_at_one_temperature(arm):
    """Each gradient is compared with that of its loss at the temperature of the thesis's own first bandwidths."""
    scores, labels = np.random.default_rng(0).normal(size=100) * 7, (np.arange(100) < 20) * 1.0
    thesis = rollref.KDE("isj", widen=32)
    first = rollref.tpr_at_fpr_loss(scores, labels, 0.05, family=thesis)
    temperature, top = np.hypot(*first.bandwidths), np.argsort(np.where(labels, -np.inf, scores))[-4:]
    losses = {
        "top negatives": lambda s: special.expit((s[top, None] - s[:20]) / temperature).mean(),
        "cross-entropy": lambda s: sum(np.logaddexp(0, part / temperature).mean() for part in (-s[:20], s[20:])) / 2,
    }

    def found(arm):
        starting = optimum_runs.by_isj(scores, labels)
        return optimum_runs.gradient(scores, labels, 0.05, arm, optimum_runs.widening(arm, 0), starting)

    adaptive = rollref.tpr_at_fpr_loss(scores, labels, 0.05, family=replace(thesis, gradient="adaptive")).grad
    other_part = {"frozen + ratio": "frozen + width", "frozen + width": "frozen + ratio"}
    if arm.loss in losses:
        wanted = differences(losses[arm.loss], scores, 1e-4)
    elif arm.gradient in other_part:
        wanted = adaptive + first.grad - found(arm._replace(gradient=other_part[arm.gradient]))
    else:
        right = np.where(labels, adaptive.clip(max=0), adaptive.clip(min=0))
        wanted = {"frozen": first.grad, "adaptive": adaptive, "wrong signs zeroed": right}[arm.gradient]
    assert_near(found(arm), wanted, rel=1e-6)


def test_the_widening_from_32_is_the_thesiss_schedule():
    steps = range(optimum_design.STEPS)
    assert_allclose(
        [optimum_runs.widening(optimum_design.THESIS, k) for k in steps], [*map(rollref.StepSchedule(), steps)]
    )


CALLS, INTERRUPT_AT = [], []


def square(k):
    CALLS.append(k)
    if k in INTERRUPT_AT:
        raise KeyboardInterrupt
    return k * k


def test_an_interrupted_run_goes_on_where_it_stopped(tmp_path, monkeypatch):
    jobs, INTERRUPT_AT[:] = [(k,) for k in range(10)], [6]
    with workers.keeping_runs_in(tmp_path), joblib.parallel_config("sequential"):
        with pytest.raises(KeyboardInterrupt):
            workers.run_all(square, jobs, "test")
        CALLS.clear(), INTERRUPT_AT.clear()
        assert workers.run_all(square, jobs, "test") == [k * k for k in range(10)]
        assert CALLS == [6, 7, 8, 9]
        monkeypatch.setattr(workers, "_source_digest", lambda: "other code")
        workers.run_all(square, jobs, "test")
        assert 0 in CALLS


@pytest.mark.exhaustive
def test_workers_give_the_runs_in_order():
    assert workers.run_all(pow, [(2, k) for k in range(30)], "test") == [2**k for k in range(30)]


@pytest.fixture
def miniature(monkeypatch, capsys, tmp_path):
    """Runs slow claims in this process, on the few seeds and steps that a test has patched in. Returns their tables."""
    for module in bandwidth_in_training, known_optimum, protocol:
        monkeypatch.setattr(module, "run_all", lambda function, jobs, title: [function(*job) for job in jobs])
    monkeypatch.setattr(protocol, "LARGER", ["page-blocks0"])

    def run(*names):
        assert main(["--slow", "--json", "--out", str(tmp_path), *names]) == 0
        return {claim["id"]: claim["table"]["rows"] for claim in json.loads(capsys.readouterr().out) if claim["table"]}

    yield run
    for cached in bandwidth_in_training.runs, known_optimum.results, protocol.results:
        cached.cache_clear()


@pytest.mark.exhaustive
def test_the_safeguards_in_miniature(miniature, monkeypatch):
    for name, value in {"SEEDS": 4, "DATASETS": ["wisconsin"], "EPOCHS": 12}.items():
        monkeypatch.setattr(bandwidth_in_training, name, value)
    tables = miniature("sec:kde-bandwidth-scaling/stalls", "sec:kde-bandwidth")
    assert len(tables) == 3
    # The FPR loss can stall on these data, and twelve epochs do not free it.
    test_aucs = [row[5] for row in tables["sec:kde-bandwidth-scaling/stalls"] if row[1] != "FPR at TPR 0.95"]
    assert len(test_aucs) == 5
    assert all(auc > 0.8 for auc in test_aucs)


@pytest.mark.exhaustive
def test_the_known_optimum_in_miniature_shows_a_planted_difference(miniature, monkeypatch, tmp_path):
    def briefly(setting, arm, seed, powers, steps):
        runs = optimum_runs.candidates(setting, arm, seed, powers, 2)
        return [run._replace(regret=run.regret + 50 * (arm == optimum_design.FIXED)) for run in runs]

    monkeypatch.setattr(known_optimum, "candidates", briefly)
    monkeypatch.setattr(optimum_design, "SEEDS", range(3))
    tables = miniature("eq:roll-tpr-at-fpr", "sec:bandwidth-freeze-discussion", "sec:kde-bandwidth-scaling/sweep")
    assert len(tables["sec:kde-bandwidth-scaling/sweep"]) == len(optimum_design.STARTING_WIDENS)
    for question, *_, mean, verdict in tables["eq:roll-tpr-at-fpr/contrasts"]:
        planted = question.startswith("a fixed width")
        assert abs(float(mean.split()[0]) - 50 * planted) < (0.5 if planted else 1)
        assert verdict == "clear" or not planted
    assert (tmp_path / "regrets.pdf").exists()
    assert "## optimum-sweep" in (tmp_path / "experiment-tables.md").read_text()


def test_the_real_data_in_miniature_show_a_planted_difference(miniature, monkeypatch, tmp_path):
    def planted(arm, *others):
        run = protocol_runs.train(arm, *others)
        return run._replace(test=run.test + 50 * (arm.loss == protocol_design.TOP))

    monkeypatch.setattr(protocol, "train", planted)
    for name, value in {"SEEDS": range(3), "STEPS": 25}.items():
        monkeypatch.setattr(protocol_design, name, value)
    tables = miniature("sec:roll-implementation/protocol", "sec:roll-implementation/protocol-arms")
    assert len(tables["sec:roll-implementation/protocol"]) == 2 * len(protocol_design.COMPARISONS)
    for arms, _, _, mean, _ in tables["sec:roll-implementation/protocol"]:
        assert abs(float(mean.split()[0]) + 50 * arms.endswith("top negatives")) < 1
    assert min(float(row[2]) for row in tables["sec:roll-implementation/protocol-arms"] if row[0] == "AUC") > 0.8
    assert (tmp_path / "real_data.png").exists()
