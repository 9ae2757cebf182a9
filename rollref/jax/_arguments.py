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
from .._training.columns import as_table, check_shapes, read_labels
from .._training.kinds import AnyLoss, ThesisLoss
from .._training.rescue import require_a_usable_column
from ._bridge import Core, differentiable, is_traced


def loss_and_terms(
    loss: AnyLoss, scores: Array, labels: Any, rate: Any, axis_name: Hashable | None = None
) -> tuple[Array, ...]:
    """The loss, and its two terms if it has them.

    Checks whatever is known by now. Values that are at hand are copied, so that a later change cannot reach them.
    """
    given = jnp.asarray(scores)
    scores, shards = _at_least_float32(given), 1
    if axis_name is not None:
        scores, labels = (jax.lax.all_gather(shard, axis_name, tiled=True) for shard in (scores, jnp.array(labels)))
        shards = jax.lax.psum(1, axis_name)

    rates, traced_rate = None, []
    if is_traced(rate):
        traced_rate = [jax.lax.stop_gradient(jnp.asarray(rate))]
        request_for(loss.objective, np.full(traced_rate[0].shape, 0.5))  # checks its shape
    else:  # kept from JAX, which without x64 would round it
        rates = request_for(loss.objective, np.asarray(rate) if isinstance(rate, Array) else rate).rates or None

    labels = jax.lax.stop_gradient(jnp.asarray(labels)) if is_traced(labels) else as_reals("labels", labels)
    check_shapes(scores.shape, labels.shape, loss.num_labels)
    if isinstance(labels, np.ndarray) and is_traced((scores, traced_rate)):
        loss, labels = _recoded(loss, labels)

    dtype = given.dtype if jnp.issubdtype(given.dtype, jnp.floating) else scores.dtype
    values = differentiable(Core(loss, rates, dtype, shards), scores, labels, *traced_rate)
    # The mean of equal values changes none, but it tells JAX that they are equal.
    return values if axis_name is None else jax.lax.pmean(values, axis_name)


def _recoded(loss: AnyLoss, labels: np.ndarray) -> tuple[AnyLoss, np.ndarray]:
    """Labels that are known while tracing: checked, and in numbers that JAX's 32 bits cannot round."""
    if loss.traits.needs_both_classes:
        require_a_usable_column(as_table(np.zeros(labels.shape), labels, loss.ignore_index, loss.num_labels))
    positive, known = read_labels(labels, loss.ignore_index)
    if known is None or isinstance(loss, ThesisLoss):
        return loss, positive.astype(np.float32)
    return loss._replace(ignore_index=math.nan), np.where(known, positive, np.nan).astype(np.float32)


def _at_least_float32(scores: Any) -> Array:
    """The upstream gradient then scales in float32, before the cast back to 16 bits can lose the small entries."""
    scores = jnp.asarray(scores)
    with jax.numpy_dtype_promotion("standard"):
        return scores.astype(jnp.promote_types(scores.dtype, jnp.float32))
