"""The example backends. These need the `torch` and `jax` extras."""

from importlib import import_module

import numpy as np
import pytest
from faulty_ports.port import Port
from faulty_ports.register import HIDDEN, Fault
from faulty_ports.slips import kernels, normalised
from samples import assert_near, loss, normal, thinned

from rollref import KDE, StepSchedule, conformance

EITHER = pytest.mark.parametrize("framework", ["torch", "jax"])


def example(framework):
    pytest.importorskip(framework)
    return import_module(f"examples.{framework}_backend")


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@EITHER
def test_the_examples_pass(framework, dtype):
    report = conformance.check(example(framework).staged_backend, dtype, several_rates=True)
    assert report.ok, str(report)
    assert len(report.passed) > 430


@pytest.mark.parametrize("dtype", thinned(["float32", "float64", "float16", "bfloat16"], 2))
@EITHER
def test_the_examples_in_each_precision(framework, dtype):
    module = example(framework)

    def loss(scores, case):
        assert str(scores.dtype).endswith(dtype)
        value = module.stages(scores, case)["loss"]
        return value.astype(scores.dtype) if framework == "jax" else value.to(scores.dtype)

    report = conformance.check(
        getattr(conformance, f"from_{framework}")(loss), dtype, only="silverman/overlap/t|^kde/skewed/t"
    )
    assert (report.failed, len(report.passed)) == ([], 3)


ON_DEVICE = [KDE((0.25, 0.5)), KDE("silverman", gradient="adaptive"), KDE("isj")]


@pytest.mark.parametrize("family", ON_DEVICE, ids=lambda family: family.bandwidth_rule)
def test_the_pytorch_example_never_reads_a_value(family):
    module, torch = example("torch"), pytest.importorskip("torch")
    scores, rates = torch.empty(50, device="meta", requires_grad=True), torch.empty(3, device="meta")
    module.kde_roll(scores, scores > 0, "fpr_at_tpr", rates, family)["loss"].backward()
    assert (scores.grad.shape, scores.grad.device.type) == ((50,), "meta")


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore")  # the compiler's own
@pytest.mark.parametrize("family", ON_DEVICE, ids=lambda family: family.bandwidth_rule)
def test_and_is_one_graph_for_every_batch_of_a_size(family):
    module, torch = example("torch"), pytest.importorskip("torch")
    torch.compiler.reset()
    compiled = torch.compile(module.kde_roll, backend="aot_eager", fullgraph=True)
    for n0, again in (200, False), (56, True):
        values, labels = normal(n0, 256 - n0)
        scores = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        with torch._dynamo.config.patch(error_on_recompile=again):
            compiled(scores, torch.tensor(labels == 1), "tpr_at_fpr", torch.tensor([0.25]), family)["loss"].backward()
        assert_near(scores.grad, loss(scores.detach(), labels, "tpr_at_fpr", 0.25, family=family).grad, rel=1e-3)


def test_the_pytorch_example_refuses_what_it_does_not_compute():
    module, torch = example("torch"), pytest.importorskip("torch")
    scores, labels = map(torch.tensor, normal(40, 20))
    for family in KDE(), KDE("kdepy"), KDE("isj", gradient="adaptive"):
        with pytest.raises(NotImplementedError):
            module.kde_roll(scores, labels, "aoc", None, family)
    with pytest.raises(ValueError, match="objective must be"):
        module.kde_roll(scores, labels, "auc", 0.1, KDE("isj"))
    with pytest.raises(ValueError, match="shape"):
        module.kde_roll(scores.reshape(30, 2), labels, "aoc", None, KDE("isj"))
    with pytest.raises(ValueError, match="aoc takes no rate"):
        module.kde_roll(scores, labels, "aoc", 0.1, KDE("isj"))

    def value(scores):
        return module.kde_roll(scores, labels, "tpr_at_fpr", 0.1, KDE(0.5))["loss"]

    wanted = loss(scores, labels, "tpr_at_fpr", 0.1, family=KDE(0.5)).grad
    np.testing.assert_allclose(torch.func.grad(value)(scores), wanted, rtol=1e-9)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.functional.hessian(value, scores)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.func.grad(lambda s: torch.func.grad(value)(s).square().sum())(scores)


