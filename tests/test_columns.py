"""Several labels, some of them missing, in NumPy, PyTorch and JAX."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import assert_near

import rollref
from rollref import roll_loss

RATES = [{}, {"fpr": 0.1}, {"tpr": [0.8, 0.9]}]
IGNORED = [None, -100, -1, np.nan]


def table(ignore_index, columns=5):
    """Column 1 ranks backwards, column 2 has no positive, and column 3's positives are all ignored, if any are."""
    rng = np.random.default_rng(0)
    labels = (rng.random((120, 5)) < 0.3) * np.array([1.0, 1, 0, 1, 1])
    scores = rng.normal(size=labels.shape) + labels * [2, -3, 1, 1, 1]
    if ignore_index is not None:
        labels[(rng.random(labels.shape) < 0.2) | ((labels == 1) & (np.arange(5) == 3))] = ignore_index
    return scores[:, :columns], labels[:, :columns]


def by_a_loop(scores, labels, **rates):
    losses, grad = [], np.zeros(scores.shape)
    for k in range(scores.shape[1]):
        rows = np.isin(labels[:, k], (0, 1))
        if len(set(labels[rows, k])) == 2:
            own = roll_loss(scores[rows, k], labels[rows, k], **rates)
            losses.append(own.loss)
            grad[rows, k] = own.grad
    return np.mean(losses), grad / len(losses)


def in_numpy(scores, labels, **options):
    result = roll_loss(scores, labels, **options)
    return result.loss, result.grad


def in_torch(wrap):
    def run(scores, labels, **options):
        torch = pytest.importorskip("torch")
        from rollref.torch import ROLLLoss

        criterion, leaf, marks = ROLLLoss(**options), torch.tensor(scores, requires_grad=True), torch.tensor(labels)
        (loss := wrap(torch, criterion, (leaf.flip(0).detach().requires_grad_(), marks))(leaf, marks)).backward()
        return loss.item(), leaf.grad.numpy()

    return run


def compiled(torch, criterion, example):
    torch.compiler.reset()
    return torch.compile(criterion, fullgraph=True, backend="aot_eager")


def made_by_fx(torch, criterion, example):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(criterion)(*example)


def in_jax(how):
    def run(scores, labels, **options):
        jax = pytest.importorskip("jax")
        both = jax.value_and_grad(lambda s, y: pytest.importorskip("rollref.jax").roll_loss(s, y, **options))
        steps = {"eager": both, "traced": jax.jit(both), "known": lambda s, y: jax.jit(lambda s: both(s, y))(s)}
        return steps[how](scores.astype(np.float32), labels)

    return run


