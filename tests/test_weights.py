"""Sample weights and `pos_weight` in `roll_with_logits`: a sample of weight k counts as k copies of it."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import SHAPES, assert_near, normal

from rollref import roll_with_logits

RATES = [{}, {"fpr": 0.1}, {"fpr": 1 - 0.95}, {"fpr": 0.013}, {"tpr": [0.75, 0.9]}, {"tpr": 0.999}]
GAPS = SHAPES | {"far apart": lambda x: 60 * x, "far ties": lambda x: 100 * x.round()}


@st.composite
def counted_tables(draw):
    """With whole weights for each row. Half of the time, they make the first column's rates whole counts."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, columns = draw(st.sampled_from([2, 5, 20, 150, 2500])), draw(st.sampled_from([1, 1, 3]))
    labels = (rng.random((rows, columns)) < 0.4).astype(float)
    scores = GAPS[draw(st.sampled_from(list(GAPS)))](rng.normal(size=labels.shape) + labels)
    labels[rng.random(labels.shape) < draw(st.sampled_from([0, 0.2]))] = -100
    weights = rng.integers(draw(st.integers(0, 1)), draw(st.sampled_from([2, 4, 30])), rows)
    if draw(st.booleans()):
        for members in (labels[:, 0] == 0), (labels[:, 0] == 1):
            weights[members.argmax()] += -weights[members].sum() % 100
    return scores, labels, weights


@settings(max_examples=500)
@given(counted_tables(), st.sampled_from(RATES), st.sampled_from([1, 1, 2.0**-1060, 2.0**1000]))
def test_whole_weights_give_the_repeated_batch_in_any_unit(table, rates, unit):
    scores, labels, weights = table
    options = {"ignore_index": -100, "num_labels": scores.shape[1], "pos_weight": 1.5, "roll_weight": 1000, **rates}
    copies = np.repeat(np.arange(weights.size), weights)
    repeated, wanted = roll_with_logits(scores[copies], labels[copies], **options), np.zeros(scores.shape)
    wanted[copies] = repeated.grad * weights[copies, None]  # since all of a sample's copies have one gradient
    found = roll_with_logits(scores, labels, sample_weight=unit * weights, **options)
    assert_allclose([found.cross_entropy, found.roll], [repeated.cross_entropy, repeated.roll], rtol=1e-12, atol=1e-250)
    assert_allclose(found.grad, wanted, rtol=1e-12, atol=1e-250, equal_nan=False)


@pytest.mark.parametrize("unit", [0.1, 1 / 3, 7e-200, 3e200])
def test_a_unit_that_rounds_the_weights_leaves_a_threshold_in_the_middle_of_its_gap(unit):
    scores, labels, weights = [-100, -99, 100, 1], [0, 0, 0, 1], np.array([6, 3, 1, 2])
    scaled, whole = (
        roll_with_logits(scores, labels, fpr=0.1, sample_weight=each) for each in (unit * weights, weights)
    )
    assert abs(whole.columns[0].thresholds[0]) < 1
    assert_allclose([scaled.loss, *scaled.grad], [whole.loss, *whole.grad], rtol=1e-12)


def at_high_precision(scores, labels, weights, name, rate, h=0.5):
    """The ROLL term by bisection, and its gradient by the implicit function theorem."""
    fixed, sign = (labels == 1, -1) if name == "tpr" else (labels == 0, 1)
    s, w = (np.array([mpmath.mpf(value) for value in each]) for each in (scores, weights))
    above = np.frompyfunc(lambda score, t: 1 / (1 + mpmath.exp((t - score) / h)), 2, 1)
    share = np.where(fixed, w / w[fixed].sum(), w / w[~fixed].sum())
    low, high = s.min() - 100, s.max() + 100
    for _ in range(75):
        t = (low + high) / 2
        low, high = (t, high) if (share[fixed] * above(s[fixed], t)).sum() > rate else (low, t)
    peaks = share * above(s, t) * above(-s, -t) / h
    grad = sign * np.where(fixed, peaks / peaks[fixed].sum() * peaks[~fixed].sum(), -peaks)
    return float((share * above(-sign * s, -sign * t))[~fixed].sum()), grad.astype(float)


