"""Where else people wait: checking a backend, and reading a file. Each measure returns (what, value) rows."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import rollref
from rollref import conformance
from rollref._cli.score_files import read_scores
from tests.faulty_ports import FAULTS
from tests.faulty_ports.port import Port

from .contenders import batch

Rows = list[tuple[str, float]]


def seconds(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def ratio(top: Callable[[], Any], bottom: Callable[[], Any], turns: int = 5) -> float:
    return median(seconds(top) / seconds(bottom) for _ in range(turns))


def peak_bytes(function: Callable[[], Any]) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def logits_check() -> Rows:
    def backend(scores: Any, labels: Any, **settings: Any) -> tuple[float, Any]:
        result = rollref.roll_with_logits(scores, labels, **settings)
        return result.loss, result.grad

    return [
        ("Seconds for `check_with_logits` of our own loss", seconds(partial(conformance.check_with_logits, backend)))
    ]


def default_check() -> Rows:
    backend = Port()
    if not conformance.check(backend).ok:
        raise RuntimeError("the NumPy port fails its check")
    green = partial(conformance.check, backend)
    rows = [("Seconds for the default check of the NumPy port", median(seconds(green) for _ in range(3)))]
    hidden = partial(conformance.check, lambda case: backend(case)[:2])
    for name in "rule_converted_to_a_logistic_scale", "plotting_positions_for_rates", "softmax_over_the_rates":
        red = partial(conformance.check, FAULTS[name].backend(("loss", "grad")))
        rows.append(
            (
                f"Time of a failing conformance check / a passing one, with wrong {FAULTS[name].stage}",
                ratio(red, hidden, turns=1),
            )
        )
    return rows


def assert_matches() -> Rows:
    def compare(scores: Any, labels: Any, loss: float, grad: Any) -> None:
        with suppress(AssertionError):
            conformance.assert_matches(scores, labels, loss, grad)

    large, smaller = batch("rollref", 10**6, 0), batch("rollref", 10**5, 0)
    right, near = rollref.aoc_loss(*large), rollref.aoc_loss(*smaller)
    accept = partial(conformance.assert_matches, *large, right.loss, right.grad)
    reject = partial(compare, *smaller, near.loss, near.grad * (1 + smaller[0] / 20))  # which no mistake explains
    return [
        ("Time of `assert_matches` / the loss, at 1,000,000", ratio(accept, partial(rollref.aoc_loss, *large))),
        ("Peak MB of `assert_matches` at 1,000,000", peak_bytes(accept) / 1e6),
        ("Seconds for `assert_matches` to reject an unexplained answer at 100,000", seconds(reject)),
    ]


def reading() -> Rows:
    rows: Rows = []
    with tempfile.TemporaryDirectory() as folder:
        path, n = Path(folder, "scores.csv"), 10**6
        for digits, form in (17, "%.17g,%d"), (6, "%.6g,%d"):
            np.savetxt(path, np.transpose(batch("rollref", n, 0)), form, header="score,label", comments="")
            found = ratio(partial(read_scores, path), partial(np.loadtxt, path, delimiter=",", skiprows=1))
            rows.append((f"Time to read {n:,} scores of {digits} digits / `np.loadtxt`", found))
        return [*rows, ("Peak bytes per row read", peak_bytes(partial(read_scores, path)) / n)]


MEASURES = logits_check, default_check, assert_matches, reading
