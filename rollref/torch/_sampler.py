"""Batches with both classes, for a DataLoader."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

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
    seed and the epoch alone, and each pass moves the epoch on.

    Parameters
    ----------
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    batch_size : int
        The most samples in one rank's batch.
    seed : int, optional
        By default 0 in a process group. In a single process it is drawn from PyTorch's generator or, once `set_epoch`
        has been called, is that generator's own seed.
    num_replicas, rank : int, optional
        The data-parallel size and rank, as for `DistributedSampler`. A process group needs them, or `num_replicas=1` if
        a framework shares the batches out. In a group, all batches have one length.

    Examples
    --------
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
        self._epoch_was_set: int | None = None  # the latest that `set_epoch` asked for
        self._replayed: list[int] = []  # the lengths of the short passes that were replayed since the last whole one
        if self._rank is not None and self._rank >= (self._replicas or 1):
            raise ValueError(f"rank must be below num_replicas; got {rank} and {num_replicas}")
        len(self)  # refuses at once, if the process group exists by now

    @property
    def sampler(self) -> StratifiedBatchSampler:
        """Where Lightning and Accelerate look for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch whose batches the next pass gives.

        If you have just loaded a state from the middle of that same epoch, the pass still resumes from there.
        """
        self._epoch_was_set = whole_number("epoch", epoch, least=0)
        if not (self._resuming and self._epoch_was_set == self._epoch):
            self._start_afresh(self._epoch_was_set)

    def state_dict(self) -> dict[str, Any]:
        """The sampler's position, to save in a checkpoint.

        It counts the batches that were handed out. Workers fetch batches ahead of the loop, so with workers save the
        state of torchdata's `StatefulDataLoader` instead.
        """
        place = {"epoch": self._epoch, "yielded": self._yielded, "replayed": list(self._replayed)}
        return {"seed": self._seed(), "length": len(self), **place}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume: the next pass starts at the first batch that was still to come when the state was saved."""
        if state["yielded"] and state["length"] != len(self):
            raise ValueError(
                f"the state is from the middle of a pass of {state['length']} batches, but this sampler has "
                f"{len(self)}; keep labels, batch_size and num_replicas as they were, or start anew with set_epoch"
            )
        self._given_seed, self._epoch, self._yielded = state["seed"], state["epoch"], state["yielded"]
        self._replayed, self._resuming = list(state.get("replayed", [])), True

    def __len__(self) -> int:
        if self._replicas is None and rank_and_count()[1] > 1:
            raise ValueError(_WHO_SHARES)
        return -(-self._fewest // (self._replicas or 1))

    def __iter__(self) -> Iterator[list[int]]:
        if self._yielded and not self._resuming:
            self._leave_pass()
        epoch, replicas, self._resuming = self._epoch, self._replicas or 1, False
        batches = dealt(self._positive, len(self) * replicas, np.random.default_rng([self._seed(), epoch]))
        own = (of_one_length(batches) if self._in_a_group() else batches)[self._own_rank() :: replicas]
        for at in range(self._yielded, len(own)):
            self._yielded = at + 1
            yield own[at].tolist()
        self._start_afresh(epoch + 1)

    def _start(self, epoch: int) -> None:
        self._epoch, self._yielded, self._resuming = epoch, 0, False

    def _start_afresh(self, epoch: int) -> None:
        """After a whole pass or `set_epoch`, earlier short passes no longer count."""
        self._start(epoch)
        self._replayed = []

    def _leave_pass(self) -> None:
        """Move on from a pass that nobody ran to its end, or replay it if it may have been only a peek.

        A peek must not put one rank ahead of the others, nor use up an epoch that `set_epoch` asked for. So there, a
        short pass is replayed, unless one of about its length already was: that is a loop of short epochs. A peek
        is far shorter than those, and so changes nothing for them.
        """
        taken = self._yielded
        if taken == len(self):
            self._start_afresh(self._epoch + 1)
            return
        cautious = self._in_a_group() or self._epoch == self._epoch_was_set
        if cautious and not any(earlier / 2 < taken < 2 * earlier for earlier in self._replayed):
            self._replayed.append(taken)
            self._start(self._epoch)
        else:
            self._start(self._epoch + 1)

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
        if self._in_a_group():
            return 0
        # A loop that names its epochs can be resumed with a new sampler, so that one's seed must not be a new draw.
        return self._drawn_seed if self._epoch_was_set is None else self._pytorchs_seed

    @cached_property
    def _drawn_seed(self) -> int:
        return int(torch.empty((), dtype=torch.int64, device="cpu").random_())

    @cached_property
    def _pytorchs_seed(self) -> int:
        return torch.initial_seed()
