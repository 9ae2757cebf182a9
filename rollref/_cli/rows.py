"""Read the rows below a header. `csv` decides what they mean, and np.loadtxt stands in where they are plain."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .columns import Labels, as_number, number
from .header import Header, records

Rows = tuple[NDArray[Any], NDArray[Any]]  # scores and labels
_COMMENT_MARKS = "#", "%", "//"
_MARKED = re.compile(rf"(?m)^[^\S\n]*({'|'.join(_COMMENT_MARKS)})")


class RowReader(NamedTuple):
    header: Header
    labels: Labels
    decimal_comma: bool
    more: Iterator[str]  # the lines after the latest block, for a quoted cell that runs past its end
    first_rows: dict[bool, int]  # the line of the first row that starts with a comment mark, and of the first without

    def blocks(self, blocks: Iterable[list[str]]) -> Iterator[Rows]:
        """The rows in each list of lines."""
        above = self.header.line
        for lines in blocks:
            rows, used = self._plain(lines, above) or self._one_by_one(lines, above)
            above += used
            yield rows

    def check_titles(self, lines: list[str]) -> None:
        """Refuses a line above the header that could be a row, as in a sorted file. The labels are known by now."""
        for line_number, line in enumerate(lines, 1):
            cells = next(records([line], self.header.separator))
            for header in self.header, self.header.with_row_names():
                score, label = (cells[at] if at < len(cells) else "" for at in (header.score_at, header.label_at))
                if header.fits(cells) and as_number(score) is not None and self.labels.could_hold(label):
                    raise ValueError(
                        f"row {line_number} could be data, but lies above the header in row {header.line}; move the "
                        "header to the top, or remove the row"
                    )

    def _note_mark(self, line: str, line_number: int) -> None:
        """A mark that starts every row is part of its first cell. On some rows alone, it may comment them out."""
        self.first_rows.setdefault(line.lstrip().startswith(_COMMENT_MARKS), line_number)
        if len(self.first_rows) > 1:
            raise ValueError(
                f"row {self.first_rows[True]} starts with a comment mark and row {self.first_rows[False]} does not; "
                "remove the row if it is commented out, and else put its first cell in quotation marks"
            )

    def _plain(self, lines: list[str], above: int) -> tuple[Rows, int] | None:
        """None unless each line is one whole row, with a finite score."""
        (_, separator, names, score_at, label_at), text = self.header, "".join(lines)
        # Unlike csv, NumPy sees no quotation mark after a space, and ends an open one where the block ends.
        if '"' in text and (f'{separator} "' in text or len(list(records([lines[-1], "x"], separator))) < 2):
            return None
        if not text.strip():
            return (np.empty(0), np.empty(0, np.int8)), len(lines)
        if self.decimal_comma or (any(mark[0] in text for mark in _COMMENT_MARKS) and _MARKED.search(text)):
            return None
        kinds = [(str(at), {score_at: "f8", label_at: "i1"}.get(at, "U1")) for at in range(len(names))]
        options: dict[str, Any] = {"comments": None, "quotechar": '"', "ndmin": 1, "encoding": None}
        try:
            table = np.loadtxt(
                lines, kinds, delimiter=separator, converters={label_at: self.labels.__getitem__}, **options
            )
        except ValueError:
            return None
        if table.size != len(lines) or not np.isfinite(table[str(score_at)]).all():
            return None
        self._note_mark(lines[0], above + 1)
        return (table[str(score_at)].copy(), table[str(label_at)].copy()), len(lines)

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
            if "".join(cells).strip():
                self._note_mark(own_lines[0], above + done + 1)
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
