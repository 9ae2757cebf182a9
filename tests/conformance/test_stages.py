"""A red run names the first wrong stage, and never guesses."""

import re
from dataclasses import replace

import numpy as np
import pytest
from backends import CASES, ours
from faulty_ports import FAULTS, STAGED
from faulty_ports.port import Port
from faulty_ports.register import HIDDEN
from samples import loss

from rollref import KDE, conformance, equations
from tools.placement import is_placed

SOME = {"only": r"^(kde|kde-silverman|kde-adaptive|gaussian)/(overlap|skewed)/", "generated": False}


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", STAGED)
def test_each_staged_mistake_is_placed(name):
    report = conformance.check(FAULTS[name].backend(), max_scores=256)
    assert is_placed(report, FAULTS[name].stage), str(report)


@pytest.mark.parametrize("keys", [None, HIDDEN], ids=["shown", "hidden"])
@pytest.mark.parametrize(
    "name", ["silverman_with_a_fourth_root", "solved_on_the_whole_batch", "the_rate_and_not_the_error", "equal_shares"]
)
def test_a_mistake_is_placed_whether_or_not_the_stages_are_shown(name, keys):
    report = conformance.check(FAULTS[name].backend(keys), **SOME)
    assert report.stages[FAULTS[name].stage] == report.failed != []
    assert str(report).splitlines()[2].startswith(f"First wrong stage: {FAULTS[name].stage},")


def test_each_failure_goes_to_its_own_first_wrong_stage():
    def backend(case):
        answer = FAULTS["equal_shares"].backend(dtype=np.float64)(case)
        return answer | {"bandwidths": (1, 1)} if "bandwidth-rule" in case.tags else answer

    report = conformance.check(backend, "float64", only="^kde(-silverman)?/skewed/", generated=False)
    assert {id_.split("/")[0] for id_ in report.stages["bandwidths"]} == {"kde-silverman"}
    assert {id_.split("/")[0] for id_ in report.stages["gradient"]} == {"kde"}
    assert list(report.smallest) == ["bandwidths", "gradient"]


def test_a_later_stage_is_judged_at_the_backends_own_bandwidths():
    case = next(case for case in CASES.values() if case.id.startswith("kde-isj/overlap"))
    near = np.multiply(case.expected["bandwidths"], 1 + 1e-5)  # as far as KDEpy's root may be off
    value, grad, _ = ours(replace(case, family=KDE(near)))
    conformance.assert_case(lambda _: {"loss": value, "grad": grad, "bandwidths": near}, case, "float64")
    with pytest.raises(AssertionError, match="First wrong stage"):
        conformance.assert_case(lambda _: case.expected | {"bandwidths": near}, case, "float64")


def test_a_hidden_bandwidth_is_recovered_and_shown():
    def backend(case):
        return ours(replace(case, family=KDE(np.multiply(case.family.bandwidth, [2, 0.5]))))[:2]

    report = conformance.check(backend, "float64", only="^kde/overlap/t", generated=False)
    assert "right for the bandwidths (0.8125, 0.28125), not (0.40625, 0.5625)" in " ".join(
        report.guidance["bandwidths"]
    )


def test_pinned_cases_place_a_rule_that_cannot_be_recovered():
    """A second mistake, in the gradient, leaves no bandwidths for which the whole answer is right."""

    def backend(case):
        wrong = FAULTS["silverman_with_a_fourth_root"].backend()(case)
        return wrong["loss"], wrong["grad"][::-1]

    report = conformance.check(backend, only="^kde(-silverman)?/(overlap|skewed)/", generated=False)
    assert report.stages["bandwidths"] == [id_ for id_ in report.failed if "silverman" in id_] != []


def test_stages_that_cannot_be_told_apart_are_both_named():
    report = conformance.check(lambda case: (0.5, np.ones(case.scores.size)), only="^kde/overlap/aoc")
    assert (report.unplaced, any(report.stages.values())) == ({"thresholds or loss": report.failed}, False)
    assert "To separate them, return 'thresholds'." in str(report)


def test_an_exception_has_no_stage():
    report = conformance.check(lambda case: 1 / 0, only="^kde/wide")
    assert report.unplaced == {"no answer": report.failed}


@pytest.mark.parametrize("prefix", ["gaussian", "beta"])
def test_fitted_parameters_are_the_first_stage(prefix):
    def backend(case, factor):
        result = loss(case.scores, case.labels, case.objective, case.rate, family=case.family)
        pairs = np.array([(fit.a, fit.b) if prefix == "beta" else (fit.mean, fit.std) for fit in result.fits])
        return {"loss": result.loss, "grad": result.grad, "parameters": pairs * [1, factor]}

    only = {"only": f"^{prefix}/", "generated": False, "dtype": "float64"}
    assert conformance.check(lambda case: backend(case, 1), **only).ok
    report = conformance.check(lambda case: backend(case, 1.001), **only)
    assert (report.passed, report.stages["bandwidths"]) == ([], report.failed)


@pytest.mark.parametrize("prefix", ["kde", "kde-adaptive", "gaussian", "beta"])
@pytest.mark.parametrize("key", ["bandwidths", "thresholds", "loss", "grad"])
def test_the_function_to_compare_with_exists(prefix, key):
    case = next(case for case in CASES.values() if case.id.startswith(f"{prefix}/") and case.rate)
    if key == "bandwidths" and not case.expected["bandwidths"]:
        wrong = {"parameters": np.ones((2, 2))}
    else:
        wrong = {key: 0.9 * np.array(case.expected[key])}
    with pytest.raises(AssertionError) as failure:
        conformance.assert_case(lambda _: case.expected | wrong, case, "float64")
    assert (
        re.search(r"Compare with rollref\.equations\.(\w+) \((eq|sec|appendix):", str(failure.value))[1]
        in equations.__all__
    )


def test_the_simplest_case_comes_from_the_failures_with_no_name():
    def backend(case):
        value, grad = Port(np.float64, with_thresholds=False)(case)
        if case.objective == "aoc":
            return value / 0.99, grad / 0.99
        return value, grad * (1 + np.arange(grad.size) % 3 / 10) if "ties" in case.tags else grad

    report = conformance.check(backend, "float64", only="kde-pinned/seed0-0[0-3]", max_scores=100)
    assert list(report.diagnoses) == ["divisor 99"]
    assert (report.needs[0], "ties" in report.simplest.tags) == ("ties", True)


def test_stragglers_are_counted_and_get_no_advice():
    def backend(case):
        answer = FAULTS["silverman_with_a_fourth_root"].backend(HIDDEN)(case)
        return (answer["loss"], answer["grad"] ** 2) if case.id == "kde/overlap/aoc" else answer

    report = conformance.check(backend, only="^kde/overlap/aoc|^kde-silverman/", generated=False)
    assert [heading for heading, advice in report.guidance.items() if advice] == ["bandwidths"]
    assert "Stragglers: 1 of the failures" in str(report)
    assert str(report).count("First wrong stage") == 1
