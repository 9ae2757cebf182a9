"""rollref.jax. It needs the `jax` extra."""

import os
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import FAMILIES, NOT_CROSSED, OBJECTIVES, assert_near, framework_loss, loss, normal, python

import rollref
from rollref import conformance

jax = pytest.importorskip("jax")
experimental = pytest.importorskip("jax.experimental")

import rollref.jax  # noqa: E402

jnp = jax.numpy
enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else experimental.enable_x64
SCORES, LABELS = normal(40, 15)
EAGER_AND_JIT = pytest.mark.parametrize("compiled", [lambda function: function, jax.jit], ids=["eager", "jit"])


def aoc(scores, labels=LABELS):
    return rollref.jax.aoc_loss(scores, labels)


@EAGER_AND_JIT
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("objective", "rate"), OBJECTIVES)
def test_it_is_the_core_with_traced_labels(compiled, dtype, objective, rate):
    scores, family = SCORES.astype(dtype)[:, None], FAMILIES["silverman"]
    want = loss(scores, LABELS, objective, rate, family=family)
    function = jax.value_and_grad(lambda s, y: -4 * framework_loss(rollref.jax, s, y, objective, rate, family))
    with enable_x64(True) if dtype == np.float64 else nullcontext():
        value, grad = compiled(function)(jnp.asarray(scores), jnp.asarray(LABELS))
    assert (value.shape, value.dtype, grad.dtype, float(value)) == ((), dtype, dtype, -4 * dtype(want.loss))
    assert_array_equal(grad, -4 * want.grad.astype(dtype))


@EAGER_AND_JIT
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("kind", [bool, "bfloat16"])
def test_16_bits_with_a_traced_rate_and_loss_scaling(compiled, dtype, kind):
    scores = jnp.asarray(SCORES, dtype)
    grad = compiled(jax.grad(lambda *given: 4096 * rollref.jax.tpr_at_fpr_loss(*given)))
    want = loss(np.asarray(scores, float), LABELS, "tpr_at_fpr", 0.25).grad.astype(np.float32)
    found = grad(scores, jnp.asarray(LABELS, kind), jnp.asarray(0.25))
    assert found.dtype == dtype
    assert_array_equal(np.asarray(found, float), np.asarray(jnp.asarray(4096 * want, dtype), float))


@EAGER_AND_JIT
def test_vmap(compiled):
    scores, labels = np.float32([SCORES, -SCORES]), np.array([LABELS, LABELS[::-1]])
    found = compiled(jax.vmap(jax.grad(aoc)))(scores, labels)
    assert_array_equal(found, np.float32([loss(*batch).grad for batch in zip(scores, labels, strict=True)]))


@pytest.mark.parametrize(
    "second", [jax.hessian(aoc), jax.grad(lambda s: (jax.grad(aoc)(s) ** 2).sum()), jax.jit(jax.hessian(aoc))]
)
def test_a_second_derivative_raises(second):
    with pytest.raises(TypeError, match="no second derivative"):
        second(jnp.asarray(SCORES))


LOOPS = {
    "scan": lambda s: jax.lax.scan(lambda total, factor: (total + aoc(factor * s), None), 0 * s[0], jnp.ones(2))[0],
    "map": lambda s: jax.lax.map(aoc, jnp.stack([s, s])).sum(),
    "fori_loop": lambda s: jax.lax.fori_loop(0, 2, lambda _, total: total + aoc(s), 0 * s[0]),
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
@pytest.mark.parametrize("second", [jax.hessian, lambda f: jax.grad(lambda s: (jax.grad(f)(s) ** 2).sum())])
def test_so_it_does_through_a_loop(loop, second):
    scores = jnp.asarray(SCORES)
    assert_near(jax.grad(loop)(scores), 2 * jax.grad(aoc)(scores), rel=1e-6)
    with pytest.raises((TypeError, ValueError), match=r"no second derivative|do not support JVP"):
        second(loop)(scores)


@EAGER_AND_JIT
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, y: aoc(s, np.zeros(55)), r"no positive sample.*stratified_batches.*concatenate"),
        (lambda s, y: aoc(s, y[1:]), "one label per score"),
        (lambda s, y: aoc(jnp.c_[s, s], y), "their difference"),
        (lambda s, y: rollref.jax.roll_loss(s, y, fpr=5), "fpr must lie"),
        (lambda s, y: rollref.jax.roll_loss(s, y, tpr=s.reshape(5, 11)), "tpr must be one rate"),
        (lambda s, y: rollref.jax.roll_loss(s, y, family="kde"), "family must be"),
    ],
)
def test_what_is_known_while_tracing_raises_then(compiled, call, message):
    with pytest.raises(ValueError, match=message):
        compiled(call)(jnp.asarray(SCORES), jnp.asarray(LABELS))