@pytest.mark.parametrize("family", ON_DEVICE, ids=lambda family: family.bandwidth_rule)
@pytest.mark.parametrize("fault", ["one class", "nan", "inf", "label", "rate"])
def test_and_gives_nan_for_bad_values(family, fault):
    module, torch = example("torch"), pytest.importorskip("torch")
    scores, labels = map(torch.tensor, normal(40, 20))
    scores[0] = float(fault) if fault in ("nan", "inf") else 0
    labels[:40] = 1 if fault == "one class" else 2 if fault == "label" else 0
    found = module.kde_roll(scores.requires_grad_(), labels, "tpr_at_fpr", 5 if fault == "rate" else 0.1, family)
    found["loss"].backward()
    assert found["loss"].isnan()
    assert scores.grad.isnan().all()


@pytest.mark.parametrize("coded", [lambda y: y, lambda y: y == 1, lambda y: 2.0 * y[:, None] - 1])
def test_and_takes_what_a_model_gives(coded):
    module, torch = example("torch"), pytest.importorskip("torch")
    values, labels = map(torch.tensor, normal(200, 56))
    scores = values.half()[:, None].requires_grad_()
    found = module.kde_roll(scores, coded(labels), "aoc", None, KDE("silverman"))["loss"]
    assert found.item() == pytest.approx(loss(scores.detach(), labels, family=KDE("silverman")).loss, rel=1e-5)


@EITHER
@pytest.mark.parametrize("gradient", ["frozen", "adaptive"])
def test_the_examples_take_an_all_equal_batch(framework, gradient):
    case = conformance.Case(
        "zeros", (), np.zeros(3), np.array([0, 0, 1]), "tpr_at_fpr", 0.5, KDE("silverman", gradient=gradient), {}
    )
    answer = example(framework).staged_backend(case)
    assert_near([answer["loss"].item(), *answer["grad"]], [0.5, 0.125, 0.125, -0.25], rel=1e-6)


@pytest.mark.parametrize(
    "family", thinned(["pinned", KDE("silverman"), KDE((0.3, 0.5))], 3), ids=["pinned", "silverman", "given"]
)
def test_what_goes_wrong_only_deep_in_a_gap_fails(family):
    """The PyTorch example's solver finds a gap's middle, where float32 kernels underflow."""
    solve, torch = example("torch").thresholds, pytest.importorskip("torch")

    def failures(**steps):
        def solved(port, scores, h, rates):
            return solve(*map(torch.tensor, (scores, scores == scores, h, rates))).numpy()

        steps["thresholds"] = solved
        return conformance.check(Fault(steps).backend(HIDDEN), families=[family], seed=3, only=r"seed3-24[6-8]").failed

    assert failures() == []
    assert failures(shares=lambda p, z, h: normalised(kernels(p, z)))
    assert failures(shares=lambda p, z, h: normalised(kernels(p, z) + np.float32(1e-30)))
    assert failures(log_kernel=lambda p, z: Port.log_kernel(p, np.clip(z, -88, 88)))


@EITHER
def test_bandwidths_pass_through_and_a_misspelt_key_is_named(framework):
    module, wrap = example(framework), getattr(conformance, f"from_{framework}")

    def report(**changes):
        return conformance.check(wrap(lambda *given: module.stages(*given) | changes), only="silverman/overlap/tpr")

    assert report().ok
    assert report(bandwidths=(1.0, 1.0)).stages["bandwidths"]
    assert "unknown key 'bandwidth'" in str(report(bandwidth=1.0))


def test_a_function_that_writes_into_its_tensor_gets_a_warning():
    function = torch_function(lambda grad, upstream: grad * upstream)

    def careless(scores, case):
        value = function(scores, case)
        scores.data.zero_()
        return value

    report = conformance.check(conformance.from_torch(careless), only="^kde/overlap/aoc")
    assert (report.ok, len(report.warnings)) == (True, 1)


def torch_function(backward):
    torch = pytest.importorskip("torch")

    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, scores, case):
            ctx.grad = scores.new_tensor(case.expected["grad"])
            return scores.new_tensor(case.expected["loss"])

    if backward:
        Loss.backward = staticmethod(lambda ctx, upstream: (backward(ctx.grad, upstream), None))
    return Loss.apply


