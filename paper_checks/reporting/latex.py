"""Tables as LaTeX, sized for a 12pt report with a text width of 390pt."""

import re
import textwrap
from pathlib import Path

from rollref._output import write_whole

from ..ledger import Table
from .tables import cells

_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$"}
_MATHS = {
    "delta": r"$\delta$",
    "epsilon = 0.05": r"$\varepsilon = 0.05$",
    "dL/db": "$dL/db$",
    "h = 1": "$h = 1$",
    "+-": r"$\pm$",
}
_NUMBER = re.compile(r"([-+]?\d[\d.]*)(?:e([-+]\d+))?")
_LONG = 24  # rows; a longer table may break across pages
_NARROWEST_HEADING = 10  # letters; a heading is stacked to its column's width, but to no less than this
# The most letters across that fit the text width in each size, as found by compiling the tables.
_SIZES = {49: "", 75: r"\footnotesize\setlength{\tabcolsep}{4pt}"}
_SMALLEST = r"\scriptsize\setlength{\tabcolsep}{3.5pt}"
_MOST_LETTERS, _POINTS_A_LETTER = 100, 3.7  # in the smallest size. Past that, the first column's text is wrapped.
_FIRST_LINE = r"% Needs \usepackage{booktabs,longtable}"


def save_latex(table: Table, folder: Path) -> None:
    write_whole(folder / f"{table.name}.tex", latex_table(table).encode(), mark=_FIRST_LINE.encode())


def latex_table(table: Table) -> str:
    """Needs the booktabs and longtable packages. A short table is a float, which keeps it with its caption."""
    rows = cells(table)
    columns = list(zip(*rows, strict=True))
    widths = [max(map(len, column)) for column in columns]
    alignment = "".join("r" if all(map(_NUMBER.fullmatch, column)) else "l" for column in columns)
    if (excess := _letters(table, widths) - _MOST_LETTERS) > 0:
        alignment = f"p{{{_POINTS_A_LETTER * (widths[0] - excess):.0f}pt}}{alignment[1:]}"
    headings = [
        _stacked(name, max(width, _NARROWEST_HEADING)) for name, width in zip(table.header, widths, strict=True)
    ]
    head = [r"\toprule", " & ".join(headings) + r" \\", r"\midrule"]
    body = [" & ".join(map(_cell, row)) + r" \\" for row in rows]
    caption = rf"\caption{{{_cell(table.caption)}}}\label{{tab:rollref-{table.name}}}"
    layout = _across_pages if len(rows) > _LONG else _floating
    lines = layout(caption, _font_size(table, widths), f"@{{}}{alignment}@{{}}", head, body)
    return "\n".join([_FIRST_LINE, *lines, ""])


def _letters(table: Table, widths: list[int]) -> int:
    """Across the table. A column is as wide as its longest cell or word of heading, plus a gap."""
    longest_words = [max(map(len, name.split()), default=0) for name in table.header]
    return sum(max(pair) + 2 for pair in zip(widths, longest_words, strict=True))


def _font_size(table: Table, widths: list[int]) -> str:
    """The largest in which the table fits."""
    return next((size for most, size in _SIZES.items() if _letters(table, widths) <= most), _SMALLEST)


def _floating(caption: str, size: str, columns: str, head: list[str], body: list[str]) -> list[str]:
    top = [r"\begin{table}[!htbp]", r"\centering", caption, rf"\medskip{size}", rf"\begin{{tabular}}{{{columns}}}"]
    return [*top, *head, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]


def _across_pages(caption: str, size: str, columns: str, head: list[str], body: list[str]) -> list[str]:
    """A star after a row forbids a break there, which keeps the caption with the first rows."""
    first_head = [caption + r" \\*", *head, r"\endfirsthead"]
    later_pages = [*head, r"\endhead", r"\bottomrule", r"\endfoot"]
    rows = [*(row + "*" for row in body[:2]), *body[2:]]
    return [rf"{{{size}", rf"\begin{{longtable}}{{{columns}}}", *first_head, *later_pages, *rows, r"\end{longtable}}"]


def _stacked(name: str, width: int) -> str:
    """A heading, on several lines if it is wider than this."""
    lines = textwrap.wrap(name, width, break_long_words=False)
    if len(lines) < 2:
        return _cell(name)
    return r"\shortstack{" + r"\\".join(rf"\strut {_cell(line)}" for line in lines) + "}"


def _cell(text: str) -> str:
    """Numbers and symbols as mathematics, and all else as escaped text."""
    if number := _NUMBER.fullmatch(text):
        mantissa, exponent = number.groups()
        if not exponent:
            return f"${text}$"
        power = f"10^{{{int(exponent)}}}"
        return f"${power}$" if mantissa == "1" else rf"${mantissa}\times {power}$"
    if text == "b":
        return "$b$"
    text = re.sub(r"[\\^~<>|&%$#_{}]", lambda match: _ESCAPES.get(match[0], "\\" + match[0]), text)
    text = re.sub("|".join(map(re.escape, _MATHS)), lambda match: _MATHS[match[0]], text)
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", text)
