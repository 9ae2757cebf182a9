"""Cross-entropy plus ROLL, in NumPy, PyTorch and JAX."""

import sys

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import SHAPES, assert_near, batches, differences, loss, normal
from scipy.optimize import brentq
from scipy.special import expit

from rollref import KDE, roll_with_logits

RATES = [{}, {"fpr": 0.1}, {"tpr": [0.8, 0.9]}]
SETTINGS = {"roll_weight": 2.5, "bandwidth": 0.7, "ignore_index": -100, "num_labels": 3}


def table():
    """Column 1 has no positive, and a fifth of the labels are missing."""
    rng = np.random.default_rng(0)
    labels = (rng.random((40, 3)) < 0.3) * np.array([1.0, 0, 1])
    scores = np.float32(rng.normal(size=labels.shape) + labels).astype(float)
    labels[rng.random(labels.shape) < 0.2] = -100
    return scores, labels


def by_the_formula(xp, sigmoid, stop, scores, values, labels, rates):
    """The loss in a framework's own operations. One Newton step from a root carries the root's derivative."""
    known, h, at_tpr = labels != -100, SETTINGS["bandwidth"], "tpr" in rates
    levels = np.ravel(rates.get("fpr", rates.get("tpr", np.arange(1, 100) / 100)))
    entropy = -xp.log(xp.concatenate([sigmoid(scores[labels == 1]), sigmoid(-scores[labels == 0])])).sum() / known.sum()
    roll = 0
    for k in 0, 2:
        fixed, measured = (np.flatnonzero(labels[:, k] == y) for y in ((1, 0) if at_tpr else (0, 1)))
        own = values[fixed, k]
        roots = [brentq(lambda t, r=r, s=own: expit((s - t) / h).mean() - r, -50, 50, xtol=1e-15) for r in levels]
        roots = xp.asarray(np.array(roots))
        above = sigmoid((scores[fixed, k] - roots[:, None]) / h)
        thresholds = roots + (above.mean(1) - xp.asarray(levels)) / stop((above * (1 - above)).mean(1) / h)
        passed = sigmoid((scores[measured, k] - thresholds[:, None]) / h).mean(1)
        roll = roll + (passed if at_tpr else 1 - passed).sum() / (len(levels) if rates else 100) / 2
    return entropy + SETTINGS["roll_weight"] * roll


@pytest.mark.parametrize("rates", RATES)
def test_numpy_has_the_formulas_value_and_its_finite_differences(rates):
    scores, labels = table()
    result = roll_with_logits(scores, labels, **rates, **SETTINGS)
    assert result.loss == pytest.approx(by_the_formula(np, expit, np.copy, scores, scores, labels, rates), rel=1e-13)
    assert result.loss == result.cross_entropy + 2.5 * result.roll
    assert result.columns[1] is None

    def value(flat):
        return roll_with_logits(flat.reshape(scores.shape), labels, **rates, **SETTINGS).loss

    assert_near(result.grad.ravel(), differences(value, scores.ravel(), 1e-5), rel=1e-8)


@pytest.mark.filterwarnings("ignore")  # the tracers' own
@pytest.mark.parametrize("how", ["eager", "compile", "export", "make_fx", "func.grad"])
@pytest.mark.parametrize("rates", RATES)
def test_pytorch_has_autograds_gradient_of_the_formula(rates, how):
    torch = pytest.importorskip("torch")
    from torch.fx.experimental.proxy_tensor import make_fx

    from rollref.torch import ROLLWithLogitsLoss

    scores, labels = table()
    leaf, marks = torch.tensor(scores, requires_grad=True), torch.tensor(labels)
    wanted = by_the_formula(torch, torch.sigmoid, torch.detach, leaf, scores, labels, rates)
    criterion = ROLLWithLogitsLoss(**rates, **SETTINGS)
    torch.compiler.reset()
    run = {
        "compile": lambda: torch.compile(criterion, fullgraph=True, backend="aot_eager"),
        "export": lambda: torch.export.export(criterion, (leaf.flip(0).detach(), marks)).module(),
        "make_fx": lambda: make_fx(criterion)(leaf.flip(0).detach(), marks),
    }.get(how, lambda: criterion)()
    found = run(leaf, marks)
    grad = torch.func.grad(run)(leaf.detach(), marks) if how == "func.grad" else torch.autograd.grad(found, leaf)[0]
    assert found.item() == pytest.approx(wanted.item(), rel=1e-13)
    assert_near(grad, torch.autograd.grad(wanted, leaf)[0].numpy(), rel=1e-12)
    if how == "eager":
        assert torch.autograd.gradcheck(lambda s: criterion(s, marks), leaf, fast_mode=True)


