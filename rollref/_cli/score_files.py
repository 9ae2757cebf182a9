"""Read scores and labels from a delimited text file or an .npz.

Every line that is not blank is read as a row, or is the header, or could not be a row. Otherwise the run stops, and
names the line.
"""

import csv
import gzip
import io
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._batch import MAX_SCORES
from .columns import Columns, Labels, same
from .header import HEADER_WITHIN, KINDS, find_header
from .progress import progress
from .rows import RowReader

_BLOCK = 2**16  # characters
_LONGEST_LINE = 10**7
_OTHER_KINDS = ".npy", ".json", ".jsonl"  # no advice about headers or encodings can help with these
_MOST_COMPRESSION = 1032  # the most by which gzip can shrink a file


class ScoreFile(NamedTuple):
    scores: NDArray[Any]
    labels: NDArray[Any]
    columns: Columns  # as the file spells them


def read_scores(
    path: Path, score: str = "score", label: str = "label", *, decimal_comma: bool = False, positive: str | None = None
) -> ScoreFile:
    """The two named columns or arrays. The path - is standard input."""
    if same(score, label):
        raise ValueError(f"the score and label columns are both {score!r}; name two different columns")
    piped, columns, labels = str(path) == "-", Columns(score, label), Labels(label, positive)
    name = "standard input" if piped else path
    try:
        with open(0 if piped else path, "rb", closefd=not piped) as file:
            if path.suffix.lower() == ".npz":
                found = _read_npz(file, columns, None if positive is None else labels)
            else:
                found = _read_text(file, path.suffix.lower() == ".gz", columns, labels, decimal_comma)
        labels.check_found()
    except (ValueError, EOFError, MemoryError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        cause = f"this kind of file is not read. {KINDS}" if path.suffix.lower() in _OTHER_KINDS else error
        raise ValueError(f"{name}: {cause}") from error
    return found


def _read_npz(file: IO[bytes], columns: Columns, labels: Labels | None) -> ScoreFile:
    try:
        with zipfile.ZipFile(file) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            if (places := columns.find(names)) is None:
                raise ValueError(columns.missing(f"its arrays are {names}"))
            members = [archive.infolist()[at] for at in places]
            for member in members:
                _check_size(archive, member)
            # Only a member that is read to its end has its checksum tested.
            scores, marks = (np.lib.format.read_array(io.BytesIO(archive.read(member))) for member in members)
    except Exception as error:  # damage to an archive surfaces as a dozen kinds of exception
        plain = type(error) is ValueError
        raise ValueError(str(error) if plain else f"it is damaged, or no .npz ({error})") from error
    if labels is not None:
        values, which = np.unique(marks, return_inverse=True)
        marks = np.array([labels[value] for value in values.astype(str).tolist()])[which].reshape(marks.shape)
    elif marks.dtype.kind in "SU" or (np.unique(marks).size == 2 and not np.isin(marks, (0, 1, -1)).all()):
        raise ValueError(
            f"{columns.label} is not 0/1, -1/+1 or booleans; name the positive label with --positive VALUE"
        )
    return ScoreFile(scores, marks, Columns(*(names[at] for at in places)))


def _check_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """By what the array says of itself, before it is inflated."""
    with archive.open(member) as stream:
        first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape = read_header(stream)[0]
    if max(math.prod(shape), *shape, 0) > MAX_SCORES or member.file_size > 8 * MAX_SCORES + 1024:
        raise ValueError(f"an array is beyond the limit of {MAX_SCORES:,} scores")


def _read_text(file: IO[bytes], zipped: bool, columns: Columns, labels: Labels, decimal_comma: bool) -> ScoreFile:
    size = os.fstat(file.fileno()).st_size if file.seekable() else 0
    if size * (_MOST_COMPRESSION if zipped else 1) > MAX_SCORES:
        start = file.tell()
        _count_lines(gzip.GzipFile(fileobj=file) if zipped else file)
        file.seek(start)
    with (
        io.TextIOWrapper(
            gzip.GzipFile(fileobj=file) if zipped else file, encoding="utf-8-sig", errors="surrogateescape"
        ) as text,
        progress("reading", total=size or None, unit="B", unit_scale=True) as bar,
    ):
        csv.field_size_limit(_LONGEST_LINE)
        lines = iter(lambda: _line(text), "")
        top = list(islice(lines, 2 * HEADER_WITHIN))  # with some rows, to settle their layout
        header = find_header(top, columns)
        blocks = _blocks(text, lambda block: bar.update(file.tell() - bar.n if size else len(block)))
        reader = RowReader(header, labels, decimal_comma, lines, {})
        scores, marks = map(np.concatenate, zip(*reader.blocks(chain([top[header.line :]], blocks)), strict=True))
    reader.check_titles(top[: header.line - 1])
    if not scores.size:
        raise ValueError("there are no rows below the header")
    return ScoreFile(scores, marks, Columns(header.names[header.score_at], header.names[header.label_at]))


def _blocks(text: IO[str], advance: Callable[[str], object]) -> Iterator[list[str]]:
    """The rest of the text, in lists of whole lines."""
    count = 0
    while block := text.read(_BLOCK):
        block += "" if block.endswith("\n") else _line(text) or "\n"
        _check_count(count := count + block.count("\n"))
        advance(block)
        yield io.StringIO(block).readlines()


def _line(text: IO[str]) -> str:
    """The next line with its newline, or an empty string at the end."""
    line = text.readline(_LONGEST_LINE + 1)
    if len(line) > _LONGEST_LINE:
        raise ValueError(f"a line is beyond the limit of {_LONGEST_LINE:,} characters")
    return line and line.removesuffix("\n") + "\n"


def _count_lines(file: Any) -> None:
    """Counting takes a small part of the time that parsing would. It leaves a line that is too long to the reader."""
    lines = 0
    while found := max(map(file.read(2 * _LONGEST_LINE).count, b"\n\r")):
        _check_count(lines := lines + found)


def _check_count(lines: int) -> None:
    if lines > MAX_SCORES + HEADER_WITHIN:
        raise ValueError(f"it is beyond the limit of {MAX_SCORES:,} rows")
