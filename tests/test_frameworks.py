"""The example backends. These need the `torch` and `jax` extras."""

from importlib import import_module

import pytest
from samples import assert_near, loss, normal

from rollref import conformance


@pytest.mark.parametrize(("name", "dtype"), [("backend", "float32"), ("backend64", "float64")])
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_the_examples_pass(framework, name, dtype):
    pytest.importorskip(framework)
    backend = getattr(import_module(f"examples.{framework}_backend"), name)
    report = conformance.check(backend, dtype)
    assert report.ok, str(report)
    assert len(report.passed) > 160
    assert str(backend(conformance.cases()[0])[0].dtype).endswith(dtype)


@pytest.mark.parametrize(("framework", "rel"), [("torch", 2e-3), ("jax", 1e-7)])
def test_the_benchmarks_peers_compute_the_same_loss(framework, rel):
    pytest.importorskip(framework)
    batch = normal(900, 100)
    (value, grad), want = import_module(f"benchmarks.{framework}_peer").aoc(*batch), loss(*batch)
    assert value == pytest.approx(want.loss, rel=rel)
    assert_near(grad, want.grad, rel=rel)


def test_autodiff_through_real_bisection_is_named(monkeypatch):
    torch = pytest.importorskip("torch")
    example = import_module("examples.torch_backend")

    def naive(scores, h, rates):
        low, high = scores.min() - 20 * h + 0 * rates, scores.max() + 20 * h + 0 * rates
        for _ in range(40):
            t = (low + high) / 2
            below = torch.sigmoid((scores - t[:, None]) / h).mean(1) > rates
            low, high = torch.where(below, t, low), torch.where(below, high, t)
        return t

    monkeypatch.setattr(example, "thresholds", naive)
    assert list(conformance.check(example.backend, only="^kde/").diagnoses) == ["autodiff through bisection"]


def test_tensors_are_scores_unless_they_need_detaching():
    torch = pytest.importorskip("torch")
    scores, labels = map(torch.tensor, normal(9, 4))
    assert loss(scores, labels).loss == loss(*normal(9, 4)).loss
    with pytest.raises(ValueError, match="detach"):
        loss(scores.requires_grad_(), labels)
