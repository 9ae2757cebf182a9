"""A user's arguments: gathered from the shards, checked as far as they are known, and handed to the bridge."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._batch import as_reals
from .._request import request_for
from .._training.columns import as_table, check_shapes, for_each_entry, read_labels
from .._training.kinds import AnyLoss
from .._training.rescue import require_a_usable_column
from .._training.weights import as_pos_weights, as_weights, check_pos_weight_shape, weights_by_row
from ._bridge import Core, Operand, as_bytes, differentiable, is_traced

_BY_SAMPLE = "labels", "sample_weight"  # the operands that are sharded with the scores


def loss_and_terms(
    loss: AnyLoss,
    scores: Array,
    labels: Any,
    rate: Any,
    axis_name: Hashable | None = None,
    sample_weight: Any = None,
    pos_weight: Any = None,
) -> tuple[Array, ...]:
    """The loss, and its two terms if it has them.

    Checks whatever is known by now. Values that are at hand are copied, so that a later change cannot reach them.
    """
    given = jnp.asarray(scores)
    scores, shards = _at_least_float32(given), 1
    labels = _operand("labels", labels)
    check_shapes(scores.shape, labels.shape, loss.num_labels)
    weights = _checked_weights(loss, labels.shape, sample_weight, pos_weight)
    rates, traced_rate = _checked_rate(loss, rate)
    operands, packed = {"labels": labels, **traced_rate, **weights}, {}

    if axis_name is not None or is_traced((scores, operands)):  # so JAX will take over the known operands too
        if axis_name is None and not is_traced(labels):
            _check_known_labels(loss, labels, weights.get("sample_weight"))
        packed = {name: value.dtype for name, value in operands.items() if not is_traced(value)}
        operands |= {name: as_bytes(operands[name]) for name in packed}
    if axis_name is not None:
        scores, shards = _gathered(scores, axis_name), jax.lax.psum(1, axis_name)
        operands |= {name: _gathered(value, axis_name) for name, value in operands.items() if name in _BY_SAMPLE}

    dtype = given.dtype if jnp.issubdtype(given.dtype, jnp.floating) else scores.dtype
    core = Core(loss, rates, tuple(Operand(name, packed.get(name)) for name in operands), dtype, shards)
    values = differentiable(core, scores, *operands.values())
    # The mean of equal values changes none, but it tells JAX that they are equal.
    return values if axis_name is None else jax.lax.pmean(values, axis_name)


def _operand(name: str, value: Any) -> Any:
    return jax.lax.stop_gradient(jnp.asarray(value)) if is_traced(value) else as_reals(name, value)


def _gathered(shard: Any, axis_name: Hashable) -> Array:
    return jax.lax.all_gather(jnp.atleast_1d(shard), axis_name, tiled=True)


def _checked_rate(loss: AnyLoss, rate: Any) -> tuple[tuple[float, ...] | None, dict[str, Array]]:
    """As numbers if it is known, since JAX without x64 would round it. Otherwise as an operand, by its name."""
    if not is_traced(rate):
        return request_for(loss.objective, np.asarray(rate) if isinstance(rate, Array) else rate).rates or None, {}
    traced = _operand("rate", rate)
    request_for(loss.objective, np.full(traced.shape, 0.5))  # checks its shape
    return None, {"rate": traced}


def _checked_weights(loss: AnyLoss, labels: tuple[int, ...], sample_weight: Any, pos_weight: Any) -> dict[str, Any]:
    """Those that were given, by name."""
    weights = {}
    if sample_weight is not None:
        given = _operand("sample_weight", sample_weight)
        weights_by_row(given.shape, labels)  # checks its shape
        weights["sample_weight"] = given if is_traced(given) else as_weights(given).values
    if pos_weight is not None:
        given = _operand("pos_weight", pos_weight)
        check_pos_weight_shape(given.shape, loss.num_labels)
        weights["pos_weight"] = given if is_traced(given) else np.array(as_pos_weights(given, loss.num_labels))
    return weights


def _check_known_labels(loss: AnyLoss, labels: np.ndarray, sample_weight: Any) -> None:
    """Now, since a compiled program cannot raise."""
    if loss.traits.needs_both_classes:
        require_a_usable_column(as_table(np.zeros(labels.shape), labels, loss.ignore_index, loss.num_labels))
    elif not is_traced(sample_weight):  # or any label may turn out to weigh 0
        counted = None if sample_weight is None else for_each_entry(sample_weight, labels.shape) > 0
        read_labels(labels, loss.ignore_index, counted=counted)


def _at_least_float32(scores: Any) -> Array:
    """The upstream gradient then scales in float32, before the cast back to 16 bits can lose the small entries."""
    scores = jnp.asarray(scores)
    with jax.numpy_dtype_promotion("standard"):
        return scores.astype(jnp.promote_types(scores.dtype, jnp.float32))