@pytest.mark.parametrize("how", ["eager", "traced", "known"])
@pytest.mark.parametrize("rates", RATES)
def test_jax_has_autograds_gradient_of_the_formula(rates, how):
    jax = pytest.importorskip("jax")
    from rollref.jax import roll_with_logits as in_jax

    scores, labels = table()
    wanted, slopes = jax.value_and_grad(
        lambda s: by_the_formula(jax.numpy, jax.nn.sigmoid, jax.lax.stop_gradient, s, scores, labels, rates)
    )(jax.numpy.asarray(scores))
    both = jax.value_and_grad(lambda s, y: in_jax(s, y, **rates, **SETTINGS, return_terms=True), has_aux=True)
    steps = {"eager": both, "traced": jax.jit(both), "known": lambda s, y: jax.jit(lambda s: both(s, y))(s)}
    (value, terms), grad = steps[how](np.float32(scores), labels)
    core = roll_with_logits(scores, labels, **rates, **SETTINGS)
    assert_allclose([value, terms["cross_entropy"], terms["roll"]], [wanted, core.cross_entropy, core.roll], rtol=1e-6)
    assert_near(grad, slopes, rel=1e-5)
    assert_near(grad, core.grad, rel=2e-7)


QUESTIONS = [("aoc", None, None), ("tpr_at_fpr", "fpr", 0.01), ("fpr_at_tpr", "tpr", [0.9, 0.5])]


@settings(max_examples=150)
@given(
    batches(least=1, most=200, shapes=SHAPES) | batches(least=1100, most=3000, shapes=SHAPES),
    st.sampled_from(QUESTIONS),
    st.sampled_from([0.01, 0.5, 30.0]),
)
def test_the_roll_term_is_the_thesiss_loss_and_every_sign_is_right(batch, question, h):
    (scores, labels), (objective, name, rate) = batch, question
    options = {"bandwidth": h} | ({name: rate} if name else {})
    both, entropy = (roll_with_logits(scores, labels, roll_weight=weight, **options) for weight in (1000 * h, 0))
    thesis = loss(scores, labels, objective, rate, family=KDE(h))
    assert both.roll == pytest.approx(thesis.loss, rel=1e-11, abs=1e-300)
    assert_allclose(both.grad, entropy.grad + 1000 * h * thesis.grad, rtol=1e-11, atol=1e-300)
    assert_allclose([both.columns[0].fpr, both.columns[0].tpr], [thesis.fpr, thesis.tpr], rtol=1e-11, atol=1e-300)
    assert_allclose(both.columns[0].thresholds, thesis.thresholds, rtol=1e-12, atol=1e-12 * h)
    assert (both.grad * (1 - 2 * labels) >= 0).all()


@pytest.mark.parametrize("logit", [-700.0, -40.0, -1e-9, 0.0, 3.0, 40.0, 700.0])
def test_cross_entropy_keeps_its_digits_however_small(logit):
    negative, positive = roll_with_logits([logit], [0]), roll_with_logits([-logit], [1])
    with mpmath.workdps(40):
        wanted = [float(mpmath.log1p(mpmath.exp(logit))), float(1 / (1 + mpmath.exp(-logit)))]
    assert_allclose([[negative.loss, *negative.grad], [positive.loss, *-positive.grad]], [wanted] * 2, rtol=1e-15)


