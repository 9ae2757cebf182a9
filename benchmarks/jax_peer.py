"""The fastest float64 JAX version that we found: Newton steps from the empirical quantiles, KDEpy bandwidths.

Three choices set it apart from the plain form. Sorting stays in NumPy. exp is taken once
per score and once per threshold, so a term is a multiply, an add and a divide; this overflows once scores lie some 700
bandwidths from their mean, which normal scores never do. Scores go through in blocks that fit the cache, so no
99-by-n matrix is allocated.
"""

from typing import Any

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from KDEpy.bw_selection import improved_sheather_jones

from rollref._batch import Floats

enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64  # before JAX 0.8
LEVELS = 1 - np.arange(1, 100) / 100
BLOCK = 256


def _blocks(x: Any) -> Any:
    """exp(x), padded with infinities, whose sigmoids are 0."""
    return jnp.pad(jnp.exp(x), (0, -x.size % BLOCK), constant_values=jnp.inf).reshape(-1, BLOCK)


def _sums(t: Any, blocks: Any) -> Any:
    """The sums of sigmoid and of its derivative, at each threshold."""
    factors = jnp.exp(-t)[:, None]

    def add(totals: Any, block: Any) -> Any:
        p = 1 / (1 + factors * block)
        return (totals[0] + p.sum(1), totals[1] + (p * p).sum(1)), None

    first, second = jax.lax.scan(add, (jnp.zeros(99), jnp.zeros(99)), blocks)[0]
    return first, first - second


def _pull(t: Any, blocks: Any, weights: Any) -> Any:
    factors = jnp.exp(-t)[:, None]

    def entries(block: Any) -> Any:
        p = 1 / (1 + factors * block)
        return weights @ (p * (1 - p))

    return jax.lax.map(entries, blocks).ravel()


@jax.jit
def _loss_and_grad(s0: Any, s1: Any, h0: Any, h1: Any, start: Any) -> Any:
    blocks0, blocks1 = _blocks(s0 / h0), _blocks(s1 / h1)

    def newton(state: Any) -> Any:
        count, slope = _sums(state[0], blocks0)
        step = jnp.clip((count - s0.size * LEVELS) / slope, -2, 2)
        return state[0] - step, slope, jnp.abs(step).max()

    t0, slope0, _ = jax.lax.while_loop(lambda state: state[2] > 1e-8, newton, (start / h0, jnp.ones(99), 1.0))
    t1, factor = t0 * h0 / h1, 1 / (100 * s1.size * h1)
    count1, slope1 = _sums(t1, blocks1)
    grad0, grad1 = _pull(t0, blocks0, factor * slope1 / slope0), _pull(t1, blocks1, jnp.full(99, -factor))
    return count1.sum() / (100 * s1.size), grad0[: s0.size], grad1[: s1.size]


def aoc(scores: Floats, labels: Floats) -> tuple[float, Floats]:
    positive, std, centred = labels == 1, scores.std(), scores - scores.mean()
    s0, s1 = centred[~positive], centred[positive]
    h0, h1 = (std * max(float(improved_sheather_jones(s[:, None] / std)), 1e-4) for s in (s0, s1))
    with enable_x64(True):  # for this call alone: the global setting would change every other JAX program's precision
        loss, grad0, grad1 = _loss_and_grad(s0, s1, h0, h1, np.sort(s0)[(LEVELS * s0.size).astype(int)])
    grad = np.empty_like(scores)
    grad[~positive], grad[positive] = grad0, grad1
    return float(loss), grad
