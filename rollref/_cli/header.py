"""Find the header of a text file of scores. It also settles the separator."""

import re
from typing import NamedTuple

import numpy as np

from .columns import Columns, as_number

HEADER_WITHIN = 50  # lines
_SEPARATORS = ",", ";", "\t", "|", None  # None is any run of spaces


class Header(NamedTuple):
    line: int  # counted from 1
    separator: str | None
    names: list[str]
    score_at: int
    label_at: int


def find_header(lines: list[str], columns: Columns) -> Header:
    """The last line that names both columns before any data. Lines above it are titles, even if they name both."""
    header = None
    for number, line in enumerate(lines, 1):
        if header and _holds_data(split(line, header.separator), header):
            break
        for separator in _SEPARATORS:
            names = split(line.rstrip(f" \n{separator or ''}").removeprefix("" if separator else "#"), separator)
            if places := columns.find(names):
                header = Header(number, separator, [name.lstrip("#").strip() for name in names], *places)
                break
    if header is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        if not first:
            raise ValueError("the file is empty")
        found = f"its first row is {first[:80]!r}"
        if all(as_number(cell) is None for cell in re.split(r"[,;|\s]", first)):
            raise columns.missing(found)
        raise columns.missing(
            found,
            "if it has no header, add a first line that names each column, such as 'score,label', with the rows' "
            "separator; otherwise name them with --score-column and --label-column",
        )
    # R's write.table quotes the header and the row names, and gives the row names no heading.
    below = next((line for line in lines[header.line :] if line.strip()), "")
    cells = split(below.rstrip(f" \n{header.separator or ''}"), header.separator)
    if lines[header.line - 1].startswith('"') and below.startswith('"') and len(cells) == len(header.names) + 1:
        return header._replace(names=["", *header.names], score_at=header.score_at + 1, label_at=header.label_at + 1)
    return header


def _holds_data(cells: list[str], header: Header) -> bool:
    near = cells[header.score_at :][:2]  # row names move a score one place on
    return len(cells) >= len(header.names) and any(as_number(cell) is not None for cell in near)


def split(line: str, separator: str | None) -> list[str]:
    if not line.strip():
        return []
    line = tighten(line, separator)
    return np.loadtxt([line], object, None, separator, quotechar='"', ndmin=1, encoding=None).tolist()


def tighten(text: str, separator: str | None) -> str:
    """NumPy sees a quotation mark only right after the separator."""
    return text.replace(f'{separator} "', f'{separator}"') if separator and '"' in text else text
