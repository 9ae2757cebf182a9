"""What the loss and the sampler need from a process group."""

from __future__ import annotations

import torch
from torch import Tensor, distributed

from .._batch import TWO_COLUMNS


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
    rank, count = rank_and_count(group)

    def from_each(own: Tensor) -> list[Tensor]:
        found = [torch.empty_like(own) for _ in range(count)]
        distributed.all_gather(found, own, group)
        return found

    # Every rank must learn of a fault, or the others would wait for the one that raises.
    columns = (scores.numel(),), (scores.numel(), 1)
    size = scores.numel() if scores.shape in columns and labels.shape in columns else -1
    sizes = torch.cat(from_each(torch.tensor([size], device=scores.device))).tolist()
    if min(sizes) < 0:
        raise ValueError(
            f"on rank {sizes.index(-1)}, scores and labels are not both of shape (n,) or (n, 1); {TWO_COLUMNS}"
        )

    own = scores.ravel().to(torch.promote_types(scores.dtype, torch.float32))
    padded = own.new_zeros(2, max(sizes))
    padded[0, :size], padded[1, :size] = own.detach(), labels.ravel()
    shards = [shard[:, :length] for shard, length in zip(from_each(padded), sizes, strict=True)]
    parts = [shard[0] for shard in shards]
    parts[rank] = parts[rank] + count * (own - own.detach())
    return torch.cat(parts), torch.cat([shard[1] for shard in shards])
