"""The ways to put a backend to the test."""

from collections.abc import Sequence
from typing import Any
from unittest import SkipTest

import numpy as np
from numpy.typing import ArrayLike

import rollref

from .._batch import check_objective
from .._families.protocol import Family
from .._numerics.underflow import allows_underflow
from ._case import Case, evaluate
from ._files import AnyPath, declaration, read_entries
from ._judge import as_array
from ._recipes import ISJ_RULES
from ._report import Report
from ._run import Backend, run
from ._suite import suite

_DEFAULT = rollref.KDE()
_ISJ_HINT = (
    "\n\nISJ counts distinct scores, and normalising in float32 can merge some. To rule that out, compare again with "
    "family=KDE(bandwidth=(h0, h1)), giving your own bandwidths."
)


@allows_underflow
def check(
    backend: Backend,
    dtype: Any = "float32",
    *,
    profile: str = "strict",
    only: str | None = None,
    families: Sequence[Any] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool = False,
    seed: int = 0,
) -> Report:
    """Run the backend on the stored and the generated cases, and return a `Report`.

    dtype: the backend's precision: float32, float64, or float16 or bfloat16 for float32 work rounded at the end.
    profile: "strict", or "bisection-1e-4" for a backend that stops at |F - p| < 1e-4.
    only: a regular expression that a case's id, or one of its tags, must match.
    families: all that the backend implements; "pinned" stands for KDE with any pair of bandwidths. Every batch is then
        asked with each of these, and declining a case fails it.
    objectives: those of "aoc", "tpr_at_fpr" and "fpr_at_tpr" that it implements.
    several_rates: whether `case.rate` may be a tuple, whose losses are averaged.
    seed: chooses the generated cases.

    >>> import numpy as np
    >>> from rollref import conformance
    >>> def backend(case):
    ...     return case.expected["loss"], -np.array(case.expected["grad"])
    >>> list(conformance.check(backend, only="^kde/").diagnoses)
    ['constant factor -1 on the gradient']
    """
    asked = suite(families, objectives, several_rates, seed, dtype)
    return run(backend, asked.cases(only), dtype, profile, asked)


@allows_underflow
def check_results(
    path: AnyPath,
    dtype: Any = None,
    *,
    profile: str = "strict",
    only: str | None = None,
    families: Sequence[Any] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool | None = None,
    seed: int | None = None,
) -> Report:
    """Judge a results file. The options are `check`'s, and default to the file's "dtype" and "suite".

    >>> import json, pathlib
    >>> from rollref import conformance
    >>> results = [{"id": "kde/one-each/aoc", "loss": 0.5, "grad": [0, 0]}]
    >>> document = {"format": "rollref-results", "version": 2, "results": results}
    >>> _ = pathlib.Path("r.json").write_text(json.dumps(document))
    >>> conformance.check_results("r.json", only="kde/one-each/aoc").failed
    ['kde/one-each/aoc']
    """
    document, entries = read_entries(path, "results")
    given: dict[str, Any] = {
        "families": families,
        "objectives": objectives,
        "several_rates": several_rates,
        "seed": seed,
    }
    options: dict[str, Any] = declaration(path, document) | {
        name: value for name, value in given.items() if value is not None
    }
    asked = suite(**options, dtype=dtype or document.get("dtype", "float32"))
    results = {entry["id"]: entry for entry in entries}
    # Version 1 had the stored cases alone. But a program of that time writes "version": 1 over whatever we export.
    generated = document["version"] > 1 or any("/seed" in id_ for id_ in results)
    chosen = asked.cases(only, generated=generated)
    known = {case.id for case in (asked.cases(generated=generated) if only else chosen)}
    for ids, problem in (
        ([id_ for id_ in results if id_ not in known], 'names unknown cases; copy "suite" from the exported file'),
        ([case.id for case in chosen if case.id not in results], 'lacks cases; to pass one over, give it a "skip"'),
        ([e["id"] for e in entries if not _complete(e)], 'has results without "loss" and "grad", "skip" or "error"'),
    ):
        if ids:
            more = f" and {len(ids) - 3} more" * (len(ids) > 3)
            raise ValueError(f"{path} {problem}: {', '.join(map(repr, ids[:3]))}{more}")

    def recorded(case: Case) -> Any:
        entry = results[case.id]
        if entry.get("error"):
            raise RuntimeError(entry["error"])
        if entry.get("skip"):
            raise NotImplementedError(entry["skip"])
        return entry["loss"], entry["grad"], entry.get("thresholds")

    return run(recorded, chosen, asked.dtype, profile)


@allows_underflow
def assert_case(backend: Backend, case: Case, dtype: Any = None, *, profile: str = "strict") -> None:
    """For one test per case. A declined or undecidable case raises unittest.SkipTest, which pytest also honours.

    `dtype` defaults to the case's, which is float32 unless `cases` was given another.

    >>> from rollref import conformance
    >>> conformance.assert_case(lambda case: (case.expected["loss"], case.expected["grad"]), conformance.cases()[0])
    """
    __tracebackhide__ = True
    report = run(backend, [case], dtype or case.dtype, profile)
    if report.skipped:
        raise SkipTest(f"{case.id}: {report.messages[case.id]}")
    if not report.ok:
        raise AssertionError(str(report))


@allows_underflow
def assert_matches(
    scores: ArrayLike,
    labels: ArrayLike,
    loss: Any,
    grad: ArrayLike,
    *,
    objective: str = "aoc",
    rate: Any = None,
    family: Family = _DEFAULT,
    thresholds: ArrayLike | None = None,
    dtype: Any = None,
    profile: str = "strict",
) -> None:
    """Compare a loss and gradient with rollref's, on your own batch. `dtype` defaults to the gradient's.

    A batch that cannot discriminate at that precision raises AssertionError too, and says so.

    >>> from rollref import KDE, conformance
    >>> point = {"objective": "tpr_at_fpr", "rate": 0.5, "family": KDE(1.0)}
    >>> conformance.assert_matches([-1, 1, 0], [0, 0, 1], 0.5, [0.125, 0.125, -0.25], **point)
    """
    __tracebackhide__ = True
    check_objective(objective, rate)
    values, marks, slopes = (x if np.ma.isMaskedArray(x) else as_array(x) for x in (scores, labels, grad))
    rate = rate if rate is None else as_array(rate)
    want = evaluate(values, marks, objective, rate, family)
    arrays = np.asarray(values, dtype=float).ravel(), np.asarray(marks).ravel()
    answer = loss, np.ravel(slopes) if np.shape(slopes) == want.grad.shape else slopes, thresholds
    case = Case("your batch", (), *arrays, objective, rate, family, {"loss": want.loss, "grad": want.grad.ravel()})
    del want  # its fits are large
    report = run(lambda _: answer, [case], dtype or getattr(grad, "dtype", np.asarray(slopes).dtype), profile)
    if not report.ok:
        suspect = report.failed and not report.diagnoses and family.bandwidth_rule in ISJ_RULES
        raise AssertionError(f"{report}{_ISJ_HINT if suspect else ''}")


def _complete(entry: dict[str, Any]) -> bool:
    return bool(entry.get("skip") or entry.get("error") or {"loss", "grad"} <= entry.keys())
