"""Batches with both classes, for a DataLoader."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.utils.data import Sampler

from .._batch import as_labels, whole_number
from .._training.batches import batch_count, dealt, of_one_length
from ._ranks import rank_and_count

_WHO_SHARES = (
    "in a process group, StratifiedBatchSampler cannot know who shares the batches out. Under DDP or Lightning, pass "
    "the data-parallel size and rank, as num_replicas=torch.distributed.get_world_size(), "
    "rank=torch.distributed.get_rank(). Under Accelerate or transformers' Trainer, which share them out themselves, "
    "pass num_replicas=1"
)


class StratifiedBatchSampler(Sampler[list[int]]):
    """For `DataLoader(batch_sampler=...)`: batches of at most `batch_size`, each with both classes.

    A pass has every sample, and reuses a class that has fewer samples than there are batches. Its order depends on the
    seed and the epoch alone, and the epoch advances when a pass ends.

    seed: by default PyTorch's in a single process, and 0 in a group.
    num_replicas, rank: the data-parallel size and rank, as for `DistributedSampler`. A process group needs them, or
        `num_replicas=1` if a framework shares the batches out. There, all batches have one length.

    >>> import rollref.torch
    >>> labels = [1, 1, 0, 0, 0, 0, 0, 0]
    >>> [sum(labels[i] for i in batch) for batch in rollref.torch.StratifiedBatchSampler(labels, 4)]
    [1, 1]
    """

    def __init__(
        self,
        labels: ArrayLike,
        batch_size: int,
        *,
        seed: int | None = None,
        num_replicas: int | None = None,
        rank: int | None = None,
    ):
        self._positive = as_labels(labels)
        # Private, since Accelerate drops any batch that is shorter than a sampler's `batch_size`.
        self._fewest = batch_count(self._positive, whole_number("batch_size", batch_size, least=2))
        self._given_seed = None if seed is None else whole_number("seed", seed, least=0)
        self._replicas = None if num_replicas is None else whole_number("num_replicas", num_replicas, least=1)
        self._rank = None if rank is None else whole_number("rank", rank, least=0)
        self._epoch, self._yielded, self._resuming = 0, 0, False
        if self._rank is not None and self._rank >= (self._replicas or 1):
            raise ValueError(f"rank must be below num_replicas; got {rank} and {num_replicas}")
        len(self)  # refuses at once, if the process group exists by now

    @property
    def sampler(self) -> StratifiedBatchSampler:
        """Where Lightning and Accelerate look for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """The next pass is that epoch's. A state of the same epoch that was just loaded still resumes."""
        if not (self._resuming and epoch == self._epoch):
            self._epoch, self._yielded, self._resuming = whole_number("epoch", epoch, least=0), 0, False

    def state_dict(self) -> dict[str, int]:
        """It counts the batches handed out, so with workers, which fetch ahead, save a `StatefulDataLoader`'s."""
        return {"seed": self._seed(), "epoch": self._epoch, "yielded": self._yielded, "length": len(self)}

    def load_state_dict(self, state: dict[str, int]) -> None:
        """The next pass goes on from where that state's had come to."""
        if state["yielded"] and state["length"] != len(self):
            raise ValueError(
                f"the state is from the middle of a pass of {state['length']} batches, but this sampler has "
                f"{len(self)}; keep labels, batch_size and num_replicas as they were, or start anew with set_epoch"
            )
        self._given_seed, self._epoch, self._yielded = state["seed"], state["epoch"], state["yielded"]
        self._resuming = True

    def __len__(self) -> int:
        if self._replicas is None and rank_and_count()[1] > 1:
            raise ValueError(_WHO_SHARES)
        return -(-self._fewest // (self._replicas or 1))

    def __iter__(self) -> Iterator[list[int]]:
        if not self._resuming:  # a pass whose last batch was taken has ended, even if nobody asked for another
            self.set_epoch(self._epoch + (self._yielded == len(self)))
        epoch, replicas, self._resuming = self._epoch, self._replicas or 1, False
        batches = dealt(self._positive, len(self) * replicas, np.random.default_rng([self._seed(), epoch]))
        own = (of_one_length(batches) if self._in_a_group() else batches)[self._own_rank() :: replicas]
        for at in range(self._yielded, len(own)):
            self._yielded = at + 1
            yield own[at].tolist()
        self.set_epoch(epoch + 1)

    def _in_a_group(self) -> bool:
        """Asked at each use, since Lightning starts its group after a script has made its loaders."""
        return (self._replicas or 1) > 1 or rank_and_count()[1] > 1

    def _own_rank(self) -> int:
        if self._rank is not None or (self._replicas or 1) == 1:
            return self._rank or 0
        rank, count = rank_and_count()
        if count != self._replicas:
            raise ValueError(f"num_replicas is {self._replicas} and the world's size is {count}, so give rank too")
        return rank

    def _seed(self) -> int:
        if self._given_seed is not None:
            return self._given_seed
        return 0 if self._in_a_group() else self._pytorchs_seed

    @cached_property
    def _pytorchs_seed(self) -> int:
        return torch.initial_seed()