@pytest.mark.parametrize("question", [("fpr", 0.05), ("fpr", 1e-9), ("tpr", 0.9), ("tpr", 1 - 1e-7)])
@pytest.mark.parametrize(("spread", "size"), [(0.3, 70), (3, 25), (30, 12)])
@pytest.mark.parametrize("seed", range(3))
def test_weights_that_span_twelve_orders_agree_with_high_precision(question, spread, size, seed):
    (scores, labels), (name, rate) = normal(size, size, seed=seed), question
    scores, weights = spread * scores, 10 ** np.random.default_rng(seed).permutation(np.linspace(-6, 6, 2 * size))
    found = roll_with_logits(scores, labels, sample_weight=weights, **{name: rate})
    with mpmath.workdps(50):
        roll, grad = at_high_precision(scores, labels, weights, name, rate)
        wrong_by = [mpmath.exp(score) for score in scores * (1 - 2 * labels)]
        entropy = float(np.dot(weights / weights.sum(), [mpmath.log1p(each) for each in wrong_by]))
        grad += (1 - 2 * labels) * weights / weights.sum() * [float(each / (1 + each)) for each in wrong_by]
    assert_allclose([found.cross_entropy, found.roll], [entropy, roll], rtol=1e-12)
    assert_allclose(found.grad, grad, rtol=1e-12, atol=1e-250)


def test_light_scores_beside_heavy_ones_can_decide_a_threshold():
    """The heavy ones leave a gap at the rate, so that only sums with their rounding errors see the light ones."""
    scores, labels = np.array([-80, -3, -1, 0.5, 2, 80, 0, 1]), np.array([0, 0, 0, 0, 0, 0, 1, 1])
    weights = np.array([0.9e12, 23.1, 37.7, 11.3, 20.9, 0.1e12 - 11.7, 1, 2])
    with mpmath.workdps(50):
        wanted = at_high_precision(scores, labels, weights, "fpr", 0.1)[0]
    assert roll_with_logits(scores, labels, fpr=0.1, sample_weight=weights).roll == pytest.approx(wanted, rel=1e-12)


def test_an_entry_of_weight_zero_is_not_read_and_each_entry_may_have_its_own():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(0, 2, (30, 2)), rng.random((30, 2)) * (rng.random((30, 2)) < 0.7)
    scores, kept = rng.normal(size=labels.shape), weights > 0
    found = roll_with_logits(
        np.where(kept, scores, np.nan), np.where(kept, labels, 7), num_labels=2, sample_weight=weights
    )
    flat = roll_with_logits(scores[kept], labels[kept], sample_weight=weights[kept])
    assert found.cross_entropy == pytest.approx(flat.cross_entropy, rel=1e-14)
    for k, rows in enumerate(kept.T):
        assert (
            found.columns[k].loss
            == roll_with_logits(scores[rows, k], labels[rows, k], sample_weight=weights[rows, k]).roll
        )
    assert not found.grad[~kept].any()


def test_an_ignored_entrys_weight_does_not_set_the_unit():
    found = roll_with_logits([0, 1, 2], [0, 1, -100], ignore_index=-100, sample_weight=[1e-300, 1e-300, 1e300])
    assert found.loss == pytest.approx(roll_with_logits([0, 1], [0, 1]).loss, rel=1e-14)


def test_pos_weight_leaves_the_roll_term_alone_and_the_gradient_within_its_bound():
    plain, weighted = (roll_with_logits([-30, -30], [0, 1], fpr=0.5, pos_weight=weight) for weight in (None, 50))
    assert (weighted.roll, weighted.cross_entropy) == (plain.roll, pytest.approx(50 * 30 / 2))
    assert weighted.grad[1] == pytest.approx(-50 / 2 - 1 / (4 * 0.5))
    assert roll_with_logits([-1e308], [1], pos_weight=1e12).loss == np.inf


SCORES, LABELS = (each.reshape(-1, 2) for each in normal(30, 18))
SCORES, WEIGHTS = np.float32(SCORES).astype(float), np.arange(24) % 5 / 4
WANTED = roll_with_logits(SCORES, LABELS, fpr=0.1, num_labels=2, sample_weight=WEIGHTS, pos_weight=[2.3, 0.5])


@pytest.mark.filterwarnings("ignore")  # the tracers' own
@pytest.mark.parametrize("how", ["eager", "compile", "export", "make_fx", "func.grad", "vmap"])
@pytest.mark.parametrize("as_tensor", [False, True])
def test_pytorch_has_them_also_when_compiled_and_gives_them_no_gradient(how, as_tensor):
    torch = pytest.importorskip("torch")
    from torch.fx.experimental.proxy_tensor import make_fx

    from rollref.torch import ROLLWithLogitsLoss

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            pos_weight = torch.tensor([2.3, 0.5], dtype=torch.float64) if as_tensor else [2.3, 0.5]
            self.criterion = ROLLWithLogitsLoss(fpr=0.1, num_labels=2, pos_weight=pos_weight)

        def forward(self, scores, labels, weights):
            return self.criterion(scores, labels, sample_weight=weights)

    torch.compiler.reset()
    scores, labels, weights = map(torch.tensor, (SCORES, LABELS, WEIGHTS))
    step, example = Step(), (scores.flip(0), labels, weights.flip(0))
    run = {
        "compile": lambda: torch.compile(step, fullgraph=True, backend="aot_eager"),
        "export": lambda: torch.export.export(step, example).module(),
        "make_fx": lambda: make_fx(step)(*example),
        "vmap": lambda: lambda s, y, w: torch.func.vmap(step, (None, None, 0))(s, y, torch.stack([w + 1, w]))[1],
    }.get(how, lambda: step)()
    (value := run(scores.requires_grad_(), labels, weights.requires_grad_())).backward()
    assert value.item() == WANTED.loss
    assert_array_equal(
        torch.func.grad(run)(scores, labels, weights).detach() if how == "func.grad" else scores.grad, WANTED.grad
    )
    assert weights.grad is None or not weights.grad.any()


