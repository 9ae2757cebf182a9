"""Right backends pass, and wrong answers do not."""

import json
from functools import partial
from unittest import SkipTest

import numpy as np
import pytest
import thesis_lookalike
from backends import CASES, decline, ours, scaled
from faulty_ports.port import Port, RunningSums
from samples import EXAMPLE, NOT_CROSSED, loss, thinned

from examples.numpy_backend import staged_backend
from rollref import KDE, conformance
from rollref.conformance._run import run

THESIS = {"families": [KDE("kdepy", ddof=1)], "profile": "bisection-1e-4"}


@pytest.mark.exhaustive
def test_rollref_passes():
    report = conformance.check(ours, "float64", several_rates=True, seed=1)
    assert (report.failed, report.untested) == ([], [NOT_CROSSED])
    assert set(CASES) < set(report.passed)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in (11, 12))])
@pytest.mark.parametrize(
    ("dtype", "with_thresholds"), thinned([(np.float32, False), (np.float32, True), (np.float64, False)], 3)
)
def test_a_plain_port_raises_no_false_alarm(dtype, with_thresholds, seed):
    report = conformance.check(Port(dtype, with_thresholds), dtype, seed=seed)
    assert report.ok, str(report)
    assert len(report.passed) > 480


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nor_does_one_that_shows_every_stage(dtype):
    report = conformance.check(Port(dtype).stages, dtype, seed=13)
    assert (report.ok, report.warnings) == (True, []), str(report)


@pytest.mark.parametrize("only", ["kde-pinned/seed", pytest.param(None, marks=pytest.mark.exhaustive)])
def test_running_sums_pass_up_to_1024_scores_and_are_told_why_beyond(only):
    report = conformance.check(RunningSums().stages, only=only)
    sizes = {case.id: case.scores.size for case in conformance.cases()} if report.failed else {}
    assert min(sizes[case_id] for case_id in report.failed) > 1024
    assert all("sum pairwise" in report.messages[case_id] for case_id in report.failed)


