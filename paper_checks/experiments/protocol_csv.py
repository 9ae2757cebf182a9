"""Every seed's result of `protocol_design`, as CSV. The tables are computed from this text alone."""

import csv
import io
import math
from collections.abc import Iterator

from .protocol_design import Arm, Target
from .protocol_runs import Run

_COLUMNS = ["model", "loss", "target", "data", "seed", *Run._fields]

Place = tuple[Arm, str, str, int]  # a run's arm, target, data set and seed


def as_csv(runs: list[tuple[Arm, Target, str, int, Run]]) -> str:
    """From each run's arm, target, data set, seed and result."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    writer.writerows([*arm, *map(str, place), *(f"{value:.6g}" for value in run)] for arm, *place, run in runs)
    return text.getvalue()


def from_csv(text: str) -> dict[Place, Run]:
    runs = {}
    for line, cells in _records(text):
        seed, *values = (_number(line, name, cells[name]) for name in ("seed", *Run._fields))
        if not seed.is_integer():
            raise ValueError(f"line {line}: seed is {cells['seed']!r}, which is not a whole number")
        place = Arm(cells["model"], cells["loss"]), cells["target"], cells["data"], int(seed)
        if place in runs:
            raise ValueError(f"line {line} repeats the arm, target, data set and seed of an earlier line")
        runs[place] = Run._make(values)
    if not runs:
        raise ValueError("there are no runs below the header")
    return runs


def _records(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each filled row below the header, with its line number. The header is the first row that names every column."""
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = filter(any, ([cell.strip() for cell in row] for row in reader))
        for header in ([cell.lower() for cell in row] for row in rows):
            if set(_COLUMNS) <= set(header):
                for row in rows:
                    if len(row) != len(header):
                        raise ValueError(f"line {reader.line_num} has {len(row)} cells, and the header {len(header)}")
                    yield reader.line_num, dict(zip(header, row, strict=True))
                return
    raise ValueError(f"these are not runs of the present design, since no line names its columns: {','.join(_COLUMNS)}")


def _number(line: int, name: str, cell: str) -> float:
    try:
        if math.isfinite(value := float(cell)):
            return value
    except ValueError:
        pass
    raise ValueError(f"line {line}: {name} is {cell!r}, which is not a finite number")