def test_and_at_every_logit_since_exp_and_log1p_are_our_own_series():
    logits = np.r_[np.linspace(-708, 708, 1501), np.linspace(-3, 3, 1501), np.log(2) * np.arange(-50, 50) / 2]
    grad = roll_with_logits(logits, 0 * logits, pos_weight=0).grad
    with mpmath.workdps(40):
        losses = [float(mpmath.log1p(mpmath.exp(logit))) for logit in logits]
        slopes = [float(1 / (1 + mpmath.exp(-logit)) / logits.size) for logit in logits]
    assert_allclose([roll_with_logits([logit], [0]).loss for logit in logits], losses, rtol=1e-15)
    assert_allclose(grad, slopes, rtol=1e-15, atol=1e-323)


def test_cross_entropys_rounding_does_not_grow_with_the_batch():
    assert roll_with_logits(np.full(10**6, 0.1), np.zeros(10**6)).loss == pytest.approx(
        np.logaddexp(0, 0.1), rel=1e-15, abs=0
    )


@st.composite
def awkward(draw, dtype):
    """Finite logits of any size, with any mix of labels, and anything at all under an ignored entry."""
    n, info = draw(st.sampled_from([0, 1, 2, 5, 60])), np.finfo(dtype)
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([0, info.smallest_subnormal, 1, 1e4, info.max]))
    shape = draw(st.sampled_from([np.ones(n), rng.choice([-1, 1], n), rng.uniform(-1, 1, n), np.eye(1, n)[0]]))
    labels = draw(st.sampled_from([np.zeros(n), np.ones(n), np.eye(1, n)[0], rng.integers(0, 2, n), shape < 0]))
    ignored = rng.random(n) < draw(st.sampled_from([0, 0, 0.3, 1]))
    scores = np.where(ignored, draw(st.sampled_from([np.nan, -np.inf, info.min])), float(size) * shape)
    terms = draw(st.sampled_from([{}, {"roll_weight": 0.1, "bandwidth": 1.01e-6}, {"bandwidth": 1e6}]))
    rates = draw(st.sampled_from([*RATES, {"fpr": 1e-12}]))
    spread = draw(st.sampled_from([None, None, 6, 300]))  # of the weights' decimal exponents
    if spread:
        terms = terms | {"sample_weight": 10 ** rng.uniform(-spread, spread, n) * (rng.random(n) < 0.9)}
    return scores.astype(dtype), np.where(ignored, -100, labels), {"ignore_index": -100} | terms | rates


def in_numpy(scores, labels, options):
    with np.errstate(all="raise"):
        result = roll_with_logits(scores, labels, **options)
    return result.loss, result.grad


def in_torch(scores, labels, options):
    torch = pytest.importorskip("torch")
    leaf = torch.tensor(scores, requires_grad=True)
    settings = {name: value for name, value in options.items() if name != "sample_weight"}
    criterion = pytest.importorskip("rollref.torch").ROLLWithLogitsLoss(**settings)
    (value := criterion(leaf, torch.tensor(labels), sample_weight=options.get("sample_weight"))).backward()
    return value.item(), leaf.grad.numpy()


def in_jax(scores, labels, options):
    function = pytest.importorskip("rollref.jax").roll_with_logits
    return pytest.importorskip("jax").value_and_grad(lambda s: function(s, labels, **options))(scores)


