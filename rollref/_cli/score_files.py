"""Read scores and labels from a delimited text file or an .npz."""

import csv
import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._batch import MAX_SCORES

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 50  # lines
_WORDS = {"true": 1.0, "false": 0.0}


def read_scores(
    path: Path, score: str = "score", label: str = "label", *, decimal_comma: bool = False
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The two named columns or arrays. Names match whatever their case, surrounding spaces or a plural s."""
    if _same(score, label):
        raise ValueError(f"the score and label columns are both {score!r}; name two different columns")
    try:
        if path.suffix.lower() == ".npz":
            return _read_npz(path, score, label)
        return _read_table(path.read_text(encoding="utf-8-sig"), score, label, decimal_comma)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8', or as .npz") from error
    except (ValueError, EOFError, MemoryError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from error


def _read_npz(path: Path, score: str, label: str) -> tuple[NDArray[Any], NDArray[Any]]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        found = _find(archive.files, score, label)
        if found is None:
            raise ValueError(_missing(score, label, f"its arrays are {archive.files}"))
        sizes = [member.file_size for member in zipfile.ZipFile(file).infolist()]
        if any(sizes[at] > 8 * MAX_SCORES + 1024 for at in found):  # before inflating it
            raise ValueError(f"an array is beyond the limit of {MAX_SCORES:,} scores")
        return archive[archive.files[found[0]]], archive[archive.files[found[1]]]


def _read_table(text: str, score: str, label: str, decimal_comma: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    if text.count("\n") > MAX_SCORES + _HEADER_WITHIN:
        raise ValueError(f"it is beyond the limit of {MAX_SCORES:,} rows")
    lines = io.StringIO(text)
    start, separator, header, (score_at, label_at) = _header(lines, score, label)
    scores, labels = [], []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if not "".join(cells).strip():
                continue
            # Surplus or absent cells would shift the columns, so even those that we do not read must line up.
            if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
                suspect = separator == "," and len(cells) > len(header)
                hint = "; if numbers have decimal commas, separate the columns with ';'" * suspect
                raise ValueError(f"the header has {len(header)} cells, but this row has {len(cells)}{hint}")
            scores.append(_number(cells[score_at], score, decimal_comma))
            word = cells[label_at].strip().lower()
            labels.append(_WORDS[word] if word in _WORDS else _number(word, label, decimal_comma))
            if labels[-1] not in (0, 1, -1):
                raise ValueError(f"{label} is {word!r}, but must be 0/1, -1/+1 or TRUE/FALSE")
    except (ValueError, csv.Error) as error:
        raise ValueError(f"row {start + reader.line_num}: {error}") from error
    if not scores:
        raise ValueError("there are no rows below the header")
    return np.array(scores), np.array(labels)


def _header(lines: Iterator[str], score: str, label: str) -> tuple[int, str, list[str], tuple[int, int]]:
    """Read up to the first line that names both columns. It also settles the separator; lines above it are titles."""
    first = ""
    for number, line in zip(range(1, _HEADER_WITHIN + 1), lines, strict=False):
        first = first or line.strip()
        for separator in _SEPARATORS:
            names = next(csv.reader([line.rstrip().rstrip(separator)], delimiter=separator, skipinitialspace=True))
            # A title in words can mention both names, so spaces separate only a header that has nothing else.
            if (separator != " " or len(names) == 2) and (found := _find(names, score, label)):
                return number, separator, names, found
    raise ValueError(_missing(score, label, f"its first row is {first[:80]!r}") if first else "the file is empty")


def _find(names: list[str], score: str, label: str) -> tuple[int, int] | None:
    found = []
    for wanted in score, label:
        exact = [i for i, name in enumerate(names) if _same(name, wanted)]
        found.append(exact or [i for i, name in enumerate(names) if _same(name, wanted + "s")])
    if not all(found):
        return None
    for wanted, places in zip((score, label), found, strict=True):
        if len(places) > 1:
            raise ValueError(f"{len(places)} columns are named {wanted!r}; rename all but one")
    return found[0][0], found[1][0]


def _same(name: str, wanted: str) -> bool:
    return name.lstrip("#").strip().casefold() == wanted.strip().casefold()  # np.savetxt starts its header with '#'


def _missing(score: str, label: str, found: str) -> str:
    return f"found no columns {score!r} and {label!r} ({found}); name them with --score-column and --label-column"


def _number(cell: str, column: str, decimal_comma: bool) -> float:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if not text:
        raise ValueError(f"{column} is empty; fill it in or remove the row")
    # 1,234 and 1.234 each have two readings, so the user says which mark is the decimal one.
    if decimal_comma and "." in text:
        raise ValueError(f"{column} is {text!r}, with a point, but --decimal-comma was given")
    if not decimal_comma and re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", text):
        raise ValueError(f"{column} is {text!r}; if that is a decimal comma, pass --decimal-comma")
    try:
        value = float(text.replace(",", ".") if decimal_comma else text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{column} is {text[:40]!r}, which is not a finite number")
    return value
