import hashlib
import json
from functools import partial
from unittest import SkipTest

import numpy as np
import plain_backend
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import EXAMPLE, ROOT, assert_near, loss

from rollref import KDE, conformance
from rollref.conformance._reference import reference
from tools import make_cases

CASES = {case.id: case for case in conformance.cases()}
MISTAKES = [
    "divisor 99",
    "rate not complemented",
    "wrong ddof",
    "KDEpy's Silverman",
    "v used as h",
    "bandwidths swapped",
    "gradient through the bandwidth",
    "gradient through the batch std",
    "frozen where adaptive",
    "1/std factor left out",
    "bisection stopped early",
    "autodiff through bisection",
    "Gaussian kernel",
]
PRECISIONS = pytest.mark.parametrize(
    ("dtype", "with_thresholds"), [(np.float32, False), (np.float32, True), (np.float64, False), (np.float64, True)]
)


def ours(case):
    result = loss(case.scores, case.labels, case.objective, case.rate, family=case.family)
    return result.loss, result.grad, result.thresholds


def scaled(factor):
    return lambda case: (case.expected["loss"], factor * np.array(case.expected["grad"]))


def test_the_cases_cover_the_ground_and_are_exact_in_float32():
    assert len(CASES) >= 150
    kinds = {(type(c.family), getattr(c.family, "gradient", None), c.objective) for c in CASES.values()}
    assert len(kinds) == 4 * 3
    tags = [tag for case in CASES.values() for tag in case.tags]
    assert set(tags) >= {
        "smooth",
        "ties",
        "gap",
        "far-tail",
        "saturated",
        "tiny-class",
        "real-scores",
        "bandwidth-rule",
    }
    assert tags.count("pinned") > len(CASES) / 2
    for case in CASES.values():
        inputs = np.r_[case.scores, case.rate or 0, case.family.bandwidth if "pinned" in case.tags else 0]
        assert_array_equal(inputs.astype(np.float32), inputs)


def test_version_1_keeps_its_inputs():
    """Users' stored results answer these very inputs. Changing or adding one needs a new version: see the docs."""
    inputs = [(c.id, c.scores.tolist(), c.labels.tolist(), c.objective, c.rate, repr(c.family)) for c in CASES.values()]
    assert hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16] == "b7d3715d2ee58921"


def test_the_stored_cases_are_what_the_generator_makes():
    planned = list(make_cases.plan())
    assert [(entry["id"], entry["scores"]) for entry in planned] == [(c.id, c.scores.tolist()) for c in CASES.values()]
    for entry in [entry for entry in planned if entry["rate"] and len(entry["scores"]) < 30][::7]:
        assert_allclose(make_cases.certify(entry)["expected"]["grad"], CASES[entry["id"]].expected["grad"], rtol=1e-8)


def test_rollref_and_the_dense_reference_match_the_certified_values():
    for case in CASES.values():
        rel = 1e-6 if "isj" in case.id or "kdepy" in case.id else 1e-11
        for value, grad in ours(case)[:2], reference(case).at(np.array(case.expected["thresholds"])):
            assert_allclose(value, case.expected["loss"], rtol=rel, err_msg=case.id)
            assert_near(grad, case.expected["grad"], rel=rel)


def test_rollref_passes_every_case():
    assert conformance.check(ours, "float64").passed == list(CASES)


@PRECISIONS
def test_a_plain_backend_raises_no_false_alarm(dtype, with_thresholds):
    report = conformance.check(partial(plain_backend.backend, dtype=dtype, with_thresholds=with_thresholds), dtype)
    assert report.ok, str(report)
    assert len(report.passed) > 135


@PRECISIONS
@pytest.mark.parametrize("mistake", MISTAKES)
def test_each_mistake_fails_and_is_named(mistake, dtype, with_thresholds):
    backend = partial(plain_backend.backend, dtype=dtype, mistake=mistake, with_thresholds=with_thresholds)
    report = conformance.check(backend, dtype)
    assert not report.ok
    assert report.diagnoses == {mistake: report.failed}
    assert f"Diagnosis: {mistake}." in str(report)


def test_two_mistakes_are_both_named():
    def backend(case):
        return plain_backend.backend(case, mistake="rate not complemented" if case.rate else "divisor 99")

    assert set(conformance.check(backend).diagnoses) == {"rate not complemented", "divisor 99"}


@PRECISIONS
def test_the_loose_profile_accepts_early_stopping(dtype, with_thresholds):
    backend = partial(
        plain_backend.backend, dtype=dtype, mistake="bisection stopped early", with_thresholds=with_thresholds
    )
    assert conformance.check(backend, dtype, profile="bisection-1e-4").ok
    assert not conformance.check(partial(backend, mistake="divisor 99"), dtype, profile="bisection-1e-4").ok


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_no_case_passes_a_gradient_that_is_one_percent_off(dtype):
    report = conformance.check(scaled(1.01), dtype)
    assert (report.passed, report.diagnoses) == ([], {})
    assert "No known mistake" in str(report)
    assert all(word in report.messages[report.failed[0]] for word in ("grad[", "seen", "wanted"))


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
    ],
)
def test_a_broken_answer_fails_its_case_and_the_run_goes_on(spoil, message):
    def backend(case):
        answer = ours(case)
        case.scores[:] = case.expected["grad"][:] = [0] * case.scores.size  # must not reach the judge
        return answer if case.rate else spoil(*answer)

    report = conformance.check(backend, only="kde/skewed")
    assert (report.failed, len(report.passed)) == (["kde/skewed/aoc"], 3)
    assert message in report.messages["kde/skewed/aoc"]


