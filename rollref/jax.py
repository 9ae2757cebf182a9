"""rollref's losses as JAX losses. They need the `jax` extra.

Scores are an array of shape (n,) or (n, 1), of any float dtype. Labels and rates are as for the core's losses, and may
be traced; the family is static. The work is done on the CPU in float64, whatever JAX's own precision. The loss comes
back as a scalar in the scores' dtype, but at least float32. Only the scores are differentiated, and only once.

To train, use `roll_loss`. The other four functions are the thesis's loss and gradient as they stand.

Bad input raises at once, or while tracing if it is known by then. What shows only inside a compiled program, such as
traced labels of one class, makes the loss and the gradient NaN, and the logger "rollref.jax" reports the cause.
"""

from __future__ import annotations

import logging
from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._batch import as_column, as_labels, as_rates, check_column, check_lengths
from ._by_name import loss_by_name
from ._families.kde import KDE
from ._families.protocol import Family, check_family
from ._request import RATE_NAMES, objective_of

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

__all__ = ["aoc_loss", "exact_aoc_loss", "fpr_at_tpr_loss", "roll_loss", "tpr_at_fpr_loss"]

_DEFAULT = KDE()
_LOG = logging.getLogger("rollref.jax")


def roll_loss(
    scores: Array,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    family: Family = _DEFAULT,
    axis_name: Hashable | None = None,
) -> Array:
    """The loss to train with, as `rollref.roll_loss`: 1 - TPR at `fpr`, the FPR at `tpr`, or with neither the AOC.

    While a batch is no better than chance, the gradient is a wide AOC loss's. With `axis_name`, under `pmap`
    or `shard_map`, it is the loss of all that axis's shards together. Treat it as you would a `pmean` of their losses.

    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.roll_loss(scores, [0, 0, 1, 1], fpr=0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    objective, rate = objective_of(fpr, tpr)
    if axis_name is None:
        return _loss(scores, labels, objective, rate, family, rescue=True)
    shards = _at_least_float32(scores), jnp.array(labels)
    scores, labels = (jax.lax.all_gather(shard, axis_name, tiled=True) for shard in shards)
    # The mean of equal values changes none, but it tells JAX that they are equal.
    return jax.lax.pmean(_loss(scores, labels, objective, rate, family, rescue=True), axis_name)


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


class _Core(NamedTuple):
    """A loss with all that is known of it while tracing. Equal ones share their compiled code."""

    objective: str
    rates: tuple[float, ...] | None  # None if they are traced, or if there are none
    family: Family
    rescue: bool

    def __hash__(self) -> int:
        return hash((self.objective, self.rates, self.rescue))  # a user's own fit need not be hashable

    def __call__(self, scores: np.ndarray, labels: np.ndarray, traced_rate: np.ndarray | None = None) -> np.ndarray:
        """The loss followed by the flat gradient, in the scores' dtype."""
        rate = self.rates if traced_rate is None else traced_rate
        result = loss_by_name(scores, labels, self.objective, rate, self.family, rescue=self.rescue)
        return np.append(result.loss, result.grad).astype(scores.dtype)


def _loss(scores: Array, labels: Any, objective: str, rate: Any, family: Family, *, rescue: bool = False) -> Array:
    """Checks whatever is known by now. Values that are at hand are copied, so that a later change cannot reach them."""
    check_family(family)
    scores, rates, traced_rate = _at_least_float32(scores), None, []
    if _is_traced(rate):
        traced_rate = [jax.lax.stop_gradient(jnp.asarray(rate))]
        as_rates(RATE_NAMES[objective], np.full(traced_rate[0].shape, 0.5))  # its shape
    elif objective in RATE_NAMES:  # kept from JAX, which without x64 would round them
        rates = tuple(as_rates(RATE_NAMES[objective], np.asarray(rate) if isinstance(rate, Array) else rate).tolist())
    if _is_traced(labels):
        labels = jax.lax.stop_gradient(jnp.asarray(labels))
    else:
        labels = as_labels(labels) if _is_traced((scores, traced_rate)) else as_column("labels", labels)
    check_column("scores", scores.shape)
    check_column("labels", labels.shape)
    check_lengths(len(scores), len(labels))
    return _differentiable(_Core(objective, rates, family, rescue), scores, labels, *traced_rate)


def _at_least_float32(scores: Any) -> Array:
    """The upstream gradient then scales in float32, before the cast back to 16 bits can lose the small entries."""
    scores = jnp.asarray(scores)
    return scores.astype(jnp.promote_types(scores.dtype, jnp.float32))


def _is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(value))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _differentiable(core: _Core, scores: Array, *others: Array) -> Array:
    return _loss_and_grad(core, scores, *others)[0]


@_differentiable.defjvp
def _first_derivative(core: _Core, primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    loss, grad = _loss_and_grad(core, *primals)
    return loss, jnp.sum(grad * tangents[0])


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss_and_grad(core: _Core, scores: Array, *others: Array) -> tuple[Array, Array]:
    """The core's answer, at once if the values are at hand, and else by a callback when they are."""
    traced = _is_traced((scores, others))
    found = _called_back(core, scores, *others) if traced else core(*map(np.asarray, (scores, *others)))
    return jnp.asarray(found[0]), jnp.asarray(found[1:].reshape(scores.shape))


@_loss_and_grad.defjvp
def _second_derivative(core: _Core, primals: Any, tangents: Any) -> Any:
    raise TypeError("rollref's losses have no second derivative, so a Hessian or a gradient penalty cannot use them")


@partial(jax.jit, static_argnums=0)  # or an eager `vmap` would compile each call's new callback
def _called_back(core: _Core, *arrays: Array) -> Array:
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
        try:
            found = core(*values)
        except Exception as error:  # raised from here, it would leave the other devices waiting, and then abort
            _LOG.error("rollref.jax: the loss and its gradient are NaN, because %s", error)
            found = np.full(size, np.nan, dtype)
        return found.view(np.uint8).reshape(size, dtype.itemsize)

    raw = [x.astype(np.uint8) if x.dtype == bool else jax.lax.bitcast_convert_type(x, np.uint8) for x in arrays]
    wanted = jax.ShapeDtypeStruct((size, dtype.itemsize), np.uint8)
    found = jax.pure_callback(on_host, wanted, *raw, vmap_method="sequential")
    # `shard_map` takes a callback's answer to be the same on every device. Adding these zeros says what it varies with.
    return jax.lax.bitcast_convert_type(found + sum(0 * data.ravel()[:1].sum(dtype=np.uint8) for data in raw), dtype)