@pytest.mark.parametrize("only", ["/overlap/|/skewed/", pytest.param(None, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_numpy_example_passes(dtype, only):
    report = conformance.check(staged_backend, dtype, only=only, generated=not only)
    assert report.ok, str(report)


@pytest.mark.parametrize("spread", [0, 0.1, 0.5])
def test_rounded_thresholds_on_both_flanks_of_a_narrow_class_raise_no_false_alarm(spread):
    scores = np.float32(2050.4 + np.r_[np.zeros(19), np.linspace(-spread, spread, 23)]).astype(float)
    labels, family = np.arange(42) >= 19, KDE((8.8, 0.6))
    value, grad = Port(np.float32, False)(conformance.Case("", (), scores, labels, "aoc", None, family, {}))
    conformance.assert_matches(scores, labels, value, grad, family=family)
    with pytest.raises(AssertionError, match="FAILED"):
        conformance.assert_matches(scores, labels, value, 1.01 * grad, family=family)


@pytest.mark.parametrize("outlier", [-20, -48, -75, -110])
def test_two_bandwidth_terms_that_cancel_raise_no_false_alarm(outlier):
    """Both bandwidths follow the outlier: one through its class, and the constant class's through the batch."""
    family, labels, rate = KDE("silverman", widen=32, gradient="adaptive"), np.arange(148) >= 114, 2**-6
    for seed in range(10):
        scores = np.r_[outlier, np.random.default_rng(seed).normal(size=113) / 1000, np.zeros(34)].astype("f4")
        case = conformance.Case("", (), scores.astype(float), labels, "fpr_at_tpr", rate, family, {})
        assert not run(Port(), [case], "float32", "strict").failed


@pytest.mark.parametrize(("dtype", "max_scores"), thinned([("float32", 40), ("float32", None), ("bfloat16", None)], 3))
def test_no_case_passes_a_gradient_that_is_one_percent_off(dtype, max_scores):
    report = conformance.check(scaled(1.01), dtype, max_scores=max_scores)
    assert (report.passed, list(report.diagnoses)) == ([], ["constant factor 1.01 on the gradient"])
    assert all(word in report.messages[report.failed[0]] for word in ("grad[", "seen", "wanted"))


@pytest.mark.parametrize(
    ("grad", "message"),
    [([0, 0, -0.25], "out of balance"), ([0.3, -0.05, -0.25], "wrong sign"), ([0.25, 0, -0.25], "cannot discriminate")],
)
def test_a_blunt_case_is_still_held_to_balance_and_signs(grad, message):
    with pytest.raises(AssertionError, match=message):
        conformance.assert_matches(
            [-1, 1, 0], [0, 0, 1], 0.5, grad, objective="tpr_at_fpr", rate=0.5, family=KDE((0.01, 1))
        )


@pytest.mark.parametrize(
    ("shares", "message"), [([0.25] * 4, "100 bandwidths nearer"), ([0, 0.9, 0.1, 0], "cannot discriminate")]
)
def test_in_a_gap_the_nearest_scores_must_take_the_gradient(shares, message):
    """Clamping z, or adding an epsilon to each kernel, shares it equally. That keeps the balance and the signs."""
    point = {"objective": "tpr_at_fpr", "rate": 0.5, "family": KDE((0.01, 1))}
    with pytest.raises(AssertionError, match=message):
        conformance.assert_matches([-2, -1, 1, 2, 0], [0, 0, 0, 0, 1], 0.5, np.r_[shares, -1] / 4, **point)


def test_in_a_vast_gap_an_answer_is_judged_at_its_own_threshold():
    compare = partial(conformance.assert_matches, [-1, 1, 0.5], [0, 0, 1], 0.5, objective="tpr_at_fpr", rate=0.5)
    compare([0, 0.25, -0.25], family=KDE((1e-6, 1)), thresholds=[0.5])
    with pytest.raises(AssertionError, match="seen"):
        compare([0.125, 0.125, -0.25], family=KDE((1e-6, 1)), thresholds=[0.5])


@pytest.mark.exhaustive
def test_the_thesiss_code_passes_without_its_floors():
    report = conformance.check(thesis_lookalike.backend, **THESIS)
    assert report.ok, str(report)
    assert len(report.passed) > 200


@pytest.mark.parametrize(
    ("floor", "only", "name"),
    [("std_floor", "/seed0-0[0-5]", "epsilon in the std"), ("sum_floor", "gap", "floor under the kernel sum")],
)
@pytest.mark.exhaustive
def test_the_thesiss_code_fails_with_either_floor(floor, only, name):
    assert conformance.check(thesis_lookalike.backend, only=only, **THESIS).ok
    report = conformance.check(partial(thesis_lookalike.backend, **{floor: True}), only=only, **THESIS)
    assert list(report.diagnoses) == [name]
    assert set(report.diagnoses[name]) == set(report.failed)


def test_a_gap_is_undecided_unless_thresholds_are_returned():
    only = "negative-outlier/tpr_at_fpr@0.0625"
    report = conformance.check(scaled(1), only=only)
    assert (report.ok, report.undecided, report.skipped) == (False, [f"kde/{only}"], [f"kde/{only}"])
    assert "cannot discriminate" in str(report)
    assert conformance.check(ours, only=only).ok


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda value, grad, t: 1 / 0, "raised ZeroDivisionError"),
        (lambda value, grad, t: (np.nan, grad), "loss holds NaN"),
        (lambda value, grad, t: (value, grad + np.inf), "grad holds infinity"),
        (lambda value, grad, t: (value, grad[1:]), "grad has shape (23,)"),
        (lambda value, grad, t: (value, grad, t[1:]), "thresholds has shape"),
        (lambda value, grad, t: (value, grad, t + 0.1), "the rate at thresholds["),
        (lambda value, grad, t: (value, grad, t * 0 + 1e308), "the rate at thresholds["),
        (lambda value, grad, t: (1e308, grad * 1e308), "loss: seen"),
        (lambda value, grad, t: (value, None), "real numbers"),
        (lambda value, grad, t: value, "expected (loss, grad)"),
        (
            lambda value, grad, t: {"loss": value, "grad": grad, "threshold": t},
            "'threshold'; did you mean 'thresholds'",
        ),
        (lambda value, grad, t: {"loss": value}, "lacks the key 'grad'"),
        (lambda value, grad, t: {"loss": value, "grad": grad, "bandwidths": (np.nan, 1)}, "bandwidths holds NaN"),
        (lambda value, grad, t: {"loss": value, "grad": grad, "bandwidths": (0, -1)}, "bandwidth h1: seen -1"),
        (lambda value, grad, t: {"loss": value, "grad": grad, "bandwidths": 1}, "bandwidths has shape ()"),
        (lambda value, grad, t: {"loss": value, "grad": grad, "parameters": (1, 1)}, "has no parameters"),
    ],
)
def test_a_broken_answer_fails_its_case_and_the_run_goes_on(spoil, message):
    def backend(case):
        answer = ours(case)
        case.scores[:] = case.expected["grad"][:] = [0] * case.scores.size  # must not reach the judge
        return answer if case.rate else spoil(*answer)

    report = conformance.check(backend, only="kde/skewed", generated=False)
    assert (report.failed, len(report.passed)) == (["kde/skewed/aoc"], 3)
    assert message in report.messages["kde/skewed/aoc"]


