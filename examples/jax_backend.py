"""KDE-ROLL in JAX's own operations. Try `rollref check examples.jax_backend:staged_backend`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.nn import log_sigmoid, logsumexp

from rollref import KDE
from rollref.conformance import Case, from_jax

from .host_bandwidths import frozen_bandwidths, supported_kde


class Padded(NamedTuple):
    """Scores repeated up to one of a few lengths, since JAX compiles for each. `real` marks the first copy."""

    scores: Array
    real: Array


def padded(scores: Array, members: np.ndarray) -> Padded:
    positions = np.flatnonzero(members)
    length = next(length for length in (64, 640, 5120, *(81920 * 2**k for k in range(12))) if length >= positions.size)
    return Padded(jnp.take(scores, np.resize(positions, length)), np.arange(length) < positions.size)


@jax.jit
def thresholds(own: Padded, h: Array, rates: Array, counts: Array) -> Array:
    """`counts` is n * rates. Formed in here, XLA could round it one way for the root and another for its gradient."""

    def threshold(rate: Array, count: Array) -> Array:
        def surplus(t: Array) -> Array:
            """Falls through zero where sf(t) = rate. Comparing the tails in logs works in gaps, where sf is flat."""
            z = (t - own.scores) / h
            missing = count - (own.real & (z < 0)).sum(dtype=z.dtype)
            tails = jnp.where(own.real, log_sigmoid(jnp.where(z < 0, z, -z)), -jnp.inf)
            gained = jnp.append(jnp.where(z < 0, -jnp.inf, tails), jnp.log(jnp.maximum(-missing, 0)))
            lost = jnp.append(jnp.where(z < 0, tails, -jnp.inf), jnp.log(jnp.maximum(missing, 0)))
            return logsumexp(gained) - logsumexp(lost)

        def bisect(function: Any, guess: Array) -> Array:
            def halve(_: int, ends: Array) -> Array:
                return jnp.where(function(ends.mean()) > 0, ends.at[0].set(ends.mean()), ends.at[1].set(ends.mean()))

            ends = stop_gradient(jnp.array([own.scores.min(), own.scores.max()]) - h * jax.scipy.special.logit(rate))
            return jax.lax.fori_loop(0, 40 if ends.dtype == np.float32 else 64, halve, ends).mean()

        # custom_root differentiates the root implicitly, and never looks inside the bisection.
        return jax.lax.custom_root(surplus, own.scores[0], bisect, lambda linear, y: y / linear(jnp.ones_like(y)))

    return jax.vmap(threshold)(rates, counts)


@jax.jit
def mass(own: Padded, h: Array, t: Array, sign: float) -> Array:
    """Below the thresholds if sign is 1, and above them if it is -1, summed over them."""
    # sigmoid's own derivative is y (1 - y), which is 0 once y rounds to 1.
    return jnp.exp(log_sigmoid(sign * (t[:, None] - own.scores) / h)).mean(1, where=own.real).sum()


@jax.jit
def std(own: Padded, ddof: int, otherwise: Array) -> tuple[Array, Array]:
    """The standard deviation, or `otherwise` if the scores are all equal; and whether they are not."""
    varies, n = own.scores.min() < own.scores.max(), own.real.sum(dtype=own.scores.dtype)
    unit = stop_gradient(jnp.where(varies, jnp.ptp(own.scores), 1))  # keeps the squares' derivatives in range
    squares = (((own.scores - own.scores.mean(where=own.real)) / unit) ** 2).sum(where=own.real)
    root = jnp.sqrt(jnp.where(varies, squares, 1) / jnp.maximum(n - ddof, 1))  # the root of 0 would make a NaN gradient
    return jnp.where(varies, unit * root, otherwise), varies


def silverman(own: Padded, scale: Array, family: KDE) -> Array:
    spread, varies = std(own, 0, scale)
    h = family.widen * jnp.maximum(jnp.where(varies, 1.06 * int(own.real.sum()) ** -0.2 * spread, scale), 1e-4 * scale)
    return h if family.gradient == "adaptive" else stop_gradient(h)


def stages(scores: Array, case: Case) -> dict[str, Any]:
    given, family, held = frozen_bandwidths(case), supported_kde(case), int(case.objective == "fpr_at_tpr")
    scores = scores.astype(jnp.promote_types(scores.dtype, np.float32))
    classes = [padded(scores, case.labels == k) for k in (0, 1)]
    if given:
        h = list(jnp.array(given, scores.dtype))
    else:
        one = jnp.ones((), scores.dtype)
        scale = std(padded(scores, case.labels >= 0), family.ddof, one)[0] if family.normalize else one
        h = [silverman(own, scale, family) for own in classes]
    rates = np.ravel(case.rate or np.arange(1, 100) / 100).astype(scores.dtype)
    t = thresholds(classes[held], h[held], rates, int(classes[held].real.sum()) * rates)
    value = mass(classes[1 - held], h[1 - held], t, 1.0 - 2 * held) / (rates.size if case.rate else 100)
    return {"loss": value, "thresholds": t, "bandwidths": h}


staged_backend = from_jax(stages)
