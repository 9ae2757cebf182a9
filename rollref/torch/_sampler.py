"""Batches with both classes, for a DataLoader."""

from __future__ import annotations

import inspect
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Sampler

from .._batch import as_labels, whole_number
from .._training import batch_count, dealt
from ._ranks import rank_and_count, shared_seed


class StratifiedBatchSampler(Sampler[list[int]]):
    """For `DataLoader(batch_sampler=...)`: batches of at most `batch_size`, each with both classes.

    Every pass is shuffled anew, by PyTorch's seed, and has every sample. A class with fewer samples than there are
    batches is reused. In a process group the ranks share a pass in equal numbers of steps, and must all start it.

    >>> import rollref.torch
    >>> labels = [1, 1, 0, 0, 0, 0, 0, 0]
    >>> [sum(labels[i] for i in batch) for batch in rollref.torch.StratifiedBatchSampler(labels, 4)]
    [1, 1]
    """

    def __init__(self, labels: ArrayLike, batch_size: int):
        self._positive = as_labels(labels.detach().cpu().double() if isinstance(labels, Tensor) else labels)
        # Private, since Accelerate drops any batch that is shorter than a sampler's `batch_size`.
        self._batch_size = whole_number("batch_size", batch_size, least=2)

    def __len__(self) -> int:
        return len(self._own_batches())

    def __iter__(self) -> Iterator[list[int]]:
        batches = dealt(self._positive, self._count(), np.random.default_rng(shared_seed()))
        for at in self._own_batches():
            yield batches[at].tolist()

    def _count(self) -> int:
        """The batches of all ranks together."""
        ranks = rank_and_count()[1]
        return -(-batch_count(self._positive, self._batch_size) // ranks) * ranks

    def _own_batches(self) -> range:
        rank, ranks = rank_and_count()
        return range(self._count()) if ranks == 1 or self._shared_out_by_caller() else range(rank, self._count(), ranks)

    def _shared_out_by_caller(self) -> bool:
        """Accelerate wraps a batch sampler and keeps each rank's share of what it yields, without telling it.

        If we took a share too, most samples would be lost in silence. Only the call stack shows the wrapper.
        """
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            caller = getattr(frame.f_locals.get("self"), "__dict__", {})
            if caller.get("batch_sampler") is self and caller.get("num_processes", 1) > 1:
                return True
        return False
