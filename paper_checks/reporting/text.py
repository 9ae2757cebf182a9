"""Outcomes for a terminal, and for programs."""

import textwrap
from collections.abc import Sequence
from typing import Any

from ..ledger import BASES, Outcome
from .tables import NOTATION, cells, summary, tables


def as_text(outcomes: Sequence[Outcome]) -> str:
    width = max(len(outcome.claim.id) for outcome in outcomes)
    lines = [f"{'claim':{width}}  {'verdict':24}  basis", "-" * (width + 40)]
    for outcome in outcomes:
        item = outcome.claim
        lines.append(f"{item.id:{width}}  {outcome.verdict:24}  {item.basis}")
        said = ("says", item.statement), ("true", item.true_version), ("found", outcome.evidence), ("note", item.note)
        for name, text in said:
            lines += textwrap.wrap(text, 110, initial_indent=f"    {name + ':':7}", subsequent_indent=" " * 11)
    for table in tables(outcomes):
        rows = [table.header, *cells(table)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", table.caption, *("  ".join(map(str.rjust, row, widths)) for row in rows)]
    legend = [f"{name}: {meaning}." for name, meaning in BASES.items()]
    return "\n".join([*lines, "", *textwrap.wrap(NOTATION, 110), *legend, summary(outcomes)])


def as_records(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    return [
        {name: getattr(item, name) for name in ("id", "label", "statement", "verdict", "basis", "true_version")}
        | {
            "note": item.note,
            "change": item.change and item.change._asdict(),
            "confirmed": confirmed,
            "evidence": evidence,
            "table": table and {"header": table.header, "rows": table.rows},
        }
        for item, confirmed, evidence, table in outcomes
    ]
