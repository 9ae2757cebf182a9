"""Read the rows below a header with np.loadtxt, and name the line of any fault."""

import io
import re
import warnings
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Labels, as_number, number
from .header import Header, tighten


def read_rows(
    blocks: Iterable[str], header: Header, labels: Labels, decimal_comma: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """`blocks` are pieces of text that hold whole lines."""
    lines, name, width = _Lines(blocks, header), header.names[header.score_at], len(header.names)
    # Every column is read, since a surplus or absent cell would shift those that we want.
    converters: dict[int | str, Callable[[str], Any]] = {at: lines.unused_cell(at) for at in range(width)}
    converters[header.label_at] = labels.__getitem__
    converters[header.score_at] = partial(number, column=name, decimal_comma=True)
    if not decimal_comma:
        del converters[header.score_at]
    cells = [(str(at), "f8" if at == header.score_at else "i1") for at in range(width)]
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty table
            options: dict[str, Any] = {"quotechar": '"', "ndmin": 1, "encoding": None}
            table = np.loadtxt(chain.from_iterable(lines), cells, None, header.separator, converters, **options)
    except ValueError as error:
        raise _explained(error, lines, header, decimal_comma) from error
    if not table.size:
        raise ValueError("there are no rows below the header")
    scores = table[str(header.score_at)].copy()
    if not np.isfinite(scores[at := int(np.isfinite(scores).argmin())]):
        found = "NaN" if np.isnan(scores[at]) else "infinity"
        raise ValueError(f"row {lines.of_record(at)}: {name} is {found!r}, which is not a finite number")
    return scores, table[str(header.label_at)].copy()


def _explained(error: ValueError, lines: "_Lines", header: Header, decimal_comma: bool) -> ValueError:
    """NumPy counts records, where a user counts lines."""
    if wrong := re.search(r"(\d+) (?:were found )?at row (\d+);", str(error)):
        row, count, width = lines.of_record(int(wrong[2]) - 1), int(wrong[1]), len(header.names)
        cause = f"the header has {width} cells, but this row has {count}"
        if row < lines.current:
            cause += f"; it opens a quotation mark that runs on to row {lines.current}, so close or remove that"
        elif count > width:
            cause += "; give every column a name"
            cause += ", and if numbers have decimal commas, separate the columns with ';'" * (header.separator == ",")
    elif wrong := re.search(r"string .(.*?)['\"]? to \w+ at row (\d+), column (\d+)", str(error)):
        row, cause = lines.of_record(int(wrong[2])), str(error.__cause__ or f"{wrong[1][:40]!r} is not a plain number")
        if int(wrong[3]) - 1 == header.score_at and not decimal_comma:  # NumPy refused it, and no converter of ours
            try:
                number(wrong[1], header.names[header.score_at], decimal_comma=False)
            except ValueError as reason:
                cause = str(reason)
    else:
        return error
    return ValueError(f"row {row}: {cause}")


class _Lines:
    """Hands out lines, less a spreadsheet's padding, and remembers which of them begin no record."""

    def __init__(self, blocks: Iterable[str], header: Header):
        self._blocks, self._header, self._end = blocks, header, header.line
        self._unread: Iterator[str] = iter(())
        self._blank = array("q")
        self._breaks: Counter[int] = Counter()  # within each record of several lines, by its last line

    def __iter__(self) -> Iterator[Iterator[str]]:
        separator = self._header.separator
        mark = re.escape(separator or " ")
        cell = rf'(?:"[^"]*")*+[^{mark}\n]*+'
        surplus = re.compile(rf"(?m)^((?:{cell}{mark}){{{len(self._header.names) - 1}}}{cell})[{mark} ]+$")
        blank = re.compile(rf'\n(?=[{mark}\t \xa0"\n])(?:[{mark}\t \xa0]|"")*+(?=\n)')
        for block in self._blocks:
            text, blanks = blank.subn("\n", "\n" + tighten(block.replace("\N{MINUS SIGN}", "-"), separator))
            if separator and (f"{separator}\n" in text or (" " in text and f"{separator} \n" in text)):
                text = surplus.sub(lambda found: found[1], text)
            lines = io.StringIO(text[1:]).readlines()
            if blanks:
                self._blank.extend(at for at, line in enumerate(lines, self._end + 1) if line == "\n")
            self._unread, self._end = iter(lines), self._end + len(lines)
            yield self._unread

    @property
    def current(self) -> int:
        return self._end - length_hint(self._unread)

    def of_record(self, index: int) -> int:
        """The line on which a record starts."""
        continued = [end - back for end, breaks in self._breaks.items() for back in range(breaks)]
        line = self._header.line + 1 + index
        for skipped in sorted({*self._blank, *continued}):
            line += skipped <= line
        return line

    def unused_cell(self, at: int) -> Callable[[str], int]:
        """A converter. Two stray quotation marks make one legal cell of all the rows between them, so look inside."""
        header, width = self._header, len(self._header.names)
        separator = header.separator or " "

        def check(cell: str) -> int:
            if "\n" in cell:
                for line in f"{f'_{separator}' * at}_{cell}_{f'{separator}_' * (width - 1 - at)}".split("\n"):
                    cells = line.split(header.separator)
                    if len(cells) >= width and as_number(cells[header.score_at]) is not None:
                        raise ValueError(
                            f"it opens a quotation mark that runs on to row {self.current} and swallows the rows "
                            "between; close or remove that"
                        )
                self._breaks[self.current] += cell.count("\n")
            return 0

        return check
