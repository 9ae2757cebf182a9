"""Run by test_jax.py, since the number of devices is fixed when JAX starts."""

from contextlib import nullcontext
from functools import partial

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
from numpy.testing import assert_allclose

import rollref
from rollref.jax import aoc_loss, roll_loss, roll_with_logits

try:
    from jax import shard_map
except ImportError:
    from jax.experimental.shard_map import shard_map

rng = np.random.default_rng(0)
y = np.arange(80) < 12  # the second shard has no positive
x, w = np.float32(rng.normal(size=(80, 3)) + y[:, None]), np.float32([1, 0.5, -0.2])
mapped = partial(shard_map, mesh=Mesh(np.array(jax.devices()), ["d"]), in_specs=(P(), P("d"), P("d")))
close = partial(assert_allclose, rtol=1e-4, equal_nan=False)


def loss(w, x, y, **options):
    return roll_loss(x @ w, y, **options)


def averaged(w, x, y, **options):
    return jax.lax.pmean(jax.grad(loss)(w, x, y, axis_name="d", **options), "d")


for rate in {}, {"fpr": 0.1}:
    value, wanted = jax.value_and_grad(loss)(w, x, y, **rate)
    step = jax.pmap(partial(averaged, **rate), "d", in_axes=(None, 0, 0))
    close(step(w, x.reshape(2, 40, 3), y.reshape(2, 40)), [wanted, wanted])
    whole = mapped(partial(loss, axis_name="d", **rate), out_specs=P())
    close(np.hstack(jax.jit(jax.value_and_grad(whole))(w, x, y)), [value, *wanted])
    close(jax.jit(mapped(partial(averaged, **rate), out_specs=P()))(w, x, y), wanted)

by_logit = rollref.roll_with_logits(x @ w, y, fpr=0.1)
with_logits = partial(roll_with_logits, fpr=0.1, axis_name="d", return_terms=True)
whole = mapped(lambda w, x, y: with_logits(x @ w, y), out_specs=P())
(value, terms), slopes = jax.jit(jax.value_and_grad(whole, has_aux=True))(w, x, y)
close([value, terms["roll"], *slopes], [by_logit.loss, by_logit.roll, *by_logit.grad @ x])
step = jax.pmap(jax.grad(lambda s, y: with_logits(s, y)[0]), "d")
close(np.ravel(step((x @ w).reshape(2, 40), y.reshape(2, 40))), 2 * by_logit.grad)

for weights in np.float32(rng.random(80)), np.float32(np.arange(80) < 40):
    core = rollref.roll_with_logits(x @ w, y, fpr=0.1, sample_weight=weights, pos_weight=3)
    step = jax.pmap(jax.grad(lambda s, y, k: with_logits(s, y, sample_weight=k, pos_weight=3)[0]), "d")
    close(np.ravel(step(*(each.reshape(2, 40) for each in (x @ w, y, weights)))), 2 * core.grad)

# The plain functions take each shard alone. One that has a single class must neither hang nor look like a number.
each = mapped(lambda w, x, y: aoc_loss(x @ w, y)[None], out_specs=P("d"))
assert np.isnan(jax.jit(each)(w, x, y)).tolist() == [False, True]
alone = jax.pmap(lambda x, y: jax.lax.pmean(jax.grad(loss)(w, x, y), "d"), "d")
assert np.isnan(alone(x.reshape(2, 40, 3), y.reshape(2, 40))).all()
y = np.arange(80) % 4 == 0
wanted = sum(jax.grad(lambda w, rows=rows: aoc_loss(x[rows] @ w, y[rows]))(w) for rows in (slice(40), slice(40, None)))
close(jax.jit(jax.grad(lambda w: each(w, x, y).sum()))(w), wanted)

# A callback can wait for ever on an operand of 100 KiB or more.
for n in 25_600, 10**6:
    labels = np.arange(n) % 10 == 0
    scores = np.float32(rng.normal(size=n) + labels)
    step = jax.pmap(jax.grad(partial(roll_loss, fpr=0.05, axis_name="d")), "d")
    found = step(scores.reshape(2, -1), labels.reshape(2, -1))
    close(np.ravel(found), 2 * rollref.roll_loss(scores, labels, fpr=0.05).grad, atol=1e-30)

# The default mesh, whose axes are explicit in recent versions.
mesh = jax.make_mesh((2,), ("d",))
sharded = jax.device_put((x, y), NamedSharding(mesh, P("d")))
wanted = np.hstack(jax.value_and_grad(loss)(w, x, y, fpr=0.1))
for context in nullcontext(), jax.set_mesh(mesh) if hasattr(jax, "set_mesh") else mesh:
    with context:
        close(jax.jit(partial(loss, fpr=0.1))(w, *sharded), wanted[0])
        for compiled in jax.jit, lambda function: function:
            slopes = compiled(jax.grad(partial(roll_loss, fpr=0.1)))(sharded[0] @ w, sharded[1])
            close(np.asarray(slopes) @ x, wanted[1:])
with context:
    replicated = jax.device_put(w, NamedSharding(mesh, P()))
    close(np.hstack(jax.jit(jax.value_and_grad(partial(loss, fpr=0.1)))(replicated, *sharded)), wanted)