@pytest.mark.parametrize(
    "traced", [None, (), ("labels",), ("sample_weight",), ("labels", "sample_weight", "pos_weight")]
)
def test_jax_has_them_known_or_traced_and_gives_them_no_gradient(traced):
    jax = pytest.importorskip("jax")
    from rollref.jax import roll_with_logits as in_jax

    labels = np.where(WEIGHTS[:, None] > 0, LABELS, 7.0)
    known = {"labels": labels, "sample_weight": WEIGHTS, "pos_weight": np.array([2.3, 0.5])}
    if "sample_weight" not in (traced or ()):
        known["sample_weight"] = 1e300 * WEIGHTS  # which float32 cannot hold
    both = jax.value_and_grad(lambda s, given: in_jax(s, fpr=0.1, num_labels=2, **known | given), argnums=(0, 1))
    given = {name: known[name] for name in traced or ()}
    value, (grad, others) = (both if traced is None else jax.jit(both))(np.float32(SCORES), given)
    assert value == pytest.approx(WANTED.loss, rel=1e-6)
    assert_near(grad, WANTED.grad, rel=1e-6)
    assert not any(each.any() for each in others.values())


BEYOND_32_BITS = {
    "a heavy ignored entry": ([0, 0, 0, 1, -100], [6, 3, 1, 2, 1e300], -100),
    "a light class": ([0, 0, 0, 1, 1], [6, 3, 1, 2e-60, 1e-60], None),
    "tiny weights": ([0, 0, 0, 1, 1], [6e-60, 3e-60, 1e-60, 2e-60, 1e-60], None),
    "a rate at a gap": ([0, 0, 0, 1, 1], [0.6, 0.3, 0.1, 0.2, 0.1], None),
    "an index that wraps to 0": ([0, 0, 0, 1, 2**40], [6, 3, 1, 2, 1], 2**40),
}


@pytest.mark.parametrize("name", BEYOND_32_BITS)
@pytest.mark.parametrize("how", ["grad", "jit", "axis_name"])
def test_jax_does_not_round_known_weights_or_labels(name, how):
    jax = pytest.importorskip("jax")
    from rollref.jax import roll_with_logits as in_jax

    scores, (labels, weights, ignore_index) = np.float32([-100, -99, 100, 1, 2]), BEYOND_32_BITS[name]
    options = {"fpr": 0.1, "sample_weight": weights, "ignore_index": ignore_index}
    both = jax.value_and_grad(lambda s: in_jax(s, labels, axis_name="d" if how == "axis_name" else None, **options))
    if how == "axis_name":
        (value,), (grad,) = jax.pmap(both, "d")(scores[None])
    else:
        value, grad = (jax.jit(both) if how == "jit" else both)(scores)
    wanted = roll_with_logits(scores, labels, **options)
    assert_allclose([value, *grad], [wanted.loss, *wanted.grad], rtol=1e-6, atol=1e-37, equal_nan=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, r"not negative, but sample_weight\[1\] is -1"),
        ({"sample_weight": [1, 1, np.nan]}, r"sample_weight\[2\] is nan"),
        ({"sample_weight": [np.inf, 1, 1]}, r"sample_weight\[0\] is inf"),
        ({"sample_weight": [1, 1]}, r"must have shape \(3,\)"),
        ({"sample_weight": 2}, r"must have shape \(3,\)"),
        ({"sample_weight": ["a", "b", "c"]}, "sample_weight must be real numbers"),
        ({"pos_weight": -1}, "pos_weight must lie between"),
        ({"pos_weight": np.nan}, "pos_weight must lie between"),
        ({"pos_weight": [1, 2, 3]}, "pos_weight must be one number.*sample_weight"),
    ],
)
@pytest.mark.parametrize("front_end", ["numpy", "jit"])
def test_bad_weights_are_named(options, message, front_end):
    with pytest.raises(ValueError, match=message):
        if front_end == "numpy":
            roll_with_logits([0, 1, 2], [0, 1, 1], **options)
        in_jax = pytest.importorskip("jax").jit
        in_jax(lambda s: pytest.importorskip("rollref.jax").roll_with_logits(s, [0, 1, 1], **options))(np.zeros(3))
