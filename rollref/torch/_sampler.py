"""Batches with both classes, for a DataLoader."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.utils.data import Sampler

from .._batch import unwrapped, whole_number
from .._pickles import SAMPLER_STATE_VERSION, public_in, sampler_position, sampler_state
from .._training.batches import Rows, as_strata, batch_count, dealt, labels_of, longest_batch, of_length, shares
from ._ranks import rank_and_count

_WHO_SHARES = (
    "in a process group, StratifiedBatchSampler cannot know who shares the batches out. Under DDP or Lightning, pass "
    "the data-parallel size and rank, as num_replicas=torch.distributed.get_world_size(), "
    "rank=torch.distributed.get_rank(). Under Accelerate or transformers' Trainer, which share them out themselves, "
    "pass num_replicas=1"
)

_IGNORED = -100  # the label that a pickle gives to ignored samples
_OWN_ATTRIBUTES = {"_strata", "_batch_size", "_fewest", "_seed", "_replicas", "_rank", "_next", "_running"}


@dataclass
class _Pass:
    """How far a pass has come."""

    epoch: int
    yielded: int = 0


@public_in("rollref.torch")
class StratifiedBatchSampler(Sampler[list[int]]):
    """For `DataLoader(batch_sampler=...)`: batches of at most `batch_size`, each with both classes.

    One whole pass of each rank covers every sample, whatever any rank did before. Each rank has a stratified share of
    the data, which depends on the labels and `num_replicas` alone, and reshuffles it on every pass. A class with fewer
    samples than there are batches is reused.

    The order depends on the seed and the epoch alone. Every pass moves the epoch on, even one that is cut short.

    Parameters
    ----------
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    batch_size : int
        The most samples in one rank's batch.
    seed : int, optional
        It shuffles a rank's share. By default it is 0 if `num_replicas` is given. Otherwise it follows
        `torch.manual_seed`, and is fixed when the sampler is first used.
    num_replicas, rank : int, optional
        The data-parallel size and rank, as for `DistributedSampler`. A process group needs them, or `num_replicas=1` if
        a framework shares the batches out. In a group, all batches have one length.
    ignore_index : float, optional
        Samples with this label, which may be NaN, are in neither class. They are spread over the batches too.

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
        ignore_index: float | None = None,
    ):
        self._set_up(labels, batch_size, seed, num_replicas, rank, ignore_index)
        len(self)  # refuses at once, if the process group exists by now

    def _set_up(
        self,
        labels: ArrayLike,
        batch_size: int,
        seed: int | None,
        num_replicas: int | None,
        rank: int | None,
        ignore_index: float | None,
    ) -> None:
        self._strata = as_strata(labels, ignore_index)
        self._fewest = batch_count(self._strata, batch_size)
        # Private, since Accelerate drops any batch that is shorter than a sampler's `batch_size`.
        self._batch_size = unwrapped(batch_size)
        if seed is None and num_replicas is not None:
            seed = 0
        self._seed = None if seed is None else whole_number("seed", seed, least=0)
        self._replicas = None if num_replicas is None else whole_number("num_replicas", num_replicas, least=1)
        self._rank = None if rank is None else whole_number("rank", rank, least=0)
        self._next = _Pass(epoch=0)
        self._running: _Pass | None = None
        if self._rank is not None and self._rank >= (self._replicas or 1):
            raise ValueError(f"rank must be below num_replicas; got {rank} and {num_replicas}")

    @property
    def sampler(self) -> StratifiedBatchSampler:
        """Where Lightning and Accelerate look for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch whose batches the next pass gives.

        If you have just loaded a state from the middle of that same epoch, the pass still resumes from there.
        """
        epoch = whole_number("epoch", epoch, least=0)
        if self._seed is None:  # a loop that names its epochs can resume with a new sampler, so this is no new draw
            self._seed = torch.initial_seed()
        if epoch != self._next.epoch:
            self._next = _Pass(epoch)
        self._running = None

    def state_dict(self) -> dict[str, Any]:
        """The sampler's position, to save in a checkpoint.

        It counts the batches that were handed out. Workers fetch batches ahead of the loop, so with workers save the
        state of torchdata's `StatefulDataLoader` instead.
        """
        return self._position(self._fixed_seed(), len(self), self._running or self._next)

    @staticmethod
    def _position(seed: int | None, length: int, place: _Pass) -> dict[str, Any]:
        position = {"seed": seed, "length": length, "epoch": place.epoch, "yielded": place.yielded}
        return {"version": SAMPLER_STATE_VERSION, **position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume: the next pass starts at the first batch that was still to come when the state was saved."""
        if state["yielded"] and state["length"] != len(self):
            raise ValueError(
                f"the state is from the middle of a pass of {state['length']} batches, but this sampler has "
                f"{len(self)}; keep labels, batch_size and num_replicas as they were, or start anew with set_epoch"
            )
        self._resume(state)

    def _resume(self, position: dict[str, Any]) -> None:
        position = sampler_position(position, self._replicas or 1)
        self._seed, self._next, self._running = position["seed"], _Pass(position["epoch"], position["yielded"]), None

    def __getstate__(self) -> dict[str, Any]:
        """Its arguments, where its next pass starts, and whatever a subclass has added."""
        settings: dict[str, Any] = {"labels": labels_of(self._strata, _IGNORED), "ignore_index": _IGNORED}
        settings |= {"batch_size": self._batch_size, "num_replicas": self._replicas, "rank": self._rank}
        added = {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES}
        return added | {"settings": settings, "position": self._position(self._seed, self._length(), self._next)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        added = dict(sampler_state(state))
        self._set_up(seed=None, **added.pop("settings"))
        self._resume(added.pop("position"))
        self.__dict__.update(added)

    def __len__(self) -> int:
        if self._replicas is None and rank_and_count()[1] > 1:
            raise ValueError(_WHO_SHARES)
        return self._length()

    def _length(self) -> int:
        return -(-self._fewest // (self._replicas or 1))

    def __iter__(self) -> Iterator[list[int]]:
        current = self._running = self._next
        self._next = _Pass(current.epoch + 1)
        for batch in self._batches(current)[current.yielded :]:
            # Lightning calls `set_epoch` after workers have begun a pass, and that pass is still the one to save.
            self._running, current.yielded = current, current.yielded + 1
            yield batch.tolist()
        if self._running is current:
            self._running = None

    def _batches(self, current: _Pass) -> list[Rows]:
        """All of this rank's, in one pass."""
        seed, replicas, rank, count = self._fixed_seed(), self._replicas or 1, self._own_rank(), len(self)
        if replicas == 1:
            batches = dealt(self._strata, count, np.random.default_rng([seed, current.epoch]))
            return of_length(batches, max(map(len, batches))) if rank_and_count()[1] > 1 else batches
        by_rank = shares(self._strata, replicas)
        batches = dealt(by_rank[rank], count, np.random.default_rng([seed, current.epoch, 1 + rank]))
        return of_length(batches, max(longest_batch(share, count) for share in by_rank))

    def _own_rank(self) -> int:
        if self._rank is not None or (self._replicas or 1) == 1:
            return self._rank or 0
        rank, count = rank_and_count()
        if count != self._replicas:
            raise ValueError(f"num_replicas is {self._replicas} and the world's size is {count}, so give rank too")
        return rank

    def _fixed_seed(self) -> int:
        if self._seed is None:
            self._seed = int(torch.empty((), dtype=torch.int64, device="cpu").random_())
        return self._seed
