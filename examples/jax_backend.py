"""KDE-ROLL in JAX's own operations. Try `rollref check examples.jax_backend:backend`."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.nn import log_sigmoid, logsumexp

from rollref import KDE
from rollref.conformance import Case

from .host_bandwidths import frozen_bandwidths

jax.config.update("jax_enable_x64", True)  # float32 inputs still keep the work in float32


def threshold(scores: Array, h: Array, rate: Array) -> Array:
    def surplus(t: Array) -> Array:
        """Falls through zero where sf(t) = rate. Comparing the two tails in logs works in gaps, where sf is flat."""
        z = (t - scores) / h
        missing = scores.size * rate - (z < 0).sum(dtype=z.dtype)
        tails = log_sigmoid(jnp.where(z < 0, z, -z))
        gained = jnp.append(jnp.where(z < 0, -jnp.inf, tails), jnp.log(jnp.maximum(-missing, 0)))
        lost = jnp.append(jnp.where(z < 0, tails, -jnp.inf), jnp.log(jnp.maximum(missing, 0)))
        return logsumexp(gained) - logsumexp(lost)

    def bisect(function: Any, guess: Array) -> Array:
        def halve(_: int, ends: Array) -> Array:
            return jnp.where(function(ends.mean()) > 0, ends.at[0].set(ends.mean()), ends.at[1].set(ends.mean()))

        ends = stop_gradient(jnp.array([scores.min(), scores.max()]) - h * jax.scipy.special.logit(rate))
        return jax.lax.fori_loop(0, 64, halve, ends).mean()

    # custom_root differentiates the root implicitly, and never looks inside the bisection.
    return jax.lax.custom_root(surplus, scores[0], bisect, lambda linear, y: y / linear(jnp.ones_like(y)))


def silverman(own: Array, batch: Array, family: KDE) -> Array:
    scale = batch.std(ddof=family.ddof) if family.normalize else 1.0
    varies = own.min() < own.max()
    std = jnp.sqrt(jnp.where(varies, own.var(), 1.0))  # the root of 0 would put NaN in the gradient
    h = family.widen * jnp.maximum(jnp.where(varies, 1.06 * std * own.size**-0.2, scale), 1e-4 * scale)
    return h if family.gradient == "adaptive" else stop_gradient(h)


@partial(jax.jit, static_argnames=("objective", "rule"))
@partial(jax.value_and_grad, has_aux=True)
def loss(classes: tuple[Array, Array], given: Any, rates: Array, objective: str, rule: Any) -> tuple[Array, Array]:
    s0, s1 = classes
    h0, h1 = (silverman(s, jnp.concatenate(classes), rule) for s in classes) if rule else given
    if objective == "fpr_at_tpr":
        t = jax.vmap(partial(threshold, s1, h1))(rates)
        z = (s0 - t[:, None]) / h0
    else:
        t = jax.vmap(partial(threshold, s0, h0))(rates)
        z = (t[:, None] - s1) / h1
    # sigmoid's own derivative is y (1 - y), which is 0 once y rounds to 1.
    return jnp.exp(log_sigmoid(z)).mean(1).sum() / (100 if objective == "aoc" else 1), t


def backend(case: Case, dtype: Any = np.float32) -> tuple[Array, np.ndarray, Array]:
    given, scores, positive = frozen_bandwidths(case), case.scores.astype(dtype), case.labels == 1
    rates = np.array([case.rate] if case.rate else np.arange(1, 100) / 100, dtype)
    pair, rule = (np.array(given, dtype), None) if given else (None, case.family)
    (value, t), grads = loss((scores[~positive], scores[positive]), pair, rates, case.objective, rule)
    grad = np.empty_like(scores)
    grad[~positive], grad[positive] = grads
    return value, grad, t


backend64 = partial(backend, dtype=np.float64)
