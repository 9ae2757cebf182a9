"""Phrases and tables that several claims give their evidence in."""

import numpy as np

from ..batches import Batch
from ..ledger import Table


def class_sums(sums: np.ndarray) -> str:
    return f"{sums[0]:.6g} over the negatives and {sums[1]:.6g} over the positives"


def witness_table(name: str, caption: str, sample: Batch, columns: dict[str, np.ndarray]) -> Table:
    """A row for each score, with these columns beside it."""
    rows = list(zip(sample.labels.tolist(), sample.scores, *columns.values(), strict=True))
    return Table(name, caption, ["label", "score", *columns], rows)
