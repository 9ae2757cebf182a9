"""Faulty ports must fail, and get the right name or none."""

import re

import numpy as np
import pytest
from faulty_ports import FAULTS, LISTED
from samples import thinned

from examples.numpy_backend import Port
from rollref import conformance

SOME = r"^kde[\w-]*/(overlap|skewed|bimodal|narrow|two-each|yeast3-logits)/"


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", FAULTS)
def test_each_faulty_port_fails_and_is_never_misnamed(name):
    port, words = FAULTS[name]
    report = conformance.check(port(np.float32, with_thresholds=False))
    assert report.failed
    assert [found for found in report.diagnoses if not any(word in found for word in words)] == []


@pytest.mark.parametrize(
    ("dtype", "with_thresholds", "only"),
    [(np.float32, False, SOME), pytest.param(np.float64, True, None, marks=pytest.mark.exhaustive)],
)
@pytest.mark.parametrize("mistake", thinned(LISTED, 5))
def test_each_listed_mistake_is_named(mistake, dtype, with_thresholds, only):
    report = conformance.check(LISTED[mistake](dtype, with_thresholds), dtype, only=only)
    assert list(report.diagnoses) == [mistake]
    assert len(report.diagnoses[mistake]) > 0.7 * len(report.failed)
    assert f"Diagnosis: {mistake}." in str(report)


@pytest.mark.parametrize(
    ("name", "only"),
    thinned(
        [
            *((name, SOME) for name in list(FAULTS)[list(FAULTS).index("threshold detached") :]),
            ("sigmoid times one minus sigmoid", "far-tail"),
            ("kernel sum floored at 1e-10", "gap"),
            ("bracket of 3 bandwidths", SOME),
            ("std + 1e-8", "kde-silverman/seed"),
        ],
        5,
    ),
)
def test_forms_are_named(name, only):
    port, words = FAULTS[name]
    found = list(conformance.check(port(np.float32, with_thresholds=False), only=only).diagnoses)
    assert len(found) == len(words)
    assert all(any(word in diagnosis for diagnosis in found) for word in words)


def test_two_mistakes_are_named_in_one_case():
    port, _ = FAULTS["swapped bandwidths and a detached threshold"]
    assert len(conformance.check(port(), only="^kde/overlap/aoc").diagnoses) == 2


@pytest.mark.parametrize("with_thresholds", [False, True])
def test_float32_judged_as_float64(with_thresholds):
    report = conformance.check(Port(np.float32, with_thresholds), "float64", only=SOME)
    assert list(report.diagnoses) == ["float32 answers judged as float64"]


@pytest.mark.exhaustive
def test_the_loose_profile_accepts_early_stopping_and_no_more():
    assert conformance.check(LISTED["bisection stopped early"](), profile="bisection-1e-4", only=SOME).ok
    assert not conformance.check(LISTED["divisor 99"](), profile="bisection-1e-4", only=SOME).ok


@pytest.mark.parametrize(
    ("name", "only", "needs"),
    thinned(
        [
            ("buffer of 1,024 negatives", r"kde-pinned/seed.*/tpr", ["more than 1,024 negatives"]),
            ("widen before the cap", "kde-silverman/seed", ["the cap", "widen above 1", "a bandwidth rule"]),
        ],
        2,
    ),
)
def test_an_unnamed_failure_is_simplified_and_can_be_rerun(name, only, needs):
    backend = FAULTS[name][0]()
    report = conformance.check(backend, only=only, seed=2)
    assert [need.partition(" (")[0] for need in report.needs] == needs
    again = conformance.check(backend, only=re.search(r"--only '(.*?)'", str(report))[1])
    assert again.failed == [report.simplest.id]
    assert again.messages[report.simplest.id] == report.messages[report.simplest.id]
