"""A user's arguments: gathered from the shards, checked as far as they are known, and handed to the bridge."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._batch import as_reals
from .._request import request_for
from .._training.columns import as_table, check_shapes, for_each_entry, is_ignored, read_labels
from .._training.kinds import AnyLoss, ThesisLoss
from .._training.rescue import require_a_usable_column
from .._training.weights import as_pos_weights, as_weights, check_pos_weight_shape, in_ordinary_units, weights_by_row
from ._bridge import Core, differentiable, is_traced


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

    if axis_name is None and is_traced((scores, labels, traced_rate, weights)):  # all will be cut to JAX's precision
        if isinstance(at_hand := weights.get("sample_weight"), np.ndarray):
            weights["sample_weight"] = in_ordinary_units(at_hand, at_hand.max(initial=0))
        if isinstance(labels, np.ndarray):
            loss, labels = _recoded(loss, labels, weights.get("sample_weight"))
    if axis_name is not None:
        scores, labels = _gathered(scores, axis_name), _gathered(labels, axis_name)
        if "sample_weight" in weights:
            weights["sample_weight"] = _gathered(weights["sample_weight"], axis_name)
        shards = jax.lax.psum(1, axis_name)

    dtype = given.dtype if jnp.issubdtype(given.dtype, jnp.floating) else scores.dtype
    operands = {"labels": labels, **traced_rate, **weights}
    values = differentiable(Core(loss, rates, tuple(operands), dtype, shards), scores, *operands.values())
    # The mean of equal values changes none, but it tells JAX that they are equal.
    return values if axis_name is None else jax.lax.pmean(values, axis_name)


def _operand(name: str, value: Any) -> Any:
    return jax.lax.stop_gradient(jnp.asarray(value)) if is_traced(value) else as_reals(name, value)


def _gathered(shard: Any, axis_name: Hashable) -> Array:
    return jax.lax.all_gather(jnp.atleast_1d(jnp.array(shard)), axis_name, tiled=True)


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
        weights["sample_weight"] = given if is_traced(given) else as_weights(given).values.copy()
    if pos_weight is not None:
        given = _operand("pos_weight", pos_weight)
        check_pos_weight_shape(given.shape, loss.num_labels)
        weights["pos_weight"] = given if is_traced(given) else np.array(as_pos_weights(given, loss.num_labels))
    return weights


def _recoded(loss: AnyLoss, labels: np.ndarray, sample_weight: Any) -> tuple[AnyLoss, np.ndarray]:
    """Labels that are known while tracing: checked, and in numbers that JAX's 32 bits cannot round."""
    if loss.traits.needs_both_classes:
        require_a_usable_column(as_table(np.zeros(labels.shape), labels, loss.ignore_index, loss.num_labels))
    if is_traced(sample_weight):  # any label may turn out to weigh 0, so an invalid one can only be kept invalid
        known = None if loss.ignore_index is None else ~is_ignored(labels, loss.ignore_index)
        coded = np.where(np.isin(labels, (-1, 0, 1)), labels, 2)
    else:
        counted = None if sample_weight is None else for_each_entry(sample_weight, labels.shape) > 0
        coded, known = read_labels(labels, loss.ignore_index, counted=counted)
    if known is None or isinstance(loss, ThesisLoss):
        return loss, coded.astype(np.float32)
    return loss._replace(ignore_index=math.nan), np.where(known, coded, np.nan).astype(np.float32)


def _at_least_float32(scores: Any) -> Array:
    """The upstream gradient then scales in float32, before the cast back to 16 bits can lose the small entries."""
    scores = jnp.asarray(scores)
    with jax.numpy_dtype_promotion("standard"):
        return scores.astype(jnp.promote_types(scores.dtype, jnp.float32))
