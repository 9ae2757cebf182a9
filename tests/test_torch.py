"""rollref.torch. It needs the `torch` extra."""

import pickle
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import FAMILIES, NOT_CROSSED, OBJECTIVES, assert_near, framework_loss, loss, normal, python

import rollref
from examples.logistic_family import LOGISTIC
from paper_checks.experiments.datasets import split
from rollref import KDE, conformance
from rollref.equations.own_roc import own_auc

torch = pytest.importorskip("torch")
import rollref.torch  # noqa: E402
from rollref.torch import _derivative, _operator  # noqa: E402

SCORES, LABELS = normal(40, 15)
WANT = loss(SCORES, LABELS)


def leaf(values=SCORES, **options):
    return torch.tensor(values, requires_grad=True, **options)


def aoc(scores):
    return rollref.torch.aoc_loss(scores, torch.tensor(LABELS))


@pytest.mark.parametrize("family", [*FAMILIES.values(), LOGISTIC], ids=[*FAMILIES, "custom"])
@pytest.mark.parametrize(("objective", "rate"), OBJECTIVES)
def test_it_is_the_core_under_any_upstream_gradient(objective, rate, family):
    scores, want = leaf(), loss(SCORES, LABELS, objective, rate, family=family)
    value = framework_loss(rollref.torch, scores, LABELS, objective, rate, family)
    (-3 * value).backward()
    assert (value.shape, value.item()) == ((), want.loss)
    assert_array_equal(scores.grad, -3 * want.grad)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("kind", [torch.bool, torch.float32, torch.bfloat16, torch.int64])
def test_it_takes_what_a_model_gives(dtype, kind):
    scores, labels = leaf(SCORES[:, None], dtype=dtype), torch.tensor(LABELS[:, None]).to(kind)
    rollref.torch.tpr_at_fpr_loss(scores, labels, torch.tensor([0.25, 0.5], dtype=dtype)).backward()
    want = loss(scores.detach().double(), LABELS, "tpr_at_fpr", [0.25, 0.5]).grad
    assert torch.equal(scores.grad, torch.tensor(want).to(dtype))


def test_loss_scaling_keeps_small_entries():
    labels = torch.arange(65536) % 10 == 0
    scores = (torch.randn(65536, generator=torch.Generator().manual_seed(0)) + 2 * labels).half().requires_grad_()
    (65536 * rollref.torch.aoc_loss(scores, labels)).backward()
    want = torch.tensor(loss(scores.detach(), labels).grad)
    assert torch.equal(scores.grad, (65536 * want).half())
    assert (want.half() == 0).sum() > 10 * (scores.grad == 0).sum()


def test_transforms_and_inference_mode():
    scores = torch.tensor(SCORES)
    assert_array_equal(torch.func.grad(aoc)(scores), WANT.grad)
    assert_array_equal(torch.func.jacrev(aoc)(scores), WANT.grad)
    both = torch.func.vmap(torch.func.grad(aoc), in_dims=1)(torch.stack([scores, -scores], dim=1))
    assert_array_equal(both, [WANT.grad, loss(-SCORES, LABELS).grad])
    with torch.inference_mode():
        assert aoc(scores * 1).item() == WANT.loss


@pytest.mark.filterwarnings("ignore")  # the compiler's own
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.exhaustive)])
def test_compile(backend):
    @torch.compile(backend=backend)
    def step(scores, labels, widen):
        return 2 * rollref.torch.aoc_loss(scores * 2, labels, family=KDE(widen=widen))

    for widen in 1.0, 4.0:
        step(scores := leaf(), torch.tensor(LABELS), widen).backward()
        assert_near(scores.grad, 4 * loss(2 * SCORES, LABELS, family=KDE(widen=widen)).grad, rel=1e-14)


def penalty(scores):
    (grad,) = torch.autograd.grad(aoc(scores) + scores.square().sum(), scores, create_graph=True)
    grad.square().sum().backward()


