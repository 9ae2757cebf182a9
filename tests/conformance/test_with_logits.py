"""`check_with_logits`: right ports pass, and wrong ones fail."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from samples import assert_near, normal, thinned
from scipy.special import expit

from rollref import conformance, roll_with_logits
from rollref.conformance import check_with_logits
from rollref.conformance._cases.logit_calls import KINDS, SETTINGS, SIZES, calls


def in_numpy(scores, labels, **settings):
    result = roll_with_logits(scores, labels, **settings)
    return scores.dtype.type(result.loss), result.grad.astype(scores.dtype)


def in_torch(scores, labels, sample_weight=None, **settings):
    torch = pytest.importorskip("torch")
    criterion = pytest.importorskip("rollref.torch").ROLLWithLogitsLoss(**settings)
    leaf, weights = (
        torch.tensor(scores, requires_grad=True),
        None if sample_weight is None else torch.tensor(sample_weight),
    )
    (loss := criterion(leaf, torch.tensor(labels), sample_weight=weights)).backward()
    return loss, leaf.grad


def in_jax(scores, labels, **settings):
    jax = pytest.importorskip("jax")
    enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else pytest.importorskip("jax.experimental").enable_x64
    with enable_x64(scores.dtype == np.float64):
        return jax.value_and_grad(partial(pytest.importorskip("rollref.jax").roll_with_logits, **settings))(
            scores, labels
        )


def the_example(*batch, **settings):
    pytest.importorskip("torch")
    return pytest.importorskip("examples.torch_with_logits").backend(*batch, **settings)


@pytest.mark.parametrize("backend", [in_numpy, in_torch, in_jax, the_example])
@pytest.mark.parametrize(("seed", "dtype"), thinned(list(product(range(4), ["float32", "float64"])), 8))
def test_a_right_port_passes(backend, seed, dtype):
    report = check_with_logits(backend, dtype, seed=seed)
    assert report.ok, report
    declined = ["no rate", "num_labels", "sample_weight", "pos_weight", "several rates"]
    assert report.untested[:-1] == (declined if backend is the_example else [])


@pytest.mark.filterwarnings("ignore")  # the compiler's own
@pytest.mark.parametrize("rate", [{"fpr": 0.1}, {"tpr": 0.8}])
def test_the_example_needs_no_value_on_the_host_and_compiles_whole(rate):
    torch = pytest.importorskip("torch")
    from examples.torch_with_logits import roll_with_logits as port

    meta = torch.empty(50, 1, device="meta", requires_grad=True)
    port(meta, torch.empty(50, device="meta"), ignore_index=-100, **rate).backward()
    assert meta.grad.shape == (50, 1)

    torch.compiler.reset()
    (scores, labels), compiled = normal(40, 10), torch.compile(port, fullgraph=True, backend="aot_eager")
    compiled(leaf := torch.tensor(scores, requires_grad=True), torch.tensor(labels), **rate).backward()
    assert_near(leaf.grad, roll_with_logits(scores, labels, **rate).grad, rel=1e-12)
    assert port(leaf, torch.tensor(labels) - 100, **rate).isnan()


class Port:
    """The two terms apart, from which each mistake below builds its answer."""

    def __init__(self, scores, labels, **settings):
        self.scores, self.labels, self.settings = scores, labels, settings
        self.weight, self.right = settings.get("roll_weight", 1.0), roll_with_logits(scores, labels, **settings)
        self.entropy, self.roll = self.entropy_with(), self.roll_with()

    def entropy_with(self, scores=None, **changes):
        result = roll_with_logits(
            self.scores if scores is None else scores, self.labels, **self.settings | changes | {"roll_weight": 0}
        )
        return result.loss, result.grad

    def roll_with(self, **changes):
        both, none = (
            roll_with_logits(self.scores, self.labels, **self.settings | changes | {"roll_weight": w})
            for w in (1024, 0)
        )
        return both.roll, (both.grad - none.grad) / 1024

    def answer(self, entropy=None, roll=None):
        entropy, roll = entropy or self.entropy, roll or self.roll
        return tuple(first + self.weight * second for first, second in zip(entropy, roll, strict=True))


def times(factor, term):
    return factor * term[0], factor * term[1]


def nan_on_one_class(port):
    return port.answer(roll=None if any(port.right.columns) else times(np.nan, port.roll))


def ignored_as_negatives(port):
    return in_numpy(np.nan_to_num(port.scores), port.labels == 1, **port.settings)


def no_roll_weight_in_the_backward_pass(port):
    return port.right.loss, port.entropy[1] + port.roll[1]


def divided_by_the_ignored_too(port):
    return port.answer(times(np.isin(port.labels, (0, 1)).mean(), port.entropy))


def pos_weight_in_the_divisor(port):
    return port.answer(
        times(1 / np.where(port.labels == 1, port.settings.get("pos_weight", 1), 1).mean(), port.entropy)
    )


def weights_in_cross_entropy_alone(port):
    return port.answer(
        roll=port.roll_with(sample_weight=port.settings.get("sample_weight", np.ones(len(port.scores))) > 0)
    )


def pos_weight_in_the_roll_term(port):
    return port.answer(
        roll=(port.roll[0], port.roll[1] * np.where(port.labels == 1, port.settings.get("pos_weight", 1), 1))
    )


def mean_over_all_columns(port):
    return port.answer(roll=times(np.mean([term is not None for term in port.right.columns]), port.roll))


def detached_threshold(port):
    return port.answer(roll=(port.roll[0], port.roll[1] * (port.labels != ("tpr" in port.settings))))


def clipped_logits(port):
    return port.answer(port.entropy_with(port.scores.clip(-100, 100)))


def unsmoothed_threshold(port):
    if port.settings.keys() != {"fpr"} or not port.right.columns[0]:
        raise NotImplementedError
    thresholds = np.quantile(port.scores[port.labels == 0], 1 - np.ravel(port.settings["fpr"]))
    return port.answer(roll=(expit(2 * (thresholds[:, None] - port.scores[port.labels == 1])).mean(), port.roll[1]))


def divisor_99(port):
    return port.answer(roll=times(1 if port.settings.keys() & {"fpr", "tpr"} else 100 / 99, port.roll))


def loss_at_the_mean_rate(port):
    return port.answer(roll=port.roll_with(**{k: np.mean(v) for k, v in port.settings.items() if k in ("fpr", "tpr")}))


def masked_by_multiplying(port):
    return port.right.loss + 0 * port.scores.sum(), port.right.grad


def roll_gradient_a_thousandth_off(port):
    return port.answer(roll=(port.roll[0], 1.001 * port.roll[1]))


def a_16_bit_count(port):
    return port.answer(times(np.inf if len(port.scores) > 65504 else 1, port.entropy))


MISTAKES = {
    nan_on_one_class: "",
    ignored_as_negatives: "ignore_index",
    no_roll_weight_in_the_backward_pass: "roll_weight",
    divided_by_the_ignored_too: "ignore_index",
    pos_weight_in_the_divisor: "pos_weight",
    weights_in_cross_entropy_alone: "sample_weight",
    pos_weight_in_the_roll_term: "pos_weight",
    mean_over_all_columns: "num_labels=3",
    detached_threshold: "",
    clipped_logits: "logits of 1e4",
    unsmoothed_threshold: "fpr",
    divisor_99: "no rate",
    loss_at_the_mean_rate: "several rates",
    masked_by_multiplying: "",
    roll_gradient_a_thousandth_off: "",
    a_16_bit_count: "at least 65,536 samples",
}


def port_with(mistake):
    def backend(*batch, **settings):
        with np.errstate(invalid="ignore"):
            return mistake(Port(*batch, **settings))

    return backend


@pytest.mark.exhaustive
def test_the_port_that_the_mistakes_are_made_in_passes_without_them():
    assert check_with_logits(port_with(Port.answer)).ok


@pytest.mark.parametrize("mistake", [*[*MISTAKES][:3], *thinned([*MISTAKES][2:], 99)[1:]])
def test_a_mistake_fails_and_the_report_has_its_cause_and_a_call_to_paste(mistake):
    report = check_with_logits(backend := port_with(mistake))
    assert report.failed and not report.ok
    verdict, shared, _, code, _ = str(report).splitlines()
    assert verdict.startswith("FAILED") and MISTAKES[mistake] in shared

    seen, smallest = [], report.failed[0].call
    exec(
        code.strip(),
        {"np": np, "report": report, "backend": lambda *batch, **given: seen.append(backend(*batch, **given))},
    )
    np.testing.assert_equal(seen, [backend(smallest.scores, smallest.labels, **smallest.settings)])
    assert smallest.scores.size == min(failure.call.scores.size for failure in report.failed)


def declining(*_, **__):
    raise NotImplementedError


def test_a_backend_that_declines_everything_is_not_ok():
    report = check_with_logits(declining)
    assert not report.ok and not report.failed and {"fpr", "batches of 1"} < set(report.untested)


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        (lambda scores, labels: (0.0, scores[:, None]), "have the shapes"),
        (lambda *_, **__: None, "TypeError"),
        (lambda *_, **__: getattr(int, "\x1b[2J"), r"'\x1b[2J'"),
    ],
)
def test_a_backend_that_breaks_fails_with_the_cause(backend, message):
    assert message in str(check_with_logits(backend))


def test_each_setting_alone_meets_each_rate_every_size_and_every_kind_of_batch():
    met = [call.traits for call in calls("float32", 0)]
    for setting, rate in product(SETTINGS, ("fpr", "tpr")):
        alone = set().union(*(traits for traits in met if traits & {*SETTINGS, rate} == {setting, rate}))
        assert len(alone - {setting, rate}) == len(SIZES) + len(KINDS)


def test_the_other_check_points_here_if_nothing_passes():
    def backend(case):
        return in_numpy(case.scores, case.labels)

    assert "check_with_logits" in str(conformance.check(backend, only="^kde/overlap/"))
