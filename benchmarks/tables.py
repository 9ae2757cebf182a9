"""The benchmarks' tables: printed, and written each under its own heading into one Markdown file."""

import argparse
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rollref._output import write_whole

_TITLE = "# Benchmark tables"
_OPENING = f"{_TITLE}\n\nThe benchmarks write this page. [Accuracy and speed](../benchmarks.md) gives their method.\n"
Row = Sequence[str | float]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Row]

    def as_markdown(self) -> str:
        lines = [_line(self.header), "|---|" + "--:|" * (len(self.header) - 1)]
        for row in self.rows:
            if len(row) != len(self.header):
                raise ValueError(f"the row {row} does not fit the table {self.title!r}")
            lines.append(_line(row))
        return "\n".join([f"## {self.title}", "", *lines, ""])


def _line(cells: Row) -> str:
    return "| " + " | ".join(cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells) + " |"


def report(tables: Iterable[Table], path: Path | None) -> None:
    """As each is measured. It replaces the table of its title in the file, and the others stay."""
    for table in tables:
        print(table.as_markdown(), flush=True)
        if path:
            kept = re.findall(r"(?m)^(## (.*)\n\n(?:\|.*\n)+)", path.read_text() if path.exists() else "")
            sections = {title: text for text, title in kept} | {table.title: table.as_markdown()}
            write_whole(path, "\n".join([_OPENING, *sections.values()]).encode(), mark=_TITLE.encode())


def parser_with_out(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the tables into this Markdown file")
    return parser