@pytest.mark.filterwarnings("ignore")  # forward mode loads deprecated parts of PyTorch
@pytest.mark.parametrize(
    "second",
    [
        penalty,
        lambda scores: torch.autograd.functional.hessian(aoc, scores),
        lambda scores: torch.autograd.functional.hvp(aoc, scores, torch.ones_like(scores)),
        lambda scores: torch.func.hessian(aoc)(scores),
        lambda scores: torch.func.grad(lambda s: torch.func.grad(aoc)(s).square().sum())(scores),
    ],
)
def test_a_second_derivative_raises(second):
    with pytest.raises(RuntimeError, match="no second derivative"):
        second(leaf())


def test_bad_input_gets_the_cores_message():
    with pytest.raises(ValueError, match="stratified_batches"):
        rollref.torch.aoc_loss(leaf(), torch.zeros(SCORES.size))
    with pytest.raises(ValueError, match="is NaN"):
        aoc(leaf(SCORES * np.nan))
    with pytest.raises(ValueError, match="fpr must lie strictly between"):
        rollref.torch.tpr_at_fpr_loss(leaf(), np.arange(SCORES.size) % 2, None)
    with pytest.raises(ValueError, match="must be a tensor"):
        aoc(SCORES)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "only", ["^[a-z-]+/(overlap|probabilities)/", pytest.param(None, marks=pytest.mark.exhaustive)]
)
def test_the_conformance_kit(dtype, only):
    def function(scores, case):
        return framework_loss(rollref.torch, scores, torch.tensor(case.labels), case.objective, case.rate, case.family)

    report = conformance.check(conformance.from_torch(function), dtype, only=only, several_rates=True)
    assert report.ok, str(report)
    assert report.skipped == report.undecided
    assert only or report.untested == [NOT_CROSSED]


@pytest.mark.parametrize("rate", [{}, {"fpr": 0.1}, {"tpr": [0.9, 0.95]}])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_module_is_the_cores_roll_loss(rate, sign):
    criterion = rollref.torch.ROLLLoss(**rate).half()
    for family in KDE(), KDE(widen=4):
        criterion.family, want = family, rollref.roll_loss(sign * SCORES, LABELS, family=family, **rate)
        (value := criterion(scores := leaf(sign * SCORES), LABELS)).backward()
        assert value.item() == want.loss
        assert_array_equal(scores.grad, want.grad)


def test_the_module_checks_its_rates_at_once():
    for rates, message in ({"fpr": 5}, "fpr must lie"), ({"fpr": 0.1, "tpr": 0.9}, "not both"):
        with pytest.raises(ValueError, match=message):
            rollref.torch.ROLLLoss(**rates)


def test_two_logits_are_advised_their_difference():
    with pytest.raises(ValueError, match=r"scores\[:, 1\] - scores\[:, 0\]"):
        rollref.torch.ROLLLoss()(leaf(np.c_[SCORES, SCORES]), LABELS)


def test_the_threshold_takes_bfloat16():
    scores = torch.tensor(SCORES).bfloat16()
    assert rollref.threshold_for_fpr(scores, LABELS, 0.1) == scores[:40].max().item()  # 0.9^40 < 0.05 < P(one or none)


@pytest.mark.skipif(not hasattr(torch.Tag, "cudagraph_unsafe"), reason="this PyTorch has no such tag")
def test_the_operator_is_kept_out_of_cuda_graphs():
    assert torch.Tag.cudagraph_unsafe in torch.ops.rollref.loss_and_grad.default.tags


def made_by_fx(function, *example):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(function)(*example)


TRACERS = {
    "fullgraph": lambda f, *_: torch.compile(f, backend="aot_eager", fullgraph=True),
    "dynamic": lambda f, *_: torch.compile(f, backend="eager", fullgraph=True, dynamic=True),
    "make_fx": made_by_fx,
    "jit.trace": lambda f, *example: torch.jit.trace(f, example),
    "export": lambda f, *example: torch.export.export(f, example).module(),
}


