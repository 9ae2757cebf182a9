"""Which columns of a user's file are meant, and what their cells say."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._output import printable

_WORDS = {"true": 1.0, "false": 0.0}


class Columns(NamedTuple):
    score: str
    label: str

    def find(self, names: Sequence[str]) -> tuple[int, int] | None:
        """Their places. Names match whatever their case, surrounding spaces or a plural s."""
        found = []
        for wanted in self:
            exact = [i for i, name in enumerate(names) if same(name, wanted)]
            found.append(exact or [i for i, name in enumerate(names) if same(name, wanted + "s")])
        if not all(found):
            return None
        for wanted, places in zip(self, found, strict=True):
            if len(places) > 1:
                raise ValueError(f"{len(places)} columns are named {wanted!r}; rename all but one")
        return found[0][0], found[1][0]

    def missing(self, found: str) -> str:
        wanted = f"{quoted(self.score)} and {quoted(self.label)}"
        return f"found no columns {wanted} ({found}); name them with --score-column and --label-column"


def same(name: str, wanted: str) -> bool:
    return name.lstrip("#").strip().casefold() == wanted.strip().casefold()  # np.savetxt starts its header with '#'


def quoted(text: str, most: int = 40) -> str:
    """For a message: as it was written, where repr would double each backslash. Only what cannot print is escaped."""
    return f"'{printable(text[:most])}'"


def as_number(cell: str) -> float | None:
    """With either decimal mark. Python would also take 1_000 and other scripts' digits, which no program writes."""
    text = cell.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(text) if text.isascii() and "_" not in text else None
    except ValueError:
        return None


def number(cell: str, column: str, decimal_comma: bool) -> float:
    """1,234 and 1.234 each have two readings, so the user says which mark is the decimal one."""
    text, value = cell.strip(), as_number(cell)
    if not text:
        raise ValueError(f"{column} is empty; fill it in or remove the row")
    if value is None or not math.isfinite(value):
        raise ValueError(f"{column} is {quoted(text)}, which is not a finite number")
    if decimal_comma and "." in text:
        raise ValueError(f"{column} is {quoted(text)}, with a point, but --decimal-comma was given")
    if not decimal_comma and "," in text:
        raise ValueError(f"{column} is {quoted(text)}; if that is a decimal comma, pass --decimal-comma")
    return value


class Labels(dict[str, int]):
    """Maps a label as written to 1, 0 or -1. Each spelling is worked out once, so a lookup costs no Python call."""

    def __init__(self, column: str, positive: str | None):
        self._column, self._positive = column, positive
        self._classes: dict[float | str, str] = {}

    def __missing__(self, cell: str) -> int:
        text, meaning = cell.strip(), _meaning(cell)
        if meaning in ("", "na", "\\n") or meaning != meaning:  # \N is a database's null
            raise ValueError(f"{self._column} is {quoted(text) if text else 'empty'}; fill it in or remove the row")
        if self._positive is None and meaning not in (0, 1, -1):
            raise ValueError(
                f"{self._column} is {quoted(text)}, not 0/1, -1/+1 or TRUE/FALSE; "
                "name the positive label with --positive VALUE"
            )
        if meaning not in self._classes and len(self._classes) == 2:
            earlier = " and ".join(self._classes.values())
            raise ValueError(f"{self._column} is {quoted(text)}, a third class after {earlier}; keep two")
        self._classes.setdefault(meaning, quoted(text))
        self[cell] = int(meaning if self._positive is None else meaning == _meaning(self._positive))
        return self[cell]

    def could_hold(self, cell: str) -> bool:
        """Whether this is a label of the file's, or one that it could have."""
        others = (0, 1, -1) if self._positive is None else (_meaning(self._positive),)
        return _meaning(cell) in (*self._classes, *others) or (self._positive is not None and len(self._classes) < 2)

    def check_found(self) -> None:
        if self._positive is not None and _meaning(self._positive) not in self._classes:
            found = " and ".join(self._classes.values())
            raise ValueError(f"--positive is {quoted(self._positive)}, but {self._column} holds only {found}")


def _meaning(cell: str) -> float | str:
    word = cell.strip().casefold()
    value = _WORDS.get(word, as_number(word))
    return word if value is None else value
