"""Phrases and tables that several claims give their evidence in."""

from collections import Counter

import numpy as np

from ..batches import Batch
from ..ledger import Table


def class_sums(sums: np.ndarray) -> str:
    return f"{sums[0]:.6g} over the negatives and {sums[1]:.6g} over the positives"


def witness_table(name: str, caption: str, sample: Batch, columns: dict[str, np.ndarray]) -> Table:
    """A row for each score, with these columns beside it."""
    rows = list(zip(sample.labels.tolist(), sample.scores, *columns.values(), strict=True))
    return Table(name, caption, ["label", "score", *columns], rows)


def tally(rows: list[list[str]]) -> str:
    """Of a table of differences, whose last column is the verdict."""
    counts = Counter(row[-1] for row in rows)
    return f"Of {len(rows)} differences: " + ", ".join(f"{counts[name]} {name}" for name in sorted(counts)) + "."