@pytest.mark.filterwarnings("ignore")  # the tracers' own
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_loss_answers_for_another_batch(tracer):
    family, labels = KDE((0.25, 0.5), widen=2), torch.tensor(LABELS)
    traced = TRACERS[tracer](rollref.torch.ROLLLoss(fpr=0.05, family=family), torch.tensor(SCORES), labels)
    (value := traced(scores := leaf(np.sin(SCORES)), labels.flip(0))).backward()
    want = rollref.roll_loss(np.sin(SCORES), LABELS[::-1], fpr=0.05, family=family)
    assert value.item() == want.loss
    assert_array_equal(scores.grad, want.grad)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", ["fullgraph", "make_fx"])
@pytest.mark.parametrize(
    "family",
    [KDE("silverman", 1.5, False, 1, "adaptive", "bisection"), KDE(0.25), KDE((0.25, 0.5)), *FAMILIES.values()],
    ids=str,
)
def test_tracing_keeps_every_setting(tracer, family, monkeypatch):
    torch.compiler.reset()
    seen, compute = [], _operator._compute
    monkeypatch.setattr(_operator, "_compute", lambda *given: seen.append(given[0].family) or compute(*given))
    traced = TRACERS[tracer](rollref.torch.ROLLLoss(family=family), torch.tensor(SCORES), torch.tensor(LABELS))
    traced(scores := leaf(), torch.tensor(LABELS)).backward()
    assert_array_equal(scores.grad, loss(SCORES, LABELS, family=family).grad)
    assert seen[-1] == family and seen[-1] is not family


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", ["fullgraph", "make_fx"])
@pytest.mark.parametrize("rate", [0.05, [0.05, 0.1], torch.tensor([0.05])], ids=str)
def test_a_traced_gradient(tracer, rate):
    torch.compiler.reset()
    labels = torch.tensor(LABELS)
    grad = torch.func.grad(lambda scores: rollref.torch.tpr_at_fpr_loss(scores, labels, rate))
    traced = TRACERS[tracer](lambda scores: grad(scores), torch.tensor(SCORES))
    assert_array_equal(traced(torch.tensor(np.sin(SCORES))), loss(np.sin(SCORES), LABELS, "tpr_at_fpr", rate).grad)


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_module_follows_the_scheduler_and_a_custom_family_stays_outside():
    torch.compiler.reset()
    criterion, batch = rollref.torch.ROLLLoss(), (torch.tensor(SCORES), torch.tensor(LABELS))
    whole = torch.compile(criterion, backend="aot_eager", fullgraph=True)
    for family in KDE(widen=8), KDE(widen=4), KDE(widen=2), rollref.Gaussian():
        criterion.family = family
        assert whole(*batch).item() == loss(SCORES, LABELS, family=family).loss
    criterion.family = LOGISTIC
    assert torch.compile(criterion, backend="aot_eager")(*batch).item() == loss(SCORES, LABELS, family=LOGISTIC).loss
    with pytest.raises(RuntimeError, match="cannot hold a Custom family"):
        made_by_fx(criterion, *batch)


def test_a_gradient_past_float32_is_refused_and_its_loss_is_not():
    scores, labels = normal(900, 100)
    piled = np.r_[1, 1e-43 * (scores[1:] + 5)]  # probabilities that have nearly underflowed
    assert 0.1 < rollref.torch.aoc_loss(torch.tensor(piled).float(), labels) < 0.4
    with pytest.raises(ValueError, match=r"overflows torch\.float32; pass logits"):
        rollref.torch.aoc_loss(leaf(piled, dtype=torch.float32), labels)


