"""Tables as LaTeX, sized for a 12pt report with a text width of 390pt."""

import re
import textwrap

from .ledger import Table
from .report import cells

_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$"}
_MATHS = {
    "delta": r"$\delta$",
    "epsilon = 0.05": r"$\varepsilon = 0.05$",
    "dL/db": "$dL/db$",
    "h = 1": "$h = 1$",
    "+-": r"$\pm$",
}
_LONG = 24  # rows; a longer table may break across pages


def latex_table(table: Table) -> str:
    """Needs the booktabs and longtable packages. A short table is a float, which keeps it with its caption."""
    rows = cells(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header = (
        " & ".join(_stacked(name, max(width, 10)) for name, width in zip(table.header, widths, strict=True)) + r" \\"
    )
    body = [" & ".join(map(_cell, row)) + r" \\" for row in rows]
    columns = ["r" if all(_NUMBER.fullmatch(cell) for cell in column) else "l" for column in zip(*rows, strict=True)]
    caption = rf"\caption{{{_cell(table.caption)}}}\label{{tab:rollref-{table.name}}}"
    letters = sum(
        max(width, *map(len, name.split() or [""])) + 2 for name, width in zip(table.header, widths, strict=True)
    )
    size = (
        ""
        if letters < 50
        else r"\footnotesize\setlength{\tabcolsep}{4pt}"
        if letters < 76
        else r"\scriptsize\setlength{\tabcolsep}{3.5pt}"
    )
    head = [r"\toprule", header, r"\midrule"]
    if len(rows) > _LONG:
        top = [
            rf"{{{size}",
            rf"\begin{{longtable}}{{@{{}}{''.join(columns)}@{{}}}}",
            caption + r" \\*",
            *head,
            r"\endfirsthead",
        ]
        lines = [
            *top,
            *head,
            r"\endhead",
            r"\bottomrule",
            r"\endfoot",
            *(row + "*" for row in body[:2]),
            *body[2:],
            r"\end{longtable}}",
        ]
    else:
        top = [
            r"\begin{table}[!htbp]",
            r"\centering",
            caption,
            rf"\medskip{size}",
            rf"\begin{{tabular}}{{@{{}}{''.join(columns)}@{{}}}}",
        ]
        lines = [*top, *head, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join([r"% Needs \usepackage{booktabs,longtable}", *lines, ""])


_NUMBER = re.compile(r"([-+]?\d[\d.]*)(?:e([-+]\d+))?")


def _stacked(name: str, width: int) -> str:
    lines = textwrap.wrap(name, width, break_long_words=False)
    return (
        _cell(name)
        if len(lines) < 2
        else r"\shortstack{" + r"\\".join(rf"\strut {_cell(line)}" for line in lines) + "}"
    )


def _cell(text: str) -> str:
    if number := _NUMBER.fullmatch(text):
        power = f"10^{{{int(number[2] or 0)}}}"
        return f"${text}$" if not number[2] else f"${power}$" if number[1] == "1" else rf"${number[1]}\times {power}$"
    if text == "b":
        return "$b$"
    text = re.sub(r"[\\^~<>|&%$#_{}]", lambda match: _ESCAPES.get(match[0], "\\" + match[0]), text)
    text = re.sub("|".join(map(re.escape, _MATHS)), lambda match: _MATHS[match[0]], text)
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", text)
