"""Which columns of a user's file are meant, and what their cells say."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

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

    def missing(self, found: str, remedy: str = "name them with --score-column and --label-column") -> ValueError:
        return ValueError(f"found no columns {self.score!r} and {self.label!r} ({found}); {remedy}")


def same(name: str, wanted: str) -> bool:
    return name.lstrip("#").strip().casefold() == wanted.strip().casefold()  # np.savetxt starts its header with '#'


def as_number(cell: str) -> float | None:
    """With either decimal mark."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def number(cell: str, column: str, decimal_comma: bool) -> float:
    text = cell.strip()
    if not text:
        raise ValueError(f"{column} is empty; fill it in or remove the row")
    value = as_number(text)
    if value is None or not math.isfinite(value):
        raise ValueError(f"{column} is {text[:40]!r}, which is not a finite number")
    # 1,234 and 1.234 each have two readings, so the user says which mark is the decimal one.
    if re.search(r"\." if decimal_comma else ",", text):
        point, comma = (
            ", with a point, but --decimal-comma was given",
            "; if that is a decimal comma, pass --decimal-comma",
        )
        raise ValueError(f"{column} is {text!r}{point if decimal_comma else comma}")
    return value


class Labels(dict[str, int]):
    """Maps a label as written to 1, 0 or -1. Each spelling is worked out once, so a lookup costs no Python call."""

    def __init__(self, column: str, positive: str | None):
        self._column, self._positive = column, positive
        self._classes: dict[float | str, str] = {}

    def __missing__(self, cell: str) -> int:
        text, meaning = cell.strip(), _meaning(cell)
        if "\n" in text:
            raise ValueError(f"{self._column} opens a quotation mark that its row does not close")
        if meaning in ("", "na") or meaning != meaning:
            raise ValueError(f"{self._column} is {repr(text) if text else 'empty'}; fill it in or remove the row")
        if self._positive is None and meaning not in (0, 1, -1):
            raise ValueError(
                f"{self._column} is {text[:40]!r}, not 0/1, -1/+1 or TRUE/FALSE; "
                "name the positive label with --positive VALUE"
            )
        self._classes.setdefault(meaning, text[:40])
        if len(self._classes) > 2:
            first, second, third = self._classes.values()
            raise ValueError(f"{self._column} is {third!r}, a third class after {first!r} and {second!r}; keep two")
        self[cell] = int(meaning if self._positive is None else meaning == _meaning(self._positive))
        return self[cell]

    def check_found(self) -> None:
        if self._positive is not None and _meaning(self._positive) not in self._classes:
            found = " and ".join(map(repr, self._classes.values()))
            raise ValueError(f"--positive is {self._positive!r}, but {self._column} holds only {found}")


def _meaning(cell: str) -> float | str:
    word = cell.strip().casefold()
    value = _WORDS.get(word, as_number(word))
    return word if value is None else value