@pytest.mark.parametrize("device", [nullcontext, lambda: torch.device("meta")])
def test_the_default_device_changes_nothing_and_the_result_is_kept(device):
    scores, criterion, wanted = leaf(), rollref.torch.ROLLLoss(fpr=0.1), rollref.roll_loss(SCORES, LABELS, fpr=0.1)
    for labels in LABELS, torch.tensor(LABELS):
        criterion.last = None
        with device():
            assert criterion(scores, labels).item() == wanted.loss
        assert (criterion.last.bandwidths, criterion.last.rescued) == (wanted.bandwidths, False)
    assert pickle.loads(pickle.dumps(criterion)).last is None
    assert not criterion.state_dict()


def test_meta_scores_give_a_meta_loss_and_meta_labels_an_error():
    scores, labels = (torch.empty(55, device="meta", dtype=torch.float16) for _ in range(2))
    (found := rollref.torch.ROLLLoss()(scores.requires_grad_(), labels)).backward()
    assert (found.is_meta, found.shape, found.dtype, scores.grad.shape) == (True, (), torch.float32, (55,))
    with pytest.raises(ValueError, match="meta device"), torch.device("meta"):
        rollref.torch.ROLLLoss()(leaf(device="cpu"), labels)


def test_a_users_code_that_fails_runs_once():
    calls = []

    def rule(scores):
        calls.append(scores)
        raise RuntimeError("the user's own")

    with pytest.raises(RuntimeError, match="the user's own"):
        rollref.torch.aoc_loss(leaf(), LABELS, family=KDE(rule))
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((kind, *setting) for kind in ("ROLLLoss", "ROLLWithLogitsLoss") for setting in [("fpr", 0.5), ("fpr", None)]),
        ("ROLLLoss", "ignore_index", 0.5),
        ("ROLLWithLogitsLoss", "roll_weight", 3),
        ("ROLLWithLogitsLoss", "bandwidth", 2),
    ],
)
def test_a_setting_may_be_assigned(kind, name, value):
    labels = np.where(np.arange(LABELS.size) == 3, 0.5, LABELS) if name == "ignore_index" else LABELS
    changed, made = (getattr(rollref.torch, kind)(**{"fpr": 0.1} | more) for more in ({}, {name: value}))
    before = changed(leaf(), LABELS)
    setattr(changed, name, value)
    assert changed(leaf(), labels) == made(leaf(), labels) != before
    assert (getattr(changed, name), repr(changed)) == (value, repr(made))


def test_an_assignment_is_checked_and_a_bad_one_changes_nothing():
    criterion = rollref.torch.ROLLWithLogitsLoss(fpr=0.1)
    for name, value, message in ("tpr", 0.9, "not both"), ("fpr", 5, "fpr must lie"), ("bandwidth", 0, "bandwidth"):
        with pytest.raises(ValueError, match=message):
            setattr(criterion, name, value)
    with pytest.raises(AttributeError):
        criterion.family = KDE()
    assert repr(criterion) == "ROLLWithLogitsLoss(fpr=0.1, roll_weight=1.0, bandwidth=0.5)"
    criterion.fpr, criterion.tpr, criterion.num_labels = None, 0.9, 1
    assert criterion(leaf(SCORES[:, None]), LABELS[:, None]) == rollref.roll_with_logits(SCORES, LABELS, tpr=0.9).loss


@pytest.mark.filterwarnings("ignore")  # the compiler's own
@pytest.mark.parametrize("kind", ["ROLLLoss", "ROLLWithLogitsLoss"])
def test_a_compiled_call_leaves_no_stale_result_and_follows_the_rate(kind):
    torch.compiler.reset()
    criterion, labels = getattr(rollref.torch, kind)(fpr=0.1), torch.tensor(LABELS)
    compiled = torch.compile(criterion, fullgraph=True, backend="aot_eager")
    for criterion.fpr in 0.1, 0.1, 0.3:
        wanted = criterion(leaf(), labels)
        assert criterion.last.loss == wanted
        assert compiled(leaf(), labels) == wanted
        assert criterion.last is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", ["export", "make_fx"])
