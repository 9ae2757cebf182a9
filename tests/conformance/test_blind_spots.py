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
TWICE = "a second backward pass"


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


def test_versions_4_and_5_keep_their_inputs():
    def of_version(version, cases):
        return [c for c in cases if "sizes-crossed" in c.tags and ("powers-of-two" in c.tags) == (version == 5)]

    default, declared = suite("float32").unanswered(), conformance.cases(families=["pinned"], seed=5)
    assert [digest(of_version(4, cases)) for cases in (default, declared)] == ["b31835d72e2ecc79", "763c4ac0ee20648d"]
    assert [digest(of_version(5, cases)) for cases in (default, declared)] == ["79a3bc4525478264", "60775c577c2b7fd3"]


@SEEDS
@pytest.mark.parametrize("whose", ["batch's", "negatives'", "positives'"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_port_that_loses_a_full_last_block_fails(whose, objective, seed):
    options = {"families": ["pinned"], "objectives": [objective], "seed": seed, "max_scores": 4096, "only": "exactly"}
    assert conformance.check(FAULTS[f"the {whose} last block has n % 2048 scores"].backend(HIDDEN), **options).failed
    assert conformance.check(Port(), **options).ok


@SEEDS
@pytest.mark.parametrize("past", [512, 4096])
@pytest.mark.parametrize(
    ("fault", "needs"),
    [(None, []), ("ignores_strides", [STRIDED]), ("shares_a_workspace", [INTERLEAVED]), ("scales_in_place", [TWICE])],
)
def test_a_kernel_for_large_batches_is_called_as_training_calls_it(fault, needs, past, seed):
    pytest.importorskip("torch")
    backend = conformance.from_torch(kernels.torch_kernel(past=past, **({fault: True} if fault else {})))
    report = conformance.check(backend, seed=seed, objectives=["tpr_at_fpr"], only=f"^kde-pinned/seed{seed}")
    assert (report.ok, report.needs) == (not needs, needs)


@pytest.mark.filterwarnings("ignore")  # the compiler's own
def test_a_compiler_that_will_not_keep_its_graph_is_no_fault():
    torch = pytest.importorskip("torch")
    from examples.torch_backend import kde_roll

    @torch.compile(backend="aot_eager")
    def identity(scores):
        return scores.exp().log()

    def loss(scores, case):
        return kde_roll(identity(scores), torch.tensor(case.labels), case.objective, case.rate, case.family)

    assert conformance.check(conformance.from_torch(loss), "float64", only="^kde/overlap/tpr", generated=False).ok


def test_an_error_of_roundings_size_names_both_causes():
    dropping = Fault({"mean": lambda p, terms: terms[:, : 2**16].sum(axis=1) / min(terms.shape[1], 2**16)})
    report = conformance.check(dropping.backend(), only="^kde-pinned/seed0-over65536-[25]")
    messages = [report.messages[case_id] for case_id in report.failed]
    assert any("running sum's rounding" in text and "leaving some scores out or padding" in text for text in messages)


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
    with pytest.raises(ValueError, match=r'names version 5, which is later than the cases .* write "version": 4'):
        judged(5)


def test_and_the_powers_of_two_from_version_6(tmp_path):
    options = {"families": ["pinned"], "objectives": ["tpr_at_fpr"], "max_scores": 4096}
    cases = conformance.cases(**options)

    def judged(version, answered):
        results = [{"id": case.id, **case.expected} for case in answered]
        document = {"format": "rollref-results", "version": version, "suite": options, "results": results}
        (tmp_path / "r.json").write_text(json.dumps(document))
        return conformance.check_results(tmp_path / "r.json")

    older = [case for case in cases if "powers-of-two" not in case.tags]
    assert judged(5, older).ok and judged(6, cases).ok
    with pytest.raises(ValueError, match=r'names version 6, .* write "version": 5'):
        judged(6, older)
    for incomplete in cases[:-1], older[1:]:
        with pytest.raises(ValueError, match="lacks cases"):
            judged(6, incomplete)


@SEEDS
@pytest.mark.parametrize(
    ("framework", "faults", "needs"),
    [
        ("torch", {}, []),
        ("torch", {"ignores_strides": True}, [STRIDED]),
        ("torch", {"shares_a_workspace": True}, [INTERLEAVED]),
        ("torch", {"ignores_strides": True, "shares_a_workspace": True}, [STRIDED, INTERLEAVED]),
        ("torch", {"scales_in_place": True}, [TWICE]),
        ("jax", {"scales_in_place": True}, [TWICE]),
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