def test_ignoring_the_upstream_gradient_fails():
    right, wrong = (conformance.from_torch(torch_function(b)) for b in (lambda g, up: g * up, lambda g, up: g))
    assert conformance.check(right, only="^kde/over").ok
    (name,) = conformance.check(wrong, only="^kde/over").diagnoses
    assert "upstream" in name

    jax = pytest.importorskip("jax")

    def deaf(scores, case):
        function = jax.custom_vjp(lambda s: s.sum() * 0 + case.expected["loss"])
        function.defvjp(lambda s: (function(s), None), lambda _, upstream: (np.float32(case.expected["grad"]),))
        return function(scores)

    assert list(conformance.check(conformance.from_jax(deaf), only="^kde/over").diagnoses) == [name]


def test_a_missing_derivative_is_a_failure_and_not_a_skip():
    torch, no_backward = pytest.importorskip("torch"), torch_function(None)

    def by_hand(case):
        no_backward(torch.tensor(case.scores, requires_grad=True), case).backward()

    for backend in by_hand, conformance.from_torch(no_backward):
        report = conformance.check(backend, only="^kde/wide")
        assert (len(report.failed), report.skipped) == (4, [])


@pytest.mark.exhaustive
def test_assert_matches_takes_16_bit_tensors():
    torch = pytest.importorskip("torch")
    scores, labels = normal(200, 50)
    for dtype in torch.float16, torch.bfloat16:
        narrow = torch.tensor(scores).to(dtype)
        want = loss(narrow.double(), labels)
        value, grad = torch.tensor(want.loss).to(dtype), torch.tensor(want.grad).to(dtype)
        conformance.assert_matches(narrow, labels, value, grad)
        with pytest.raises(AssertionError, match="seen"):
            conformance.assert_matches(narrow, labels, value, 1.02 * grad)


@pytest.mark.parametrize(("framework", "rel"), [("torch", 2e-3), ("jax", 1e-7)])
def test_the_benchmarks_peers_compute_the_same_loss(framework, rel):
    pytest.importorskip(framework)
    batch = normal(900, 100)
    (value, grad), want = import_module(f"benchmarks.{framework}_peer").aoc(*batch), loss(*batch)
    assert value == pytest.approx(want.loss, rel=rel)
    assert_near(grad, want.grad, rel=rel)


def test_autodiff_through_real_bisection_is_named(monkeypatch):
    torch = pytest.importorskip("torch")

    def naive(scores, member, h, rates):
        scores = scores[member]
        low, high = scores.min() - 20 * h + 0 * rates, scores.max() + 20 * h + 0 * rates
        for _ in range(40):
            t = (low + high) / 2
            below = torch.sigmoid((scores - t[:, None]) / h).mean(1) > rates
            low, high = torch.where(below, t, low), torch.where(below, high, t)
        return t

    monkeypatch.setattr(example("torch"), "thresholds", naive)
    assert list(conformance.check(example("torch").staged_backend, only="^kde/").diagnoses) == [
        "autodiff through bisection"
    ]


def test_tensors_are_scores_unless_they_need_detaching():
    torch = pytest.importorskip("torch")
    scores, labels = map(torch.tensor, normal(9, 4))
    assert loss(scores, labels).loss == loss(*normal(9, 4)).loss
    with pytest.raises(ValueError, match="detach"):
        loss(scores.requires_grad_(), labels)


@EITHER
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_settings_may_be_the_frameworks_scalars(framework, dtype):
    module = pytest.importorskip("torch" if framework == "torch" else "jax.numpy")

    def own(value):
        made = module.asarray(value, dtype=getattr(module, dtype))
        return made.requires_grad_() if framework == "torch" else made

    def gradients(wrap):
        families = KDE(wrap(0.5), widen=wrap(2.0)), KDE(wrap([0.5, 0.25])), KDE(lambda scores: wrap(0.5))
        rates = wrap(0.25), wrap([0.25, 0.5]), [wrap(0.25), wrap(0.5)]
        return [loss(*normal(9, 4), "tpr_at_fpr", rate, family=family).grad for family in families for rate in rates]

    np.testing.assert_array_equal(gradients(own), gradients(lambda value: value))
    assert StepSchedule(own(8.0), own(0.5), module.asarray(2))(module.asarray(4)) == 2