WAYS = {
    "numpy": in_numpy,
    "torch": in_torch(lambda torch, criterion, example: criterion),
    "compile": in_torch(compiled),
    "make_fx": in_torch(made_by_fx),
    "export": in_torch(lambda torch, criterion, example: torch.export.export(criterion, example).module()),
    **{f"jax, {how}": in_jax(how) for how in ("eager", "traced", "known")},
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # the frameworks' own
@pytest.mark.filterwarnings(  # PyTorch 2.4 exports with these remarks on any custom operator and any constant tensor
    "ignore:At pre-dispatch tracing",
    "ignore:Attempted to insert a get_attr Node",
    "ignore:Node .* does not reference an nn.Module",
)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("columns", [1, 5])
@pytest.mark.parametrize(("ignore_index", "rates"), list(zip(IGNORED, [*RATES, {}], strict=True)))
def test_it_equals_a_loop_over_the_columns(way, columns, ignore_index, rates):
    scores, labels = table(ignore_index, columns)
    scores = scores.astype(np.float32).astype(float)
    loss, grad = WAYS[way](scores, labels, ignore_index=ignore_index, num_labels=columns, **rates)
    wanted, slopes = by_a_loop(scores, labels, **rates)
    precision = 2e-7 if way.startswith("jax") else 1e-14
    assert float(loss) == pytest.approx(wanted, rel=precision)
    assert_near(grad, slopes, rel=precision)
    assert not np.asarray(grad)[~np.isin(labels, (0, 1))].any()


def test_each_column_has_its_own_result():
    scores, labels = table(np.nan)
    result = roll_loss(scores, labels, fpr=0.1, ignore_index=np.nan, num_labels=5)
    assert [column and column.rescued for column in result.columns] == [False, True, None, None, False]
    assert result.rescued
    assert_array_equal(result.columns[4].grad / 3, result.grad[:, 4])
    for shape in (120,), (120, 1):
        one = roll_loss(scores[:, 4].reshape(shape), labels[:, 4], fpr=0.1, ignore_index=np.nan)
        assert one.bandwidths == result.columns[4].bandwidths
        assert one.grad.shape == shape


def test_an_ignored_entrys_score_is_not_read():
    scores, labels = table(-100)
    padded = np.where(labels == -100, np.nan, scores)
    assert_array_equal(*(roll_loss(each, labels, ignore_index=-100, num_labels=5).grad for each in (padded, scores)))


def changed(array, at, value):
    array = array.copy()
    array[at] = value
    return array


SCORES, LABELS = table(None)


@pytest.mark.parametrize(
    ("scores", "labels", "options", "message"),
    [
        (SCORES, 0 * LABELS, {}, "no positive sample, and ROLL needs both classes"),
        (SCORES[:, :2], np.tile([0, 1], (120, 1)), {"num_labels": 2}, "no column with a positive and a negative"),
        (SCORES, 0 * LABELS, {"ignore_index": 0}, "no sample that is not ignored"),
        (SCORES[:, :2], LABELS[:, 0], {"num_labels": None}, "their difference"),
        (SCORES[:, :2], LABELS[:, :1], {"num_labels": None}, "their difference"),
        (SCORES, LABELS[:, :4], {}, r"shape \(120, 5\) but labels has \(120, 4\)"),
        (SCORES.T, LABELS.T, {}, r"with num_labels=5, scores must have shape \(n, 5\); got \(5, 120\)"),
        (SCORES[:, 0], LABELS[:, 0], {"num_labels": 1}, r"must have shape \(n, 1\); got \(120,\)"),
        (SCORES, LABELS, {"num_labels": 0}, "num_labels must be a whole number"),
        (SCORES[:0], LABELS[:0], {}, "labels is empty"),
        (changed(SCORES, (7, 2), np.nan), LABELS, {}, r"scores\[7, 2\] is NaN"),  # in a column that is skipped
        (SCORES, changed(LABELS, (7, 2), np.nan), {}, "labels must be 0/1.*nan.*ignore_index"),
        (0 * SCORES, changed(LABELS, (7, 2), -100), {}, "labels must be 0/1.*-100.*ignore_index"),
        (SCORES, changed(LABELS, (7, 2), -1), {"ignore_index": -100}, "labels must be 0/1"),
        (changed(SCORES, np.s_[:, 3], 0), LABELS, {"family": rollref.Gaussian()}, "in column 3, scores is constant"),
        (SCORES, LABELS, {"ignore_index": "nan"}, "ignore_index must be a number"),
    ],
)
def test_bad_input_is_named(scores, labels, options, message):
    with pytest.raises(ValueError, match=message):
        roll_loss(scores, labels, **{"num_labels": 5} | options)


def padded_tokens():
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(512) < rng.integers(100, 512, (8, 1)), rng.random((8, 512)) < 0.03, -100)
    return rng.normal(size=labels.shape) + (labels == 1), labels


@pytest.mark.parametrize("way", ["numpy", "torch", "jax, eager", "jax, traced"])
@pytest.mark.parametrize(
    "batch",
    [padded_tokens(), (SCORES[:, :2], np.eye(2)[LABELS[:, 0].astype(int)]), (SCORES.T, LABELS.T), 2 * [LABELS[None]]],
    ids=["tokens", "two logits", "transposed", "three axes"],
)
def test_a_table_is_not_guessed_at(way, batch):
    with pytest.raises(ValueError, match=r"num_labels=k.*flatten both.*scores\[:, 1\] - scores\[:, 0\]"):
        WAYS[way](*batch, ignore_index=-100)


def test_flattened_tokens_are_pooled():
    scores, labels = (each.reshape(-1) for each in padded_tokens())
    result, known = roll_loss(scores, labels, fpr=0.05, ignore_index=-100), labels != -100
    pooled = rollref.tpr_at_fpr_loss(scores[known], labels[known], 0.05)
    assert result.loss == pooled.loss
    assert_array_equal(result.grad[known], pooled.grad)


@pytest.mark.parametrize("ignore_index", [-100, np.nan])
def test_the_thresholds_leave_out_what_is_ignored(ignore_index):
    scores, labels = np.r_[np.arange(1000), np.nan, 1e9], np.r_[np.zeros(1000), ignore_index, ignore_index]
    assert rollref.threshold_for_fpr(scores, labels, 0.05, ignore_index=ignore_index) == 961
    labels[:1000] = 1
    assert rollref.threshold_for_tpr(scores, labels, 0.95, ignore_index=ignore_index) == 38
    with pytest.raises(ValueError, match="ignore_index"):
        rollref.threshold_for_tpr(scores, labels, 0.95)


def test_the_thesiss_functions_take_one_column():
    with pytest.raises(ValueError, match=r"shape \(n,\) or \(n, 1\)"):
        rollref.aoc_loss(SCORES, LABELS)


def test_float16_labels_do_not_round_the_index():
    scores, labels = SCORES[:, 0], LABELS[:, 0].astype(np.float16)
    assert roll_loss(scores, labels, ignore_index=1.0001).loss == roll_loss(scores, labels).loss
    with pytest.raises(ValueError, match=r"labels must be 0/1.*2048"):
        roll_loss(scores, changed(labels, 0, 2048), ignore_index=2049)
