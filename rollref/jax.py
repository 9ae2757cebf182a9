"""rollref's losses as JAX losses. They need the `jax` extra.

Scores are an array of shape (n,) or (n, 1), of any float dtype. Labels and rates are as for the core's losses, and may
be traced; the family is static. The work is done on the CPU in float64, whatever JAX's own precision. The loss comes
back as a scalar in the scores' dtype, but at least float32. Only the scores are differentiated, and only once.

To train, use `roll_with_logits`, or `roll_loss` for ROLL alone. The other four functions are the thesis's loss and
gradient as they stand.

Bad input raises at once, or while tracing if it is known by then. What shows only inside a compiled program, such as
a score that is NaN, makes the loss and the gradient NaN, and the logger "rollref.jax" reports the cause.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._batch import as_reals, check_column, require_in_range
from ._families.kde import KDE
from ._families.protocol import Family, check_family
from ._request import objective_of, request_for
from ._training.columns import as_table, check_shapes, read_labels
from ._training.logits import checked_settings
from ._training.loss import AnyLoss, training_loss
from ._training.rescue import require_a_usable_column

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

__all__ = ["aoc_loss", "exact_aoc_loss", "fpr_at_tpr_loss", "roll_loss", "roll_with_logits", "tpr_at_fpr_loss"]

_PIECE = 2**16  # bytes. A callback copies an operand of 100 KiB on a worker thread, which may be waiting for it.
_LOG = logging.getLogger("rollref.jax")


def roll_with_logits(
    scores: Array,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    roll_weight: float = 1.0,
    bandwidth: float = 0.5,
    ignore_index: float | None = None,
    num_labels: int | None = None,
    axis_name: Hashable | None = None,
    return_terms: bool = False,
) -> Any:
    """The loss to train with, as `rollref.roll_with_logits`: binary cross-entropy plus ROLL.

    Any finite logits with valid labels give a finite loss and gradient.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Logits, higher for positives. With `num_labels`, the shape is (n, num_labels).
    labels : array_like
        0/1, booleans or -1/+1, one for each logit. Soft labels are refused.
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    roll_weight : float, optional
        The ROLL term's weight. It cannot be traced.
    bandwidth : float, optional
        Both classes' bandwidth, in logits. It cannot be traced.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.
    num_labels : int, optional
        The number of labels that each sample has.
    axis_name : hashable, optional
        Under `pmap` or `shard_map`, this gives the loss of all that axis's shards together. Treat it as you would a
        `pmean` of their losses.
    return_terms : bool, optional
        Whether to return the two terms as well, to log them.

    Returns
    -------
    Array, or with `return_terms` a pair
        The loss, as a scalar in the scores' dtype but at least float32. The pair suits `has_aux`: it is the loss, and
        a dict with the keys "cross_entropy" and "roll". The terms count as constants in a derivative.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> round(rollref.jax.roll_with_logits(jax.numpy.zeros(4), [0, 0, 1, 1], fpr=0.5).item(), 4)
    1.1931
    """
    objective, rate = objective_of(fpr, tpr)
    if _is_traced((roll_weight, bandwidth)):
        raise ValueError("roll_weight and bandwidth cannot be traced; make them static arguments of jit")
    weight, family = checked_settings(roll_weight, bandwidth)
    loss = training_loss(objective, ignore_index, num_labels, weight)
    value, cross_entropy, roll = _values(loss, scores, labels, rate, family, axis_name)
    return (value, {"cross_entropy": cross_entropy, "roll": roll}) if return_terms else value


def roll_loss(
    scores: Array,
    labels: ArrayLike,
    *,
    fpr: ArrayLike | None = None,
    tpr: ArrayLike | None = None,
    family: Family = KDE(),
    ignore_index: float | None = None,
    num_labels: int | None = None,
    axis_name: Hashable | None = None,
) -> Array:
    """ROLL alone, as `rollref.roll_loss`: 1 - TPR at `fpr`, the FPR at `tpr`, or with neither the AOC.

    While a batch is no better than chance, the gradient is a wide AOC loss's.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Finite numbers, higher for positives. With `num_labels`, the shape is (n, num_labels).
    labels : array_like
        0/1, booleans or -1/+1, one for each score.
    fpr, tpr : float or sequence of float, optional
        Give `fpr` for 1 - TPR at that FPR, `tpr` for the FPR at that TPR, or neither for the AOC. Several rates give
        the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out and get a zero gradient.
    num_labels : int, optional
        The number of labels that each sample has. The loss is then the mean over the columns with both classes.
    axis_name : hashable, optional
        Under `pmap` or `shard_map`, this gives the loss of all that axis's shards together. Treat it as you would a
        `pmean` of their losses.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.roll_loss(scores, [0, 0, 1, 1], fpr=0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    objective, rate = objective_of(fpr, tpr)
    return _values(training_loss(objective, ignore_index, num_labels), scores, labels, rate, family, axis_name)[0]


def aoc_loss(scores: Array, labels: ArrayLike, *, family: Family = KDE()) -> Array:
    """The area over the ROC curve, as `rollref.aoc_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.495
    """
    return _loss(AnyLoss("aoc"), scores, labels, None, family)


def tpr_at_fpr_loss(scores: Array, labels: ArrayLike, fpr: ArrayLike, *, family: Family = KDE()) -> Array:
    """1 - TPR at an FPR or several, as `rollref.tpr_at_fpr_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    fpr : float or sequence of float
        The FPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.tpr_at_fpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(AnyLoss("tpr_at_fpr"), scores, labels, fpr, family)


def fpr_at_tpr_loss(scores: Array, labels: ArrayLike, tpr: ArrayLike, *, family: Family = KDE()) -> Array:
    """The FPR at a TPR or several, as `rollref.fpr_at_tpr_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    tpr : float or sequence of float
        The TPR to hold fixed, strictly between 0 and 1. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.fpr_at_tpr_loss(scores, [0, 0, 1, 1], 0.5, family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(AnyLoss("fpr_at_tpr"), scores, labels, tpr, family)


def exact_aoc_loss(scores: Array, labels: ArrayLike, *, family: Family = KDE()) -> Array:
    """The area over the ROC curve as an integral, as `rollref.exact_aoc_loss`.

    Parameters
    ----------
    scores : Array of shape (n,) or (n, 1)
        Of any float dtype, and higher for positives.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    family : KDE, Gaussian, Beta or Custom, optional
        The distribution that is fitted to each class's scores.

    Returns
    -------
    Array
        The loss, as a scalar in the scores' dtype but at least float32.

    Examples
    --------
    >>> import jax, rollref.jax
    >>> scores = jax.numpy.array([0.0, 1.0, 0.0, 1.0])
    >>> round(rollref.jax.exact_aoc_loss(scores, [0, 0, 1, 1], family=rollref.KDE(1.0)).item(), 4)
    0.5
    """
    return _loss(AnyLoss("exact_aoc"), scores, labels, None, family)


class _Core(NamedTuple):
    """A loss with all that is known of it while tracing. Equal ones share their compiled code."""

    loss: AnyLoss
    rates: tuple[float, ...] | None  # None if they are traced, or the loss has none
    family: Family
    dtype: Any  # of the user's scores, in which their gradient must fit
    shards: int  # under `pmap`, each shard's gradient is this many times the whole batch's
    differentiated: bool = False

    def __hash__(self) -> int:
        return hash((self.loss, self.rates, self.differentiated))  # a user's own fit need not be hashable

    @property
    def values(self) -> int:
        """How many numbers come before the gradient: the loss, and its two terms if it has them."""
        return 1 if self.loss.roll_weight is None else 3

    def __call__(self, scores: np.ndarray, labels: np.ndarray, traced_rate: np.ndarray | None = None) -> np.ndarray:
        """The values followed by the flat gradient, in the scores' dtype."""
        result = self.loss(scores, labels, self.rates or traced_rate, self.family)
        if self.differentiated:
            require_in_range(result.grad, float(jnp.finfo(self.dtype).max) / self.shards, self.dtype)
        terms = () if self.loss.roll_weight is None else (result.cross_entropy, result.roll)
        with np.errstate(over="ignore", under="ignore"):
            return np.append((result.loss, *terms), result.grad).astype(scores.dtype)


def _loss(loss: AnyLoss, scores: Array, labels: Any, rate: Any, family: Family) -> Array:
    """Of one of the thesis's functions."""
    check_column("scores", jnp.asarray(scores).shape)
    return _values(loss, scores, labels, rate, family, None)[0]


def _values(
    loss: AnyLoss, scores: Array, labels: Any, rate: Any, family: Family, axis_name: Hashable | None
) -> tuple[Array, ...]:
    """The loss, and its two terms if it has them.

    Checks whatever is known by now. Values that are at hand are copied, so that a later change cannot reach them.
    """
    check_family(family)
    given = jnp.asarray(scores)
    scores, shards = _at_least_float32(given), 1
    if axis_name is not None:
        scores, labels = (jax.lax.all_gather(shard, axis_name, tiled=True) for shard in (scores, jnp.array(labels)))
        shards = jax.lax.psum(1, axis_name)

    rates, traced_rate = None, []
    if _is_traced(rate):
        traced_rate = [jax.lax.stop_gradient(jnp.asarray(rate))]
        request_for(loss.objective, np.full(traced_rate[0].shape, 0.5))  # checks its shape
    else:  # kept from JAX, which without x64 would round it
        rates = request_for(loss.objective, np.asarray(rate) if isinstance(rate, Array) else rate).rates or None

    labels = jax.lax.stop_gradient(jnp.asarray(labels)) if _is_traced(labels) else as_reals("labels", labels)
    check_shapes(scores.shape, labels.shape, loss.num_labels)
    if isinstance(labels, np.ndarray) and _is_traced((scores, traced_rate)):
        loss, labels = _recoded(loss, labels)

    dtype = given.dtype if jnp.issubdtype(given.dtype, jnp.floating) else scores.dtype
    values = _differentiable(_Core(loss, rates, family, dtype, shards), scores, labels, *traced_rate)
    # The mean of equal values changes none, but it tells JAX that they are equal.
    return values if axis_name is None else jax.lax.pmean(values, axis_name)


def _recoded(loss: AnyLoss, labels: np.ndarray) -> tuple[AnyLoss, np.ndarray]:
    """Labels that are known while tracing: checked, and in numbers that JAX's 32 bits cannot round."""
    if loss.roll_weight is None:
        require_a_usable_column(as_table(np.zeros(labels.shape), labels, loss.ignore_index, loss.num_labels))
    positive, known = read_labels(labels, loss.ignore_index)
    if known is None or known.all():
        return loss._replace(ignore_index=None), positive.astype(np.float32)
    return loss._replace(ignore_index=math.nan), np.where(known, positive, np.nan).astype(np.float32)


def _at_least_float32(scores: Any) -> Array:
    """The upstream gradient then scales in float32, before the cast back to 16 bits can lose the small entries."""
    scores = jnp.asarray(scores)
    with jax.numpy_dtype_promotion("standard"):
        return scores.astype(jnp.promote_types(scores.dtype, jnp.float32))


def _is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(value))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _differentiable(core: _Core, scores: Array, *others: Array) -> tuple[Array, ...]:
    return _loss_and_grad(core, scores, *others)[0]


@_differentiable.defjvp
def _first_derivative(core: _Core, primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Any, Any]:
    """The two terms are for logging, and count as constants."""
    values, grad = _loss_and_grad(core._replace(differentiated=True), *primals)
    return values, (jnp.sum(grad * tangents[0]), *map(jnp.zeros_like, values[1:]))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss_and_grad(core: _Core, scores: Array, *others: Array) -> tuple[tuple[Array, ...], Array]:
    """The core's answer, at once if the values are at hand, and else by a callback when they are."""
    traced = _is_traced((scores, others))
    found = _called_back(core, scores, *others) if traced else core(*map(np.asarray, (scores, *others)))
    values = tuple(jnp.asarray(found[k]) for k in range(core.values))
    return values, jnp.asarray(found[core.values :].reshape(scores.shape))


@_loss_and_grad.defjvp
def _second_derivative(core: _Core, primals: Any, tangents: Any) -> Any:
    raise TypeError("rollref's losses have no second derivative, so a Hessian or a gradient penalty cannot use them")


@partial(jax.jit, static_argnums=0)  # or an eager `vmap` would compile each call's new callback
def _called_back(core: _Core, *arrays: Array) -> Array:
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