@pytest.mark.parametrize(
    ("way", "dtype"),
    [(in_numpy, "float64"), *((in_torch, f"float{bits}") for bits in (16, 32, 64)), (in_jax, "float16")],
)
@settings(max_examples=800)
@given(data=st.data())
def test_any_finite_logits_with_valid_labels_give_a_finite_loss_and_gradient(way, dtype, data):
    scores, labels, options = data.draw(awkward(dtype))
    value, grad = map(np.asarray, way(scores, labels, options))
    assert np.isfinite(value) and np.isfinite(grad).all() and grad.shape == scores.shape
    assert not grad[labels == -100].any()
    assert (grad[labels == 1] <= 0).all() and (grad[labels == 0] >= 0).all()
    if (labels == -100).all():
        assert value == 0


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_gets_its_cross_entropy_alone(label):
    scores = np.array([-2, 0.5, 3])
    result = roll_with_logits(scores, [label] * 3, fpr=0.1)
    assert (result.roll, result.columns) == (0, (None,))
    assert result.loss == pytest.approx(-np.log(expit(scores if label else -scores)).mean(), rel=1e-15)
    assert_allclose(result.grad, (expit(scores) - label) / 3, rtol=1e-14)


def test_logits_past_the_cores_limit_keep_their_order_and_their_neighbours_gradient():
    scores, labels = normal(30, 10)
    far, near = (np.r_[scores, -size, size / 2, size] for size in (sys.float_info.max, 1e6))
    results = [roll_with_logits(each, np.r_[labels, 1, 1, 0], fpr=0.1) for each in (far, near)]
    assert results[0].roll == pytest.approx(results[1].roll, rel=1e-14)
    assert_allclose(results[0].columns[0].thresholds, results[1].columns[0].thresholds, rtol=1e-14)
    assert_allclose(results[0].grad, results[1].grad, rtol=1e-13)


def test_a_last_layer_that_starts_at_zero_learns_under_autocast():
    torch = pytest.importorskip("torch")
    criterion, (scores, labels) = pytest.importorskip("rollref.torch").ROLLWithLogitsLoss(fpr=0.1), normal(90, 30, 4)
    model = torch.nn.Linear(1, 1, bias=False)
    optimiser = torch.optim.SGD([torch.nn.init.zeros_(model.weight)], 0.1)
    for _ in range(20):
        optimiser.zero_grad()
        with torch.autocast("cpu"):
            value = criterion(model(torch.tensor(scores[:, None] - 2).float()), labels)
        value.backward()
        optimiser.step()
    assert value.dtype == torch.float32
    assert criterion.last.roll < 0.2 and criterion.last.cross_entropy < 0.3


def test_the_callers_arrays_are_neither_changed_nor_kept():
    scores, labels = normal(20, 10)
    before = scores.copy()
    result = roll_with_logits(scores, labels)
    assert_array_equal(scores, before)
    assert not np.shares_memory(result.grad, scores)


@pytest.mark.parametrize(
    ("scores", "labels", "options", "message"),
    [
        ([0, 1.5], [0.1, 0.9], {}, "soft labels have no class"),
        ([0, 0], [0.1, 0.9], {}, "soft labels have no class"),
        ([0, 1.5], [-100, 1], {}, "ignore_index"),
        ([0, np.inf], [0, 0], {}, r"scores\[1\] is infinite"),
        ([np.nan, np.nan], [-100, 0], {"ignore_index": -100}, r"scores\[1\] is NaN"),
        ([[0, 1.5]], [[0, 1]], {}, "num_labels=k"),
        ([0, 1], [0, 1], {"fpr": 0.1, "tpr": 0.9}, "not both"),
        ([0, 1], [0, 0], {"fpr": 2}, "fpr must lie"),
        ([0, 1], [0, 1], {"roll_weight": -1}, "roll_weight must be a finite number, 0 or more"),
        ([0, 1], [0, 1], {"roll_weight": np.nan}, "roll_weight must be"),
        ([0, 1], [0, 1], {"roll_weight": 1e6}, "roll_weight / bandwidth must be at most"),
        ([0, 1], [0, 1], {"bandwidth": "isj"}, "bandwidth must be a positive"),
        ([0, 1], [0, 1], {"bandwidth": 1e-9}, "between 1e-6 and 1e6"),
    ],
)
def test_bad_input_is_named(scores, labels, options, message):
    with pytest.raises(ValueError, match=message):
        roll_with_logits(scores, labels, **options)
