"""What the loss and the sampler need from a process group."""

from __future__ import annotations

import torch
from torch import Tensor, distributed

from .._training.columns import column_count
from ._operator import refuse_to_be_traced


def rank_and_count(group: distributed.ProcessGroup | None = None) -> tuple[int, int]:
    """In that group, or with None in the world. (0, 1) in a single process."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return 0, 1
    rank = distributed.get_rank(group)
    if rank < 0:
        raise ValueError(f"rank {distributed.get_rank()} is not in the loss's group; give each rank its own group")
    return rank, distributed.get_world_size(group)


@torch.compiler.disable
def whole_batch(scores: Tensor, labels: Tensor, group: distributed.ProcessGroup | None) -> tuple[Tensor, Tensor]:
    """The scores and labels of the group's ranks, in their order. Only this rank's scores carry a gradient.

    That gradient is multiplied by the number of ranks, which DistributedDataParallel then divides by.
    """
    refuse_to_be_traced("the gathering of scores from a process group")
    if torch.jit.is_tracing():
        raise RuntimeError("torch.jit.trace cannot hold the gathering of scores; keep the loss outside")
    rank, count = rank_and_count(group)

    def from_each(own: Tensor) -> list[Tensor]:
        found = [torch.empty_like(own) for _ in range(count)]
        distributed.all_gather(found, own, group)
        return found

    # Every rank must learn of a fault, or the others would wait for the one that raises.
    try:
        columns, fault = column_count(tuple(scores.shape), tuple(labels.shape)), "see its error"
        rows = len(scores)
    except ValueError as error:
        rows, columns, fault = 0, 0, str(error)
    shapes = torch.stack(from_each(torch.tensor([rows, columns], device=scores.device)))
    lengths, widths = shapes.T.tolist()
    if 0 in widths:
        raise ValueError(f"on rank {widths.index(0)}, the shapes of scores and labels do not match: {fault}")
    if len(set(widths)) > 1:
        raise ValueError(f"the ranks' scores have different numbers of columns: {widths}")

    own = scores.reshape(rows, columns).to(torch.promote_types(scores.dtype, torch.float32))
    padded = own.new_zeros(2, max(lengths), columns, dtype=torch.float64)  # which rounds no `ignore_index`
    padded[0, :rows], padded[1, :rows] = own.detach(), labels.reshape(rows, columns)
    shards = [shard[:, :length] for shard, length in zip(from_each(padded), lengths, strict=True)]
    parts = [shard[0].to(own.dtype) for shard in shards]
    parts[rank] = parts[rank] + count * (own - own.detach())
    return torch.cat(parts), torch.cat([shard[1] for shard in shards])
