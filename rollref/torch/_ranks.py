"""What the loss and the sampler need from a process group."""

from __future__ import annotations

import torch
from torch import Tensor, distributed


def rank_and_count() -> tuple[int, int]:
    """(0, 1) outside a process group."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def shared_seed() -> int:
    """A draw from PyTorch's global generator: the first rank's, since the others may be seeded differently."""
    seed = [int(torch.randint(2**62, (), device="cpu"))]
    if rank_and_count()[1] > 1:
        distributed.broadcast_object_list(seed, src=0)
    return seed[0]


@torch.compiler.disable
def whole_batch(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Every rank's scores and labels, in the order of the ranks. Only this rank's scores carry a gradient.

    That gradient is multiplied by the number of ranks, which DistributedDataParallel then divides by.
    """
    rank, count = rank_and_count()
    # Every rank must learn of a fault, or the others would wait for the one that raises.
    sound = scores.ndim > 0 < labels.ndim and scores.numel() == len(scores) == len(labels) == labels.numel()
    sizes = torch.cat(_from_each(torch.tensor([scores.numel() if sound else -1], device=scores.device))).tolist()
    if min(sizes) < 0:
        raise ValueError(f"on rank {sizes.index(-1)}, scores and labels are not both of shape (n,) or (n, 1)")

    own = scores.ravel().to(torch.promote_types(scores.dtype, torch.float32))
    padded = own.new_zeros(2, max(sizes))
    padded[0, : sizes[rank]], padded[1, : sizes[rank]] = own.detach(), labels.ravel()
    shards = [shard[:, :size] for shard, size in zip(_from_each(padded), sizes, strict=True)]
    parts = [shard[0] for shard in shards]
    parts[rank] = parts[rank] + count * (own - own.detach())
    return torch.cat(parts), torch.cat([shard[1] for shard in shards])


def _from_each(own: Tensor) -> list[Tensor]:
    found = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(found, own)
    return found