def test_a_report_says_why_it_skipped_and_what_it_never_tested():
    def backend(case):
        if case.objective == "aoc" or "pinned" not in case.tags:
            raise NotImplementedError("no AOC" if "pinned" in case.tags else "no rules")
        return ours(case)

    report = conformance.check(backend, only="^kde(-silverman)?/skewed/")
    assert "  2 times: the backend skips it: no rules\n  once: the backend skips it: no AOC" in str(report)
    assert {"aoc", "the rule silverman", "all scores equal"} < set(report.untested)
    assert not {"given bandwidths", "tpr_at_fpr"} & set(report.untested)
    assert json.loads(report.to_json())["untested"] == report.untested
    nothing = conformance.check(decline, only="^kde/skewed/")
    assert (nothing.ok, nothing.failed, len(nothing.skipped)) == (False, [], 4)


def test_assert_case():
    case = CASES["kde/overlap/aoc"]
    conformance.assert_case(ours, case)
    with pytest.raises(AssertionError, match="divisor 99"):
        conformance.assert_case(lambda c: [x / 0.99 for x in ours(c)[:2]], case)
    with pytest.raises(SkipTest):
        conformance.assert_case(decline, case)


def test_assert_matches():
    scores, labels = np.loadtxt(EXAMPLE, delimiter=",", skiprows=1).T
    result = loss(scores, labels, "fpr_at_tpr", [0.8, 0.9])
    compare = partial(conformance.assert_matches, scores[:, None], labels, objective="fpr_at_tpr", rate=[0.8, 0.9])
    compare(result.loss, result.grad[:, None].astype(np.float32))
    with pytest.raises(AssertionError, match=r"(?s)stage: gradient.*seen.*wanted"):
        compare(result.loss, result.grad * (1 + scores / 100))
    other = loss(scores, labels, "fpr_at_tpr", [0.8, 0.9], family=KDE(np.multiply(result.bandwidths, [1.1, 1])))
    with pytest.raises(AssertionError, match=r"(?s)stage: bandwidths.*seen/wanted\s+\(1.1, 1\)") as failure:
        compare(other.loss, other.grad)
    assert "merges" not in str(failure.value)
    with pytest.raises(AssertionError, match=r"the negatives' bandwidth h0: seen.*seen/wanted 1\.1\n"):
        compare(other.loss, other.grad, bandwidths=other.bandwidths)
    with pytest.raises(AssertionError, match="1/std factor left out"):
        compare(result.loss, result.grad * scores.std())
    with pytest.raises(AssertionError, match="cannot discriminate"):
        gap = {"objective": "tpr_at_fpr", "rate": 0.5, "family": KDE((0.01, 1))}
        conformance.assert_matches([-1, 1, 0], [0, 0, 1], 0.5, [0.125, 0.125, -0.25], **gap)
    with pytest.raises(ValueError, match="with a rate"):
        conformance.assert_matches(scores, labels, result.loss, result.grad, rate=0.1)


@pytest.mark.parametrize(("seed", "only"), [(0, "seed0-368"), (2, "seed2-(272|333)")])
def test_a_running_sum_may_move_isj_or_lift_a_class_above_the_cap(seed, only):
    assert conformance.check(RunningSums().stages, seed=seed, only=only).failed == []
