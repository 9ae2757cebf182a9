"""Answers that depend on earlier calls are blamed on state, and no others are."""

from dataclasses import replace

import numpy as np
import pytest
from backends import ours
from faulty_ports import FAULTS

from rollref import KDE, conformance

FEW = {"only": "^kde-silverman/(overlap|two-each)/tpr", "dtype": "float64"}  # no two of which share a shape


def remembering(key, name):
    """Keeps one part of the first case with each key."""
    memory = {}
    return lambda case: ours(replace(case, **{name: memory.setdefault(key(case), getattr(case, name))}))


def first_bandwidths_for_ever():
    memory = {}

    def backend(case):
        return ours(replace(case, family=KDE(memory.setdefault("h", case.expected["bandwidths"]))))

    return backend


@pytest.mark.parametrize(
    ("backend", "evidence"),
    [
        (lambda: remembering(lambda case: case.scores.size, "labels"), "labels in another order"),
        (lambda: remembering(lambda case: case.scores.size, "family"), "other settings"),
        (lambda: remembering(lambda case: (case.scores.size, case.objective), "rate"), "another rate"),
        (lambda: remembering(lambda case: case.objective, "rate"), "earlier call's rate"),
        (lambda: remembering(lambda case: case.scores.size, "scores"), "other scores"),
        (first_bandwidths_for_ever, "earlier call's bandwidths"),
        (lambda: FAULTS["loss_accumulator_never_cleared"].backend(dtype=np.float64), "asked twice"),
    ],
)
def test_the_probes_find_a_memory_that_the_cases_alone_would_not_show(backend, evidence):
    report = conformance.check(backend(), **FEW)
    assert report.stages["state"] == report.failed != []
    assert evidence in report.messages[report.smallest["state"]]
    assert str(report).splitlines()[2].startswith("Wrong state")
    assert (report.diagnoses, report.simplest) == ({}, None)


def test_a_memory_that_no_probe_meets_is_found_by_asking_again():
    seen = set()

    def backend(case):
        value, grad, _ = ours(case)
        first_time = case.id not in seen
        seen.add(case.id)
        return value, -grad if first_time and case.scores.size == 4 else grad

    assert conformance.check(backend, **FEW).stages["state"]


def noisy(case, rng=np.random.default_rng(0)):  # noqa: B008
    """A wrong backend whose sums vary from call to call, as on a GPU."""
    value, grad, _ = ours(case)
    return 100 * value * (1 + 1e-15 * rng.normal()), 1e6 * grad * (1 + 1e-15 * rng.normal(size=grad.size))


@pytest.mark.parametrize(
    "backend",
    [
        noisy,
        lambda case: ours(replace(case, family=replace(case.family, widen=1, ddof=0), rate=case.rate and 0.05)),
        lambda case: (0.5, np.zeros(case.scores.size)),
        lambda case: ours(replace(case, labels=np.sort(case.labels))),
        lambda case: ours(case)[:2] if case.scores.size % 2 else (0.0, ours(case)[1]),
    ],
)
def test_a_wrong_backend_with_no_memory_is_not_blamed_for_one(backend):
    report = conformance.check(backend, **FEW)
    assert report.failed
    assert report.stages["state"] == []


def test_writing_into_the_input_and_reusing_the_output_are_warnings():
    buffers = {}

    def backend(case):
        value, grad, _ = ours(case)
        case.scores[:] = 0
        buffers.setdefault(grad.size, np.empty(grad.size))[:] = grad
        return value, buffers[grad.size]

    report = conformance.check(backend, **FEW)
    assert report.ok
    assert [("same array" in warning, "into its input" in warning) for warning in report.warnings] == [(1, 0), (0, 1)]
    assert "Warning: " in str(report)
    assert conformance.check(ours, **FEW).warnings == []