def test_what_shows_only_in_a_compiled_program_is_nan_with_the_cores_message(caplog):
    value, grad = jax.jit(jax.value_and_grad(aoc))(jnp.asarray(SCORES), jnp.zeros(SCORES.size))
    assert np.isnan([value, *np.asarray(grad)]).all()
    assert "no positive sample" in caplog.text


@EAGER_AND_JIT
@pytest.mark.parametrize("sign", [1, -1])
def test_roll_loss_is_the_cores(compiled, sign):
    scores, rates = np.float32(sign * SCORES), jnp.array([0.05, 0.1])
    value, grad = compiled(jax.value_and_grad(lambda s: rollref.jax.roll_loss(s, LABELS, fpr=rates)))(scores)
    want = rollref.roll_loss(scores, LABELS, fpr=[0.05, 0.1])
    assert_array_equal(np.append(value, grad), np.float32([want.loss, *want.grad]))


def test_labels_are_copied_while_tracing():
    labels = LABELS == 1
    compiled = jax.jit(lambda scores: aoc(scores, labels))
    before = float(compiled(SCORES))
    labels[:] = labels[::-1].copy()
    assert float(compiled(SCORES)) == before


def test_an_eager_vmap_compiles_once(caplog):
    scores = jnp.asarray([SCORES, -SCORES])
    jax.vmap(jax.grad(aoc))(scores)
    with jax.log_compiles():
        jax.vmap(jax.grad(aoc))(scores)
    assert "Compiling" not in caplog.text


def test_bfloat16_under_strict_promotion():
    scores = jnp.asarray(SCORES, "bfloat16")
    with jax.numpy_dtype_promotion("strict"):
        value, grad = jax.jit(jax.value_and_grad(aoc))(scores, jnp.asarray(LABELS))
    assert (float(value), grad.dtype) == (np.float32(loss(np.asarray(scores, float), LABELS).loss), "bfloat16")


def test_a_gradient_past_float32_is_refused_and_its_loss_is_not(caplog):
    scores, labels = normal(900, 100)
    piled = np.float32(np.r_[1, 2e-38 + 1e-43 * scores[1:]])  # probabilities that have nearly underflowed
    assert 0.1 < aoc(piled, labels) < 0.4
    with pytest.raises(ValueError, match="overflows float32; pass logits"):
        jax.grad(aoc)(piled, labels)
    assert np.isnan(jax.jit(jax.grad(aoc))(piled, labels)).all()
    assert "overflows float32" in caplog.text


@pytest.mark.exhaustive
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to choose its cores")
def test_a_million_scores_under_jit_on_one_core():
    run = python("tests/programs/one_core.py", JAX_PLATFORMS="cpu")
    assert run.returncode == 0, run.stderr


@pytest.mark.exhaustive
def test_two_devices_have_ones_gradient():
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    run = python("tests/programs/two_devices.py", **flags)
    assert run.returncode == 0, run.stderr
    assert "no positive sample" in run.stderr


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_callers_x64_setting_stays(inside, dtype):
    backend = conformance.from_jax(lambda scores, case: aoc(scores, case.labels))
    with enable_x64(inside):
        backend(conformance.cases(generated=False, dtype=dtype)[0])
        assert (jnp.zeros(1).dtype == np.float64) == inside
    assert jnp.zeros(1).dtype == np.float32


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("only", ["^[a-z-]+/overlap/", pytest.param(None, marks=pytest.mark.exhaustive)])
def test_the_conformance_kit(dtype, only):
    def function(scores, case):
        return framework_loss(rollref.jax, scores, case.labels, case.objective, case.rate, case.family)

    report = conformance.check(conformance.from_jax(function), dtype, only=only, several_rates=True, generated=not only)
    assert report.ok, str(report)
    assert report.skipped == report.undecided
    assert only or report.untested == [NOT_CROSSED]


def test_a_gradient_that_overflows_float16_is_refused():
    scores, labels = jax.numpy.asarray(np.arange(8) * 2.0**-24, "float16"), np.arange(8) % 2
    assert np.isfinite(rollref.jax.roll_loss(scores, labels, fpr=0.3))
    with pytest.raises(ValueError, match="overflows float16; pass logits"):
        jax.grad(lambda s: rollref.jax.roll_loss(s, labels, fpr=0.3))(scores)