@pytest.mark.parametrize("mode", ["jvp", "dual"])
@pytest.mark.parametrize("private_name", [True, False])
def test_forward_mode_through_a_graph_is_refused(tracer, mode, private_name, monkeypatch):
    from torch.autograd import forward_ad
    from torch.fx.experimental.proxy_tensor import make_fx

    if not private_name:
        monkeypatch.setattr(_derivative, "forward_ad", SimpleNamespace(dual_level=forward_ad.dual_level))
    criterion, scores, labels = rollref.torch.ROLLLoss(), torch.tensor(SCORES), torch.tensor(LABELS)
    if tracer == "export":
        graph = torch.export.export(criterion, (scores, labels)).module()
    else:
        graph = make_fx(criterion)(scores, labels)
    assert graph(scores, labels) == WANT.loss
    # Before the operator runs, PyTorch 2.4 itself refuses it to torch.func.
    with pytest.raises(RuntimeError, match=r"forward mode|with functorch transforms"):
        if mode == "jvp":
            torch.func.jvp(lambda s: graph(s, labels), (scores,), (scores,))
        with forward_ad.dual_level():
            graph(forward_ad.make_dual(scores, scores), labels)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how", ["backward", "func.grad", "compile"])
def test_float16_probabilities_give_a_finite_gradient_or_an_error(how):
    torch.compiler.reset()
    labels, criterion, refused = torch.arange(512) % 4 == 0, rollref.torch.ROLLLoss(tpr=0.99), 0
    run = torch.compile(criterion, backend="aot_eager") if how == "compile" else criterion
    for seed in range(20):
        scores = torch.tensor(6 * np.random.default_rng(seed).normal(size=512)).add(12 * labels - 12).sigmoid().half()
        overflows = np.abs(rollref.roll_loss(scores, labels, tpr=0.99).grad).max() > 65504
        with pytest.raises(ValueError, match=r"overflows torch\.float16; pass logits") if overflows else nullcontext():
            if how == "func.grad":
                grad = torch.func.grad(criterion)(scores, labels)
            else:
                (grad,) = torch.autograd.grad(run(scores.requires_grad_(), labels), scores)
            assert grad.isfinite().all()
        assert criterion(scores.detach(), labels).isfinite()
        refused += overflows
    assert 0 < refused < 20


@pytest.mark.exhaustive
def test_it_is_right_without_pytorchs_private_question_about_transforms():
    code = """
import torch, torch._dynamo
private = vars(torch._C).pop("_are_functorch_transforms_active")
import rollref.torch
torch._C._are_functorch_transforms_active = private  # which PyTorch itself still uses
scores, labels = torch.tensor([0.0, 2.0, 1.0, 4.0]).double(), [0, 0, 1, 1]
wanted = rollref.aoc_loss(scores, labels).grad.tolist()
assert torch.func.grad(rollref.torch.aoc_loss)(scores, labels).tolist() == wanted
rollref.torch.aoc_loss(scores.requires_grad_(), labels).backward()
assert scores.grad.tolist() == wanted
"""
    run = python("-c", code)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(1, 8))])
def test_batches_with_one_positive_train(seed):
    torch.manual_seed(seed)
    training, test = split("letter-h", [0.7], np.random.default_rng(seed))
    x, sampler = torch.tensor(training.x).float(), rollref.torch.StratifiedBatchSampler(training.y, 24)
    model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
    optimiser, criterion = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9), rollref.torch.ROLLLoss(fpr=0.05)
    for rows in [*sampler, *sampler, *sampler][:1500]:
        optimiser.zero_grad()
        criterion(model(x[rows]), training.y[rows]).backward()
        optimiser.step()
    scores = model(torch.tensor(test.x).float()).detach().numpy().ravel()
    assert own_auc(scores[test.y == 0], scores[test.y == 1]) > 0.94
