"""rollref's losses as JAX losses. They need the `jax` extra.

Scores are an array of shape (n,) or (n, 1), of any float dtype. Labels and rates are as for the core's losses, and may
be traced; the family is static. The work is done on the CPU in float64, whatever JAX's own precision. The loss comes
back as a scalar in the scores' dtype, but at least float32. Only the scores are differentiated, and only once.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._by_name import loss_by_name
from ._families.kde import KDE
from ._families.protocol import Family

try:
    import jax
    import jax.numpy as jnp
    from jax import Array
except ModuleNotFoundError as error:
    if error.name != "jax":
        raise
    raise ModuleNotFoundError(
        "rollref.jax needs JAX; install rollref with its jax extra, rollref[jax]", name="jax"
    ) from error

__all__ = ["aoc_loss", "exact_aoc_loss", "fpr_at_tpr_loss", "tpr_at_fpr_loss"]

_DEFAULT = KDE()
Core = Callable[..., np.ndarray]  # from NumPy arrays, scores first, to the loss followed by the flat gradient


def aoc_loss(scores: Array, labels: ArrayLike, *, family: Family = _DEFAULT) -> Array:
    """The area over the ROC curve, as `rollref.aoc_loss`.

    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.495
    """
    return _loss(scores, labels, "aoc", None, family)


def tpr_at_fpr_loss(scores: Array, labels: ArrayLike, fpr: ArrayLike, *, family: Family = _DEFAULT) -> Array:
    """1 - TPR at an FPR or several, as `rollref.tpr_at_fpr_loss`.

    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.tpr_at_fpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(scores, labels, "tpr_at_fpr", fpr, family)


def fpr_at_tpr_loss(scores: Array, labels: ArrayLike, tpr: ArrayLike, *, family: Family = _DEFAULT) -> Array:
    """The FPR at a TPR or several, as `rollref.fpr_at_tpr_loss`.

    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.fpr_at_tpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(scores, labels, "fpr_at_tpr", tpr, family)


def exact_aoc_loss(scores: Array, labels: ArrayLike, *, family: Family = _DEFAULT) -> Array:
    """The area over the ROC curve as an integral, as `rollref.exact_aoc_loss`.

    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.exact_aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(scores, labels, "exact_aoc", None, family)


def _loss(scores: Array, labels: Any, objective: str, rate: Any, family: Family) -> Array:
    scores = jnp.asarray(scores)
    # Only traced values pass through JAX. Without x64 it would round the others, and a rate of 0.05 must stay 1/20.
    given = {"labels": labels, "rate": rate}
    traced = {name: jax.lax.stop_gradient(jnp.asarray(value)) for name, value in given.items() if _is_traced(value)}
    known, names = {name: value for name, value in given.items() if name not in traced}, tuple(traced)

    def core(host_scores: np.ndarray, *host_traced: np.ndarray) -> np.ndarray:
        arguments = known | dict(zip(names, host_traced, strict=True))
        result = loss_by_name(host_scores, objective=objective, family=family, **arguments)
        return np.append(result.loss, result.grad)

    # The upstream gradient then scales in float32, before the cast back to 16 bits can lose the small entries.
    return _differentiable(core, scores.astype(jnp.promote_types(scores.dtype, jnp.float32)), *traced.values())


def _is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(value))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _differentiable(core: Core, scores: Array, *traced: Array) -> Array:
    return _loss_and_grad(core, scores, *traced)[0]


@_differentiable.defjvp
def _first_derivative(core: Core, primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    loss, grad = _loss_and_grad(core, *primals)
    return loss, jnp.sum(grad * tangents[0])


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss_and_grad(core: Core, scores: Array, *traced: Array) -> tuple[Array, Array]:
    """The core's answer, at once if the values are at hand, and else by a callback when they are."""
    if _is_traced((scores, traced)):
        found = _called_back(core, scores, *traced)
        return found[0], found[1:].reshape(scores.shape)
    on_host = core(*map(np.asarray, (scores, *traced))).astype(scores.dtype)
    return jnp.asarray(on_host[0]), jnp.asarray(on_host[1:].reshape(scores.shape))


@_loss_and_grad.defjvp
def _second_derivative(core: Core, primals: Any, tangents: Any) -> Any:
    raise TypeError("rollref's losses have no second derivative, so a Hessian or a gradient penalty cannot use them")


def _called_back(core: Core, *arrays: Array) -> Array:
    """`core` as a step of a compiled program.

    A callback runs in a thread of JAX's, where a `with jax.enable_x64()` of the caller's does not hold, and 64-bit
    numbers would be cut to 32. So all arrays cross as their bytes.
    """
    layouts = [(array.dtype, array.shape) for array in arrays]
    dtype, size = arrays[0].dtype, 1 + arrays[0].size

    def on_host(*raw: Array) -> np.ndarray:
        values = (
            np.asarray(data).ravel().view(kind).reshape(shape) for data, (kind, shape) in zip(raw, layouts, strict=True)
        )
        return core(*values).astype(dtype).view(np.uint8).reshape(size, dtype.itemsize)

    raw = [x.astype(np.uint8) if x.dtype == bool else jax.lax.bitcast_convert_type(x, np.uint8) for x in arrays]
    wanted = jax.ShapeDtypeStruct((size, dtype.itemsize), np.uint8)
    return jax.lax.bitcast_convert_type(jax.pure_callback(on_host, wanted, *raw, vmap_method="sequential"), dtype)
