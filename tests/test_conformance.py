"""The cases, the judge and the files. Diagnoses are in test_diagnosis."""

import hashlib
import json
from functools import partial
from unittest import SkipTest

import numpy as np
import pytest
import thesis_lookalike
from numpy.testing import assert_allclose, assert_array_equal
from samples import EXAMPLE, ROOT, assert_near, loss, thinned

from examples.numpy_backend import Port
from rollref import KDE, Gaussian, conformance
from rollref.conformance._cases.suite import STORED
from rollref.conformance._judging.reference import reference
from rollref.conformance._run import run
from tools import make_cases

CASES = {case.id: case for case in conformance.cases(STORED)}
THESIS = {"families": [KDE("kdepy", ddof=1)], "profile": "bisection-1e-4"}


@pytest.fixture(scope="module")
def generated():
    return [case for case in conformance.cases() if "generated" in case.tags]


def digest(cases):
    found = hashlib.sha256()
    for case in cases:
        found.update(repr((case.id, case.objective, case.rate, case.family)).encode())
        found.update((case.scores + 0.0).astype("<f8").tobytes() + case.labels.astype("u1").tobytes())
    return found.hexdigest()[:16]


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


def test_version_2_keeps_its_inputs(generated):
    declared = conformance.cases(
        families=["pinned", KDE(0.5), Gaussian()], several_rates=True, seed=7, dtype="bfloat16"
    )
    assert (digest(generated), digest(declared)) == ("399ba8d9d9aa9a35", "191fdc530a95641f")


def test_generated_cases_keep_what_older_backends_rely_on(generated):
    for case in generated:
        given = isinstance(getattr(case.family, "bandwidth", None), tuple | float)
        assert given == ("pinned" in case.tags)
        assert not given or (len(case.family.bandwidth), case.family.widen) == (2, 1)
        assert case.rate is None if case.objective == "aoc" else type(case.rate) is float
        assert getattr(case.family, "gradient", "frozen") == "frozen" or case.family.bandwidth == "silverman"
        inputs = np.r_[case.scores, case.rate or 0, case.family.bandwidth if given else 0]
        assert_array_equal(inputs.astype(np.float32), inputs)
    large = [case for case in generated if case.scores.size > 6500]
    assert len(large) < 20
    assert all(case.rate for case in large)
    assert np.max([np.bincount(case.labels) for case in large], axis=0).min() > 65536


@pytest.mark.exhaustive
def test_the_stored_cases_are_what_the_generator_makes():
    planned = list(make_cases.plan())
    assert [(entry["id"], entry["scores"]) for entry in planned] == [(c.id, c.scores.tolist()) for c in CASES.values()]
    for entry in [entry for entry in planned if entry["rate"] and len(entry["scores"]) < 30][::7]:
        assert_allclose(
            make_cases.with_answer(entry)["expected"]["grad"], CASES[entry["id"]].expected["grad"], rtol=1e-8
        )


def test_rollref_and_the_kits_reference_match_the_stored_values():
    for case in CASES.values():
        rel = 1e-6 if "isj" in case.id or "kdepy" in case.id else 1e-11
        for value, grad in ours(case)[:2], reference(case).exact:
            assert_allclose(value, case.expected["loss"], rtol=rel, err_msg=case.id)
            assert_near(grad, case.expected["grad"], rel=rel)


@pytest.mark.exhaustive
def test_rollref_passes():
    report = conformance.check(ours, "float64", several_rates=True, seed=1)
    assert (report.failed, report.untested) == ([], [])
    assert set(CASES) < set(report.passed)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in (11, 12))])
@pytest.mark.parametrize(
    ("dtype", "with_thresholds"), thinned([(np.float32, False), (np.float32, True), (np.float64, False)], 3)
)
def test_a_plain_port_raises_no_false_alarm(dtype, with_thresholds, seed):
    report = conformance.check(Port(dtype, with_thresholds), dtype, seed=seed)
    assert report.ok, str(report)
    assert len(report.passed) > 480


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


@pytest.mark.parametrize("dtype", ["float32", pytest.param("bfloat16", marks=pytest.mark.exhaustive)])
def test_no_case_passes_a_gradient_that_is_one_percent_off(dtype):
    report = conformance.check(scaled(1.01), dtype)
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


def test_a_declaration_is_all_that_is_asked_and_may_not_be_declined():
    family, seen = KDE("silverman", widen=2), []

    def backend(case):
        seen.append(case)
        if "all-equal" in case.tags:
            raise NotImplementedError("too hard")
        return ours(case)

    report = conformance.check(backend, families=[family], objectives=["fpr_at_tpr"], several_rates=True)
    assert {(case.family, case.objective) for case in seen} == {(family, "fpr_at_tpr")}
    assert {type(case.rate) for case in seen} == {float, tuple}
    assert {case.id.split("/")[1] for case in seen} > {id_.split("/")[1] for id_ in CASES}
    assert "declared this family" in report.messages[report.failed[0]]
    assert report.needs == ["all scores equal"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": [KDE]}, "instances"),
        ({"families": []}, "empty"),
        ({"objectives": ["auc"]}, "each of objectives"),
        ({"seed": 0.5}, "seed"),
        ({"several_rates": "yes"}, "several_rates"),
    ],
)
def test_a_bad_declaration_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        conformance.check(ours, **options)


