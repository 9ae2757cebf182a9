"""The bridge to the host: the core's loss and gradient as a step of a JAX program, with one derivative."""

from __future__ import annotations

import logging
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._batch import require_in_range
from .._training.kinds import AnyLoss

_PIECE = 96 * 2**10  # bytes. A callback copies an operand of 100 KiB on a worker thread, which may await it.
_LOG = logging.getLogger("rollref.jax")


def as_bytes(known: np.ndarray) -> np.ndarray:
    """A copy, with each entry's bytes along a last axis. Without x64, JAX would cut the values to 32 bits."""
    return np.array(known, order="C", ndmin=1)[..., None].view(np.uint8)


class Operand(NamedTuple):
    """An argument of the loss that follows the scores."""

    name: str
    packed: np.dtype[Any] | None  # its own dtype, if it comes from `as_bytes`

    def unpacked(self, value: np.ndarray) -> np.ndarray:
        return value if self.packed is None else value.view(self.packed)[..., 0]


class Core(NamedTuple):
    """A loss with all that is known of it while tracing. Equal ones share their compiled code."""

    loss: AnyLoss
    rates: tuple[float, ...] | None  # None if they are traced, or the loss has none
    operands: tuple[Operand, ...]
    dtype: Any  # of the user's scores, in which their gradient must fit
    shards: int  # under `pmap`, each shard's gradient is this many times the whole batch's
    differentiated: bool = False

    def __hash__(self) -> int:
        return hash((self.loss.objective, self.rates, self.differentiated))  # a user's own fit need not be hashable

    @property
    def values(self) -> int:
        """How many numbers come before the gradient: the loss, and its two terms if it has them."""
        return 1 + len(self.loss.traits.terms)

    def __call__(self, scores: np.ndarray, *others: np.ndarray) -> np.ndarray:
        """The values followed by the flat gradient, in the scores' dtype."""
        arguments: dict[str, Any] = {"rate": self.rates}
        for operand, value in zip(self.operands, others, strict=True):
            arguments[operand.name] = operand.unpacked(value)
        result = self.loss(scores, **arguments)
        if self.differentiated and self.loss.traits.gradient_may_overflow(self.shards, arguments.get("pos_weight")):
            largest = float(jnp.finfo(self.dtype).max) / self.shards
            require_in_range(result.grad, largest, self.dtype, self.loss.traits.if_gradient_overflows)
        terms = [getattr(result, name) for name in self.loss.traits.terms]
        with np.errstate(over="ignore", under="ignore"):
            return np.concatenate([(result.loss, *terms), result.grad.ravel()], dtype=scores.dtype)


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(value))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def differentiable(core: Core, scores: Array, *others: Array) -> tuple[Array, ...]:
    return _loss_and_grad(core, scores, *others)[0]


@differentiable.defjvp
def _first_derivative(core: Core, primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Any, Any]:
    """The two terms are for logging, and count as constants."""
    values, grad = _loss_and_grad(core._replace(differentiated=True), *primals)
    return values, (jnp.sum(grad * tangents[0]), *map(jnp.zeros_like, values[1:]))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss_and_grad(core: Core, scores: Array, *others: Array) -> tuple[tuple[Array, ...], Array]:
    """The core's answer, at once if the values are at hand, and else by a callback when they are."""
    traced = is_traced((scores, others))
    found = _called_back(core, scores, *others) if traced else core(*map(np.asarray, (scores, *others)))
    values = tuple(jnp.asarray(found[k]) for k in range(core.values))
    return values, jnp.asarray(found[core.values :].reshape(scores.shape))


@_loss_and_grad.defjvp
def _second_derivative(core: Core, primals: Any, tangents: Any) -> Any:
    raise TypeError("rollref's losses have no second derivative, so a Hessian or a gradient penalty cannot use them")


@partial(jax.jit, static_argnums=0)  # or an eager `vmap` would compile each call's new callback
def _called_back(core: Core, *arrays: Array) -> Array:
    """`core` as a step of a compiled program.

    A callback runs in a thread of JAX's, where a `with jax.enable_x64()` of the caller's does not hold, and 64-bit
    numbers would be cut to 32. So all arrays cross as their bytes, in pieces.
    """
    layouts = [(array.dtype, array.shape) for array in arrays]
    dtype, size = arrays[0].dtype, core.values + arrays[0].size

    def on_host(_: Array, *raw: list[Array]) -> np.ndarray:
        joined = (np.concatenate([np.asarray(piece) for piece in pieces]) for pieces in raw)
        values = (data.view(kind).reshape(shape) for data, (kind, shape) in zip(joined, layouts, strict=True))
        try:
            found = core(*values)
        except Exception as error:  # raised from here, it would leave the other devices waiting, and then abort
            _LOG.error("rollref.jax: the loss and its gradient are NaN, because %s", error)
            found = np.full(size, np.nan, dtype)
        return found.view(np.uint8).reshape(size, dtype.itemsize)

    raw = [_pieces(_on_every_device(array)) for array in arrays]
    wanted = jax.ShapeDtypeStruct((size, dtype.itemsize), np.uint8)
    # Inside a loop JAX can drop our rules for derivatives, and the derivative of bytes is a silent zero. One score goes
    # along as a float, so that JAX then tries to differentiate the callback itself, which it refuses to do.
    tripwire = _on_every_device(arrays[0]).ravel()[:1].astype(np.float32)
    found = jax.pure_callback(on_host, wanted, tripwire, *raw, vmap_method="sequential")
    # `shard_map` takes a callback's answer to be the same on every device. Adding these zeros says what it varies with.
    return jax.lax.bitcast_convert_type(found + sum(0 * pieces[0].sum(dtype=np.uint8) for pieces in raw), dtype)


def _on_every_device(array: Array) -> Array:
    """On a mesh with explicit axes, which older versions of JAX lack, a sharded array cannot be cut up."""
    sharding = jax.typeof(array).sharding if hasattr(jax.sharding, "reshard") else None
    if sharding is None or not any(sharding.spec):
        return array
    return jax.sharding.reshard(array, jax.sharding.NamedSharding(sharding.mesh, jax.sharding.PartitionSpec()))


def _pieces(array: Array) -> list[Array]:
    data = (array.astype(np.uint8) if array.dtype == bool else jax.lax.bitcast_convert_type(array, np.uint8)).ravel()
    return [data[start : start + _PIECE] for start in range(0, max(data.size, 1), _PIECE)]
