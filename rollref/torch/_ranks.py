"""What the loss and the sampler need from a process group."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, distributed

from .._training.columns import check_shapes
from .._training.weights import weights_by_row

NO_GATHERING = (
    "a traced graph cannot hold the gathering of scores from a process group; keep the loss outside, or pass "
    "gather=False if each rank's scores are a batch of their own"
)


def rank_and_count(group: distributed.ProcessGroup | None = None) -> tuple[int, int]:
    """In that group, or with None in the world. (0, 1) in a single process."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return 0, 1
    rank = distributed.get_rank(group)
    if rank < 0:
        raise ValueError(f"rank {distributed.get_rank()} is not in the loss's group; give each rank its own group")
    return rank, distributed.get_world_size(group)


class Gathering(NamedTuple):
    """A loss's wish to be that of a whole group's batch, whenever its scores carry a gradient."""

    group: distributed.ProcessGroup | None

    def has_other_ranks(self) -> bool:
        """Asked at each use, since a loss may be made, or traced, before its group starts."""
        return (
            distributed.is_available() and distributed.is_initialized() and distributed.get_world_size(self.group) != 1
        )


class WholeBatch(NamedTuple):
    """The scores, labels and weights of a group's ranks, in their order and in float64."""

    scores: Tensor
    labels: Tensor
    sample_weight: Tensor | None
    own_rows: slice
    ranks: int


def whole_batch(
    scores: Tensor,
    labels: Tensor,
    sample_weight: Tensor | None,
    num_labels: int | None,
    group: distributed.ProcessGroup | None,
) -> WholeBatch:
    """If only some ranks give weights, the others' samples weigh 1."""
    if torch.jit.is_tracing():
        raise RuntimeError(NO_GATHERING)
    rank, count = rank_and_count(group)

    def from_each(own: Tensor) -> list[Tensor]:
        found = [torch.empty_like(own) for _ in range(count)]
        distributed.all_gather(found, own, group)
        return found

    # Every rank must learn of a fault, or the others would wait for the one that raises.
    try:
        check_shapes(tuple(scores.shape), tuple(labels.shape), num_labels)
        if sample_weight is not None:
            table = weights_by_row(tuple(sample_weight.shape), tuple(labels.shape))
            sample_weight = sample_weight.detach().reshape(table)
        rows, columns, fault = len(scores) if scores.ndim else 1, num_labels or 1, "see its error"
    except ValueError as error:
        rows, columns, fault = 0, 0, str(error)
    shapes = torch.stack(from_each(torch.tensor([rows, columns, sample_weight is not None], device=scores.device)))
    lengths, widths, weighted = shapes.T.tolist()
    if 0 in widths:
        raise ValueError(f"on rank {widths.index(0)}, the shapes of scores, labels and weights do not match: {fault}")
    if len(set(widths)) > 1:
        raise ValueError(f"the ranks' scores have different numbers of columns: {widths}")

    padded = scores.new_ones(2 + any(weighted), max(lengths), columns, dtype=torch.float64)  # which rounds no label
    padded[0, :rows], padded[1, :rows] = scores.detach().reshape(rows, columns), labels.detach().reshape(rows, columns)
    if sample_weight is not None:
        padded[2, :rows] = sample_weight
    whole = torch.cat([shard[:, :length] for shard, length in zip(from_each(padded), lengths, strict=True)], dim=1)
    first = sum(lengths[:rank])
    return WholeBatch(whole[0], whole[1], whole[2] if any(weighted) else None, slice(first, first + rows), count)