def decline(case):
    raise NotImplementedError


def test_a_report_in_which_nothing_ran_is_not_ok():
    report = conformance.check(decline)
    assert (report.ok, report.failed, report.skipped) == (False, [], list(CASES))


def test_assert_case():
    case = CASES["kde/overlap/aoc"]
    conformance.assert_case(ours, case)
    with pytest.raises(AssertionError, match="divisor 99"):
        conformance.assert_case(partial(plain_backend.backend, mistake="divisor 99"), case)
    with pytest.raises(SkipTest):
        conformance.assert_case(decline, case)


def test_assert_matches():
    scores, labels = np.loadtxt(EXAMPLE, delimiter=",", skiprows=1).T
    result = loss(scores, labels, "fpr_at_tpr", [0.8, 0.9])
    compare = partial(conformance.assert_matches, scores[:, None], labels, objective="fpr_at_tpr", rate=[0.8, 0.9])
    compare(result.loss, result.grad[:, None].astype(np.float32))
    with pytest.raises(AssertionError, match=r"(?s)seen.*wanted.*ISJ counts"):
        compare(result.loss, 1.01 * result.grad)
    with pytest.raises(AssertionError, match="1/std factor left out"):
        compare(result.loss, result.grad * scores.std())
    with pytest.raises(AssertionError, match="cannot discriminate"):
        gap = {"objective": "tpr_at_fpr", "rate": 0.5, "family": KDE((0.01, 1))}
        conformance.assert_matches([-1, 1, 0], [0, 0, 1], 0.5, [0.125, 0.125, -0.25], **gap)
    with pytest.raises(ValueError, match="with a rate"):
        conformance.assert_matches(scores, labels, result.loss, result.grad, rate=0.1)


@pytest.fixture
def results(cli, tmp_path):
    """Answers made from the exported file alone, as another language would, and a way to check them."""
    path = tmp_path / "cases.json"
    assert cli("export", path)[0] == 0
    assert [case.id for case in conformance.cases(path)] == list(CASES)
    entries = [{"id": case["id"], **case["expected"]} for case in json.loads(path.read_text())["cases"]]
    document = {"format": "rollref-results", "version": 1, "dtype": "float64", "results": entries}

    def check(*options):
        path.write_text(json.dumps(document))
        return cli("check", "--results", path, *options)

    return document, check


def test_results_files_set_the_exit_status(results):
    document, check = results
    document["results"][0] = {"id": "kde/overlap/aoc", "skip": "no AOC yet"}
    assert check()[:2] == (
        0,
        f"OK (float64, strict): {len(CASES) - 1} passed, 0 failed, 1 skipped\n\nSkipped by the backend: 1.\n",
    )
    document["results"][1]["grad"][0] = None
    document["results"][2]["error"] = "kernel launch failed"
    status, out, _ = check()
    assert status == 1
    assert "2 failed" in out
    assert "kernel launch failed" in out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.update(version=2), "version 2, newer"),
        (lambda d: d.pop("version"), "version None"),
        (lambda d: d.update(format="rollref-cases"), "has format 'rollref-cases'"),
        (lambda d: d.update(dtype="half"), "'half'"),
        (lambda d: d.update(results={}), "no list 'results'"),
        (lambda d: d["results"].pop(0), "lacks cases; to pass one over, give it a \"skip\": 'kde/overlap/aoc'"),
        (lambda d: d["results"].append({"id": "mine"}), "unknown cases; export them afresh: 'mine'"),
        (lambda d: d["results"].append(d["results"][0]), "'kde/overlap/aoc' 2 times"),
        (lambda d: d["results"][0].pop("grad"), "\"error\": 'kde/overlap/aoc'"),
        (lambda d: d["results"].insert(1, 7), "results[1] must be an object"),
    ],
)
def test_a_malformed_results_file_is_named(results, spoil, message):
    document, check = results
    spoil(document)
    status, _, err = check()
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


def test_a_file_that_is_not_json_is_named(cli):
    assert "yeast3_logits.csv is not valid JSON" in cli("check", "--results", EXAMPLE)[2]


def test_a_results_file_of_version_1_still_opens():
    report = conformance.check_results(ROOT / "tests/data/results-v1.json", only="^kde/two-each")
    assert (report.dtype, len(report.passed), len(report.skipped)) == ("float32", 2, 2)


def test_the_command_runs_a_python_backend(cli):
    assert cli("check", "plain_backend:backend", "--dtype", "float64", "--only", "ties")[0] == 0
    assert cli("check", "test_conformance:decline")[0] == 1
