"""Read the rows below a header. `csv` decides what they mean, and np.loadtxt stands in where they are plain."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, tee
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .columns import Labels, as_number, number
from .header import Header, records

Rows = tuple[NDArray[Any], NDArray[Any]]  # scores and labels


class RowReader(NamedTuple):
    header: Header
    labels: Labels
    decimal_comma: bool
    more: Iterator[str]  # the lines after the latest block, for a quoted cell that runs past its end

    def blocks(self, blocks: Iterable[list[str]]) -> Iterator[Rows]:
        """The rows in each list of lines."""
        above = self.header.line
        for lines in blocks:
            rows, used = self._plain(lines) or self._one_by_one(lines, above)
            above += used
            yield rows

    def _plain(self, lines: list[str]) -> tuple[Rows, int] | None:
        """None unless each line is one whole row, with a finite score."""
        (_, separator, names, score_at, label_at), text = self.header, "".join(lines)
        # Unlike csv, NumPy sees no quotation mark after a space, and ends an open one where the block ends.
        if '"' in text and (f'{separator} "' in text or len(list(records([lines[-1], "x"], separator))) < 2):
            return None
        if self.decimal_comma or not text.strip():
            return None
        kinds = [(str(at), {score_at: "f8", label_at: "i1"}.get(at, "U1")) for at in range(len(names))]
        options: dict[str, Any] = {"comments": None, "quotechar": '"', "ndmin": 1, "encoding": None}
        with suppress(ValueError):
            table = np.loadtxt(
                lines, kinds, delimiter=separator, converters={label_at: self.labels.__getitem__}, **options
            )
            if table.size == len(lines) and np.isfinite(table[str(score_at)]).all():
                return (table[str(score_at)].copy(), table[str(label_at)].copy()), len(lines)
        return None

    def _one_by_one(self, lines: list[str], above: int) -> tuple[Rows, int]:
        """Passes over blank rows, and names the line of any fault. `above` counts the lines before these."""
        header, (parsed, written) = self.header, tee(chain(lines, self.more))
        reader, scores, marks = records(parsed, header.separator), [], []
        while (done := reader.line_num) < len(lines):
            try:
                cells = next(reader)
                own_lines = list(islice(written, reader.line_num - done))
                if "".join(cells).strip():
                    self._check_shape(cells, own_lines, above + reader.line_num)
                    scores.append(number(cells[header.score_at], header.names[header.score_at], self.decimal_comma))
                    marks.append(self.labels[cells[header.label_at]])
            except (ValueError, csv.Error) as error:
                hint = "" if header.separator else " (between runs of spaces, no cell can be empty or hold a space)"
                raise ValueError(f"row {above + done + 1}: {error}{hint}") from error
        return (np.array(scores, float), np.array(marks, np.int8)), done

    def _check_shape(self, cells: list[str], lines: list[str], last_line: int) -> None:
        """A quoted cell may span lines. But two stray quotation marks make one cell of all the rows between them."""
        header, width = self.header, len(self.header.names)
        if len(lines) > 1:
            unquoted = [line.replace('"', "").split(header.separator) for line in lines]
            rows = sum(len(each) >= width and as_number(each[header.score_at]) is not None for each in unquoted)
            if rows > 1 or not header.fits(cells) or "\n" in cells[header.label_at].strip():
                raise ValueError(f"it opens a quotation mark that runs on to row {last_line}; close or remove that")
        if not header.fits(cells):
            cause = f"the header has {width} cells, but this row has {len(cells)}"
            if len(cells) > width:
                cause += "; give every column a name, and with decimal commas, separate the columns with ';'"
            raise ValueError(cause)
