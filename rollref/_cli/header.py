"""Find the header of a text file of scores, and settle how its rows are laid out."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from .columns import Columns, as_number, quoted

HEADER_WITHIN = 50  # lines
KINDS = (
    "rollref reads a text table with a header, or an .npz as from np.savez('scores.npz', score=scores, label=labels)"
)
_SEPARATORS = ",", ";", "\t", "|", None  # None is any run of spaces


class Header(NamedTuple):
    line: int  # counted from 1
    separator: str | None
    names: list[str]  # one for each cell of a row, even if it is empty
    score_at: int
    label_at: int

    def fits(self, cells: list[str]) -> bool:
        """Whether a row has a cell for each name. Empty ones past the last are a spreadsheet's padding."""
        return not "".join(self.names[len(cells) :] + cells[len(self.names) :]).strip()

    def with_row_names(self) -> "Header":
        """For rows that start with a cell which has no heading, as R's and pandas' do."""
        return self._replace(names=["", *self.names], score_at=self.score_at + 1, label_at=self.label_at + 1)


def records(lines: Iterable[str], separator: str | None) -> Any:
    """A `csv` reader."""
    if separator is None:
        lines = (" ".join(line.split()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator or " ", skipinitialspace=separator != " ")


def find_header(lines: list[str], columns: Columns) -> Header:
    """The last line that names both columns before any data. Lines above it are titles, even if they name both."""
    header = None
    for number, line in enumerate(lines[: HEADER_WITHIN + 1], 1):
        if header and (_wanted_cells(header, [line]) or _wanted_cells(header.with_row_names(), [line])):
            break
        header = next(filter(None, (_as_header(number, line, each, columns) for each in _SEPARATORS)), header)
    if header:
        return _layout(header, lines[header.line - 1], list(filter(str.strip, lines[header.line :])), columns)
    first = next(filter(str.strip, lines), "").strip()
    if not first:
        raise ValueError("the file is empty")
    hint = "if it has no header, add a first line that names each column, such as 'score,label'"
    hint += "; if it is not UTF-8 text, save it as 'CSV UTF-8'"
    raise ValueError(f"{columns.missing(f'its first row is {quoted(first, 80)}')}; {hint}. {KINDS}")


def _as_header(number: int, line: str, separator: str | None, columns: Columns) -> Header | None:
    names = [name.strip() for name in next(records([re.sub("^# *", "", line)], separator))]  # np.savetxt writes a '#'
    places = columns.find(names)
    return Header(number, separator, names, *places) if places else None


def _layout(plain: Header, title: str, rows: list[str], columns: Columns) -> Header:
    """A row may start with a name that has no heading, and two spaces may hold an empty cell between them."""
    firsts = [cells[0].strip() for cells in records(rows, plain.separator)]
    spaced = plain.separator is None and _as_header(plain.line, title, " ", columns)
    readings = [plain, spaced] if spaced else [plain]
    named = [header.with_row_names() for header in readings]
    counted = all(map(str.isdigit, firsts))  # as R and pandas name rows, unless they are told otherwise
    as_r_writes = all(line.startswith('"') for line in [title, *rows[:1]])

    if spaced and rows and title[: rows[0].find(firsts[0]) + len(firsts[0])].isspace():  # as under pandas' blank corner
        return _best([*named, spaced], rows) or named[0]
    if as_r_writes and counted and (best := _best(named, rows)):
        return best
    may_be_names = len(set(firsts)) == len(firsts) > 1 and (counted or not any(map(as_number, firsts)))
    # Whole numbers alone would not show a row name: 0,25,1 is as likely a decimal comma.
    likely = [each for each in named if not all(score.isdigit() for score, _ in _wanted_cells(each, rows).values())]
    best = _best(readings + likely if as_r_writes or may_be_names else readings, rows) or plain
    cells, rivals = _wanted_cells(best, rows), readings + named if may_be_names else readings
    if any(cells.get(at, pair) != pair for rival in rivals for at, pair in _wanted_cells(rival, rows).items()):
        raise ValueError(
            "its rows may start with a row name or hold an empty cell; give every column a name and a value"
        )
    return best


def _best(readings: list[Header], rows: list[str]) -> Header | None:
    """The first of those under which the most rows make sense, if any do."""
    best = max(readings, key=lambda header: len(_wanted_cells(header, rows)))
    return best if _wanted_cells(best, rows) else None


def _wanted_cells(header: Header, rows: list[str]) -> dict[int, tuple[str, str]]:
    """Each row's score and label under this reading, if most rows have a number and one of two labels there."""
    table = enumerate(records(rows, header.separator))
    pairs = {at: (cells[header.score_at], cells[header.label_at]) for at, cells in table if header.fits(cells)}
    labels = dict(Counter(label for _, label in pairs.values() if label.strip()).most_common(2))
    pairs = {at: pair for at, pair in pairs.items() if as_number(pair[0]) is not None and pair[1] in labels}
    return pairs if 2 * len(pairs) > len(rows) else {}
