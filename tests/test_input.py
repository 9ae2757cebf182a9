from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import FAMILIES, loss

import rollref
from rollref import KDE, Beta, Gaussian

S, Y = np.array([0.0, 3, 1, 2, 7, 5]), np.array([0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize("family", [KDE(), Gaussian(), Beta(logits=True)])
@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        (S.tolist(), Y.tolist()),
        (S.astype(np.uint8), Y.astype(bool)),
        (S.astype(np.float16), 2.0 * Y - 1),
        (S.astype(">f8"), Y.astype(np.int8)),
        (S[:, None].astype(np.float32), Y[:, None]),
        (np.repeat(S, 2)[::2], Y),
        (np.frombuffer(S.tobytes()), np.frombuffer(Y.astype(bool).tobytes(), bool)),
        (np.ma.array(S), Y.astype(object)),
        ([Decimal(s) for s in S], tuple(Y)),
    ],
)
def test_ordinary_forms_give_the_same_result(scores, labels, family):
    before = np.array(scores)
    grad = loss(scores, labels, family=family).grad
    assert (grad.dtype, grad.shape) == (np.float64, before.shape)
    assert_array_equal(grad.ravel(), loss(S, Y, family=family).grad)
    assert_array_equal(scores, before)


@pytest.mark.parametrize("family", FAMILIES.values())
def test_input_is_never_modified(family):
    scores = S.copy()
    loss(scores, Y, family=family)
    assert_array_equal(scores, S)


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        (S, np.zeros(6), "no positive"),
        (S, np.ones(6), "no negative"),
        ([], [], "empty"),
        ([0, np.nan], [0, 1], r"scores\[1\] is NaN"),
        ([-np.inf, 0], [0, 1], r"scores\[0\] is infinite"),
        ([0, None], [0, 1], "NaN"),
        ([0, 1e308], [0, 1], "beyond the limit"),
        ([0, 1e-310], [0, 1], "below the limit"),
        (np.ma.masked_equal(S, 3), Y, "scores has masked"),
        (S, np.ma.masked_equal(Y, 1), "labels has masked"),
        (S, Y[:5], "6 entries but labels has 5"),
        (S, Y + 1, "hold 1, 2; recode"),
        (S, [-1, 0, 1, 1, 1, 1], "hold -1, 0, 1"),
        (S, [0, np.nan, 0, 1, 1, 1], "nan"),
        (Y, S, "swapped"),
        (np.c_[S, S], Y, r"shape \(n,\) or \(n, 1\).*their difference"),
        (1.0, 1, "shape"),
        (S + 1j, Y, "real numbers"),
        (S.astype(str), Y, "real numbers"),
        (S, np.array(list("000111"), dtype=object), "labels must be real"),
        ([[1, 2], [3]], [0, 1], "real numbers"),
    ],
)
def test_bad_batches_name_the_cause(scores, labels, message):
    for function in rollref.aoc_loss, rollref.exact_aoc:
        with pytest.raises(ValueError, match=message):
            function(scores, labels)


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, np.nan, [], [0.1, 1], [[0.1]], "0.1", None, True])
def test_bad_rates_name_the_argument(rate):
    for function, name in (rollref.tpr_at_fpr_loss, "fpr"), (rollref.fpr_at_tpr_loss, "tpr"):
        with pytest.raises(ValueError, match=f"^{name} must"):
            function(S, Y, rate)


@pytest.mark.parametrize(
    ("family", "name", "values"),
    [
        (KDE, "bandwidth", [0, -1, np.inf, np.nan, "scott", (1, 2, 3), (1, 0), None, True, ("isj", "isj")]),
        (KDE, "widen", [0, np.nan, "2"]),
        (KDE, "normalize", ["no", None]),
        (KDE, "ddof", [2, -1, [0]]),
        (KDE, "gradient", ["full"]),
        (KDE, "solver", ["newton"]),
        (Gaussian, "ddof", [2]),
        (Beta, "logits", ["yes"]),
    ],
)
def test_families_check_their_arguments(family, name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"^{name} must"):
            family(**{name: value})


@pytest.mark.parametrize("rule", ["kdepy", np.std])
def test_opaque_rules_refuse_the_adaptive_gradient(rule):
    with pytest.raises(ValueError, match="derivative"):
        KDE(rule, gradient="adaptive")


@pytest.mark.parametrize(
    ("scores", "family", "message"),
    [
        (S, KDE, "must be an instance"),
        (S, KDE(lambda scores: 0.0), "bandwidth rule must be a positive"),
        (S, KDE(1e200, widen=1e200), "bandwidth inf is outside"),
        ([0.1, 0.1, 0.1, 0.2, 0.3, 0.4], Gaussian(), "constant in the negative class.*KDE"),
        ([0.1, 0.2, 0.3, 0.4, 0.4, 0.4], Beta(), "constant in the positive class.*KDE"),
        (S / 10, Beta(), "hold 0;.*logits=True"),
        ((S + 1) / 8, Beta(), "hold 1;.*logits=True"),
        (S * 1e-9, Beta(logits=True), "Beta shapes.*use Gaussian"),
        (S - 1000, Beta(logits=True), "too saturated"),
    ],
)
def test_unfit_families_say_what_to_do(scores, family, message):
    with pytest.raises(ValueError, match=message):
        loss(scores, Y, family=family)


def test_families_are_hashable_values():
    assert {KDE([1, 2]), KDE(np.array([1.0, 2.0])), KDE((1.0, 2.0))} == {KDE((1, 2))}