@pytest.mark.exhaustive
def test_the_thesiss_code_passes_without_its_floors():
    report = conformance.check(thesis_lookalike.backend, **THESIS)
    assert report.ok, str(report)
    assert len(report.passed) > 200


@pytest.mark.parametrize(
    ("floor", "only", "name"),
    [("std_floor", "/seed0-0[0-5]", "epsilon in the std"), ("sum_floor", "/clusters/", "floor under the kernel sum")],
)
def test_the_thesiss_code_fails_with_either_floor(floor, only, name):
    assert conformance.check(thesis_lookalike.backend, only=only, **THESIS).ok
    report = conformance.check(partial(thesis_lookalike.backend, **{floor: True}), only=only, **THESIS)
    assert list(report.diagnoses) == [name]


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
    with pytest.raises(AssertionError, match=r"(?s)seen.*wanted.*ISJ counts"):
        compare(result.loss, result.grad * (1 + scores / 100))
    with pytest.raises(AssertionError, match="1/std factor left out"):
        compare(result.loss, result.grad * scores.std())
    with pytest.raises(AssertionError, match="cannot discriminate"):
        gap = {"objective": "tpr_at_fpr", "rate": 0.5, "family": KDE((0.01, 1))}
        conformance.assert_matches([-1, 1, 0], [0, 0, 1], 0.5, [0.125, 0.125, -0.25], **gap)
    with pytest.raises(ValueError, match="with a rate"):
        conformance.assert_matches(scores, labels, result.loss, result.grad, rate=0.1)


def test_another_language_gets_the_same_cases(cli, tmp_path):
    path, declared = (
        tmp_path / "cases.json",
        ["--family", "KDE('silverman', ddof=1)", "--objective", "fpr_at_tpr", "--seed", 3],
    )
    assert cli("export", path, *declared)[0] == 0
    wanted = conformance.cases(families=[KDE("silverman", ddof=1)], objectives=["fpr_at_tpr"], seed=3)
    assert digest(conformance.cases(path)) == digest(wanted)
    exported = json.loads(path.read_text())
    entries = [{"id": case["id"], **case["expected"]} for case in exported["cases"]]
    entries[5]["grad"] = [-entry for entry in entries[5]["grad"]]
    path.write_text(
        json.dumps({"format": "rollref-results", "version": 2, "suite": exported["suite"], "results": entries})
    )
    status, out, _ = cli("check", "--results", path, "--json")
    assert (status, json.loads(out)["failed"]) == (1, [wanted[5].id])


def test_a_program_that_writes_version_1_over_a_new_export_is_judged_on_all_of_it(tmp_path, generated):
    entries = [{"id": case.id, "skip": "no"} for case in [*CASES.values(), *generated]]
    (path := tmp_path / "r.json").write_text(
        json.dumps({"format": "rollref-results", "version": 1, "results": entries})
    )
    assert len(conformance.check_results(path).skipped) == len(entries)


@pytest.fixture
def results(cli, tmp_path):
    """A version 1 file of right answers, and a way to check it."""
    path = tmp_path / "results.json"
    entries = [{"id": case["id"], **case["expected"]} for case in json.loads(STORED.read_text())["cases"]]
    document = {"format": "rollref-results", "version": 1, "dtype": "float64", "results": entries}

    def check(*options):
        path.write_text(json.dumps(document))
        return cli("check", "--results", path, *options)

    return document, check


def test_results_files_set_the_exit_status(results):
    document, check = results
    document["results"][0] = {"id": "kde/overlap/aoc", "skip": "no AOC yet"}
    status, out, _ = check()
    assert (status, out.splitlines()[0]) == (0, "OK (float64, strict): 220 passed, 0 failed, 1 skipped")
    assert "no AOC yet" in out
    document["results"][1]["grad"][0] = None
    document["results"][2]["error"] = "kernel launch failed"
    status, out, _ = check()
    assert status == 1
    assert "2 failed" in out
    assert "kernel launch failed" in out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.update(version=3), "version 3, newer"),
        (lambda d: d.update(version=2), "lacks cases"),
        (lambda d: d.update(suite={"families": [{"name": "t"}]}), 'malformed "suite"'),
        (lambda d: d.pop("version"), "version None"),
        (lambda d: d.update(format="rollref-cases"), "has format 'rollref-cases'"),
        (lambda d: d.update(dtype="half"), "'half'"),
        (lambda d: d.update(results={}), "no list 'results'"),
        (lambda d: d["results"].pop(0), "lacks cases; to pass one over, give it a \"skip\": 'kde/overlap/aoc'"),
        (lambda d: d["results"].append({"id": "mine"}), "from the exported file: 'mine'"),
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
    assert cli("check", "examples.numpy_backend:backend", "--dtype", "float64", "--only", "ties")[0] == 0
    assert cli("check", "test_conformance:decline", "--only", "wide")[0] == 1
