"""What every format of the report has: its notation, its count of verdicts and its tables."""

from collections import Counter
from collections.abc import Sequence

from ..ledger import CONDITION, EMPIRICAL, HOLDS, NOT_AS_WRITTEN, Outcome, Table

NOTATION = (
    "W is the batch with negatives {-1, 0, 2} and positives {1, 3}, at FPR 0.25 where a rate is needed. Bandwidths "
    "follow Silverman's rule unless stated, and v = 1/h."
)


def summary(outcomes: Sequence[Outcome]) -> str:
    """A verdict counts only where this run confirmed it."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    names = "CONTRADICTED", HOLDS, CONDITION, NOT_AS_WRITTEN, EMPIRICAL, "stored", "not run"
    return f"Claims: {len(outcomes)} ({'; '.join(f'{name}: {counts[name]}' for name in names if counts[name])})."


def tables(outcomes: Sequence[Outcome]) -> list[Table]:
    """Those that a report prints."""
    return [outcome.table for outcome in outcomes if outcome.table and not outcome.table.latex_only]


def verdict_table(outcomes: Sequence[Outcome]) -> Table:
    rows = [[outcome.claim.id, outcome.verdict, outcome.claim.basis] for outcome in outcomes]
    return Table("claims", "Verdicts on the thesis's claims.", ["claim", "verdict", "basis"], rows)


def cells(table: Table) -> list[list[str]]:
    """The rows as text. Where there are few digits, trailing zeros are kept, as the thesis prints them."""
    form = f".{table.digits}g" if table.digits >= 6 else f"#.{table.digits}g"
    return [[format(cell, form) if isinstance(cell, float) else str(cell) for cell in row] for row in table.rows]
