"""Large batches with each objective, and the calls that a training loop makes."""

import json
import re
from itertools import product

import numpy as np
import pytest
from backends import digest, ours
from faulty_ports import FAULTS, kernels
from faulty_ports.port import Port
from faulty_ports.register import HIDDEN, Fault
from samples import thinned

from rollref import KDE, Beta, Gaussian, conformance
from rollref._families import BUILT_IN
from rollref.conformance._cases.suite import suite

OBJECTIVES = "aoc", "tpr_at_fpr", "fpr_at_tpr"
SEEDS = pytest.mark.parametrize("seed", thinned(range(3), 3))
STRIDED, INTERLEAVED = "a strided view of the scores", "another forward pass before the backward"


@pytest.mark.parametrize("seed", thinned(range(4), 4))
@pytest.mark.parametrize("families", [None, ["pinned"], [KDE("kdepy"), Beta()]])
@pytest.mark.parametrize("objectives", [OBJECTIVES, ["aoc"], ["fpr_at_tpr"]])
def test_each_objective_meets_each_size_in_both_orders_and_at_low_rates(seed, families, objectives):
    cases = suite("float32", families, objectives, seed=seed).unanswered()
    groups = [""] if families is None else [f"declared{k}" for k in range(len(families))]
    for group, objective, (low, high) in product(groups, objectives, [(1024, 2**14), (2**14, 2**16), (2**16, np.inf)]):
        met = [c for c in cases if c.id.startswith(group) and c.objective == objective and low < c.scores.size <= high]
        assert {np.all(np.diff(c.scores) >= 0) or np.all(np.diff(c.scores) <= 0) for c in met} == {True, False}
        if objective != "aoc":
            fixed = int(objective == "fpr_at_tpr")
            rates = np.array([c.rate for c in met if np.sum(c.labels == fixed) > low])
            for tails in [rates, 1 - rates][: 1 + fixed]:
                assert np.histogram(tails, [0, 0.005, 0.02, 0.1])[0][[0, 2]].all()


def test_version_4_keeps_its_inputs():
    assert digest(suite("float32").unanswered()[-48:]) == "b31835d72e2ecc79"
    assert digest(conformance.cases(families=["pinned"], seed=5)[-24:]) == "763c4ac0ee20648d"


@SEEDS
@pytest.mark.parametrize(
    "name", ["the last partial tile of rates is lost", "only the top 1,024 negatives at a low FPR"]
)
def test_a_port_that_is_wrong_only_on_large_batches_fails(name, seed):
    report = conformance.check(FAULTS[name].backend(HIDDEN), seed=seed, only="^kde-pinned/seed.-over")
    assert report.failed
    assert not report.diagnoses


def test_what_is_not_crossed_is_listed_as_untested(monkeypatch):
    def backend(case):
        if case.objective == "aoc" and case.scores.size > 2**16:
            raise NotImplementedError
        return ours(case)

    monkeypatch.setitem(BUILT_IN, "laplace", ("Laplace", {}))
    untested = conformance.check(backend, "float64", only="^kde-pinned/seed.-over|^beta/").untested
    assert "Laplace" in untested
    assert "with more than 65,536 scores: aoc on shuffled scores, aoc on sorted scores" in untested
    assert any("every size with every objective, for Beta" in line for line in untested)
    declared = conformance.check(ours, "float64", families=[Gaussian()], only="-over").untested
    assert not any("more than" in line or "every size" in line for line in declared)


def test_a_results_file_owes_the_crossed_sizes_from_version_5(tmp_path):
    options = {"objectives": ["tpr_at_fpr"], "max_scores": 1400}
    older = [case for case in conformance.cases(**options) if "sizes-crossed" not in case.tags]
    results = [{"id": case.id, "loss": case.expected["loss"], "grad": list(case.expected["grad"])} for case in older]

    def judged(version):
        document = {"format": "rollref-results", "version": version, "suite": options, "results": results}
        (tmp_path / "r.json").write_text(json.dumps(document))
        return conformance.check_results(tmp_path / "r.json")

    assert judged(4).ok
    with pytest.raises(ValueError, match=r"lacks cases.*-over1024-"):
        judged(5)


@SEEDS
@pytest.mark.parametrize(
    ("framework", "faults", "needs"),
    [
        ("torch", {}, []),
        ("torch", {"ignores_strides": True}, [STRIDED]),
        ("torch", {"shares_a_workspace": True}, [INTERLEAVED]),
        ("torch", {"ignores_strides": True, "shares_a_workspace": True}, [STRIDED, INTERLEAVED]),
        ("jax", {}, []),
        ("jax", {"shares_a_workspace": True}, [INTERLEAVED]),
    ],
)
def test_a_kernel_is_called_as_training_calls_it(framework, faults, needs, seed):
    pytest.importorskip(framework)
    backend = getattr(conformance, f"from_{framework}")(getattr(kernels, f"{framework}_kernel")(**faults))
    report = conformance.check(backend, seed=seed, max_scores=40, only=f"^kde-silverman/seed{seed}")
    assert (report.ok, sorted(report.needs), sorted(report.unplaced)) == (not needs, needs, needs)
    assert not any(report.stages.values())
    assert all(f"Wrong only with {way}" in str(report) for way in needs)
    if needs:
        with pytest.raises(AssertionError, match=needs[0]):
            conformance.assert_case(backend, conformance.cases(generated=False)[0])


@pytest.mark.parametrize("seed", thinned(range(2), 2))
def test_a_few_inferred_failures_leave_the_stage_open(seed):
    clamped = Fault({"rates": lambda p: np.clip(Port.rates(p), 1e-5, 1 - 1e-5)})
    report = conformance.check(clamped.backend(HIDDEN), max_scores=400, seed=seed)
    assert report.failed
    assert not report.stages["bandwidths"]


def test_a_long_id_is_printed_short_and_can_be_rerun():
    def backend(case):
        return case.expected | {"loss": np.sin(case.scores[0]) + 2} if np.size(case.rate) == 40 else case.expected

    options = {"families": [Gaussian()], "several_rates": True, "max_scores": 100}
    report = conformance.check(backend, **options)
    assert len(report.simplest.id) > 300
    assert max(map(len, str(report).splitlines())) < 160
    pattern = re.search(r"--only '(.*)'", str(report))[1]
    assert conformance.check(backend, only=pattern, **options).failed == [report.simplest.id]
