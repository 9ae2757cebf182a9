"""Faulty ports must fail, and get the right name or none."""

import re
from unittest import SkipTest

import numpy as np
import pytest
from faulty_ports import FAULTS, LISTED
from faulty_ports.port import Port
from faulty_ports.register import HIDDEN
from samples import thinned

from rollref import conformance

NAMES = list(FAULTS)
SOME = r"^kde[\w-]*/(overlap|skewed|bimodal|narrow|two-each|yeast3-logits)/"


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if not (fault.listed or fault.stage)])
def test_each_faulty_port_fails_and_is_never_misnamed(name):
    report, words = conformance.check(FAULTS[name].backend(HIDDEN)), FAULTS[name].words
    assert report.failed
    assert [found for found in report.diagnoses if not any(word in found for word in words)] == []


@pytest.mark.parametrize(
    ("dtype", "keys", "only"),
    [(np.float32, HIDDEN, SOME), pytest.param(np.float64, (*HIDDEN, "thresholds"), None, marks=pytest.mark.exhaustive)],
)
@pytest.mark.parametrize("name", thinned(LISTED, 8))
def test_each_listed_mistake_is_named(name, dtype, keys, only):
    report, (mistake,) = conformance.check(FAULTS[name].backend(keys, dtype), dtype, only=only), FAULTS[name].words
    assert list(report.diagnoses) == [mistake]
    assert len(report.diagnoses[mistake]) > 0.7 * len(report.failed)
    assert f"Diagnosis: {mistake}." in str(report)


@pytest.mark.parametrize(
    ("name", "only"),
    thinned(
        [
            *((name, SOME) for name in NAMES[NAMES.index("threshold detached") : NAMES.index("range(1, 99)") + 1]),
            ("sigmoid times one minus sigmoid", "far-tail"),
            ("kernel sum floored at 1e-10", "gap"),
            ("bracket of 3 bandwidths", SOME),
            ("std + 1e-8", "kde-silverman/seed"),
        ],
        5,
    ),
)
def test_forms_are_named(name, only):
    found, words = list(conformance.check(FAULTS[name].backend(HIDDEN), only=only).diagnoses), FAULTS[name].words
    assert len(found) == len(words)
    assert all(any(word in diagnosis for diagnosis in found) for word in words)


@pytest.mark.parametrize("with_thresholds", thinned([False, True], 2))
def test_float32_judged_as_float64(with_thresholds):
    report = conformance.check(Port(np.float32, with_thresholds), "float64", only=SOME)
    assert list(report.diagnoses) == ["float32 answers judged as float64"]


@pytest.mark.exhaustive
def test_the_loose_profile_accepts_early_stopping_and_no_more():
    backend = FAULTS["listed: rates missed"].backend((*HIDDEN, "thresholds"))
    loose, strict = (conformance.check(backend, profile=name, only=SOME) for name in ("bisection-1e-4", "strict"))
    assert loose.ok
    assert f"forgave {len(strict.failed)} cases" in str(loose)
    assert "forgave" not in str(strict)
    assert not conformance.check(FAULTS["listed: divisor 99"].backend(), profile="bisection-1e-4", only=SOME).ok


@pytest.mark.parametrize(
    ("name", "only", "needs"),
    thinned(
        [
            ("buffer of 1,024 negatives", "kde-pinned/seed", ["more than 1,024 negatives"]),
            ("widen before the cap", "kde-silverman/seed", ["the cap", "widen"]),
        ],
        2,
    ),
)
def test_nameless_failures_say_what_they_share_and_the_smallest_can_be_rerun(name, only, needs):
    backend = FAULTS[name].backend()
    report = conformance.check(backend, only=only, seed=2)
    assert report.needs == needs
    assert report.simplest.id in report.failed
    again = conformance.check(backend, only=re.search(r"--only '(.*?)'", str(report))[1], seed=2)
    assert again.failed == [report.simplest.id]
    assert again.messages[report.simplest.id] == report.messages[report.simplest.id]


def failures_one_by_one(backend):
    messages = []
    for case in conformance.cases(generated=False, max_scores=24, families=["pinned"])[::3]:
        try:
            conformance.assert_case(backend, case)
        except (AssertionError, SkipTest) as failure:
            messages += [str(failure)] * isinstance(failure, AssertionError)
    return messages


@pytest.mark.parametrize(
    "name", ["the_rate_and_not_the_error", "errors_over_one_score_too_many", "trapezoid_end_added"]
)
def test_one_case_shows_no_constant_and_no_state(name):
    messages = failures_one_by_one(FAULTS[name].backend())
    assert messages
    assert all("constant factor" not in text and "conformance.check tests for" in text for text in messages)


def test_a_pattern_that_one_case_fits_by_chance_is_not_named():
    """Thresholds in float16 often miss their rate by under 1e-4, as those of a bisection that stops early do."""
    messages = failures_one_by_one(FAULTS["thresholds cached in float16"].backend((*HIDDEN, "thresholds")))
    assert messages
    assert not [text for text in messages if "Diagnosis" in text]


@pytest.mark.exhaustive
def test_a_name_must_hold_on_every_path_where_it_passes():
    """The nearest score is often a class's extreme, which is where autodiff through a bisection sends the gradient."""
    report = conformance.check(FAULTS["nearest_score_takes_all"].backend(HIDDEN))
    assert report.failed
    assert not report.diagnoses
