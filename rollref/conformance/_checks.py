"""The ways to put a backend to the test."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from unittest import SkipTest

from .._numerics.underflow import allows_underflow
from ._cases.case import Case, require_thesis_rule
from ._cases.suite import Declared, compiled, suite
from ._files import OPTIONS, AnyPath
from ._judging.asking import Backend
from ._report import Report, short_id
from ._results import Results
from ._run import run

_STATE_HINT = (
    "\n\nOne case cannot show a mistake of state, such as a stale cache, which would look like any stage's. "
    "conformance.check tests for those."
)


@allows_underflow
def check(
    backend: Backend,
    dtype: Any = "float32",
    *,
    profile: str = "strict",
    only: str | None = None,
    families: Sequence[Declared] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool = False,
    seed: int = 0,
    max_scores: int | None = None,
    generated: bool = True,
    expected_failures: Sequence[str] = (),
) -> Report:
    """Run a backend on the stored and the generated cases.

    Parameters
    ----------
    backend : callable
        Takes a `Case`, and returns a mapping with "loss" and "grad".
    dtype : str or dtype, optional
        The backend's precision: float32 or float64, or float16 or bfloat16 for float32 work that is rounded at the end.
    profile : {"strict", "bisection-1e-4"}, optional
        The second is only for a backend that stops solving once a rate is within 1e-4, as the thesis's code does.
    only : str, optional
        A regular expression that a case's id, or one of its tags, must match.
    families : sequence, optional
        All the families that the backend implements. "pinned" stands for KDE with any pair of bandwidths that a case
        gives. Every batch is then asked with each of these, and declining a case fails it.
    objectives : sequence of str, optional
        Those of "aoc", "tpr_at_fpr" and "fpr_at_tpr" that it implements.
    several_rates : bool, optional
        Whether `case.rate` may be a tuple, whose losses are averaged.
    seed : int, optional
        Chooses the generated cases.
    max_scores : int, optional
        Leaves out every batch that has more scores.
    generated : bool, optional
        If False, only the stored cases are asked.
    expected_failures : sequence of str, optional
        Regular expressions over ids. Failures that match are reported apart, and do not spoil `ok`. A pattern that
        matches no failure does spoil it.

    Returns
    -------
    Report
        Print it to read it.

    Examples
    --------
    >>> import numpy as np
    >>> from rollref import conformance
    >>> def backend(case):
    ...     return case.expected["loss"], -np.array(case.expected["grad"])
    >>> report = conformance.check(backend, only="^kde/skewed")
    >>> report.stages["gradient"] == report.failed, list(report.diagnoses)
    (True, ['constant factor -1 on the gradient'])
    """
    asked = suite(dtype, families, objectives, several_rates, seed, max_scores, generated)
    return run(backend, asked.cases(only), dtype, profile, asked, _patterns(expected_failures), live=True)


@allows_underflow
def check_results(
    path: AnyPath,
    dtype: Any = None,
    *,
    profile: str = "strict",
    only: str | None = None,
    families: Sequence[Declared] | None = None,
    objectives: Sequence[str] | None = None,
    several_rates: bool | None = None,
    seed: int | None = None,
    max_scores: int | None = None,
    generated: bool | None = None,
    expected_failures: Sequence[str] = (),
) -> Report:
    """Judge a results file, which holds the answers to exported cases.

    Parameters
    ----------
    path : str or path
        The JSON file.
    dtype, families, objectives, several_rates, seed, max_scores, generated
        As for `check`. By default they are the file's "dtype" and "suite".
    profile, only, expected_failures
        As for `check`.

    Returns
    -------
    Report
        Print it to read it.

    Examples
    --------
    >>> import json, pathlib
    >>> from rollref import conformance
    >>> results = [{"id": "kde/one-each/aoc", "loss": 0.5, "grad": [0, 0]}]
    >>> document = {"format": "rollref-results", "version": 6, "results": results}
    >>> _ = pathlib.Path("r.json").write_text(json.dumps(document))
    >>> conformance.check_results("r.json", only="kde/one-each/aoc").failed
    ['kde/one-each/aoc']
    """
    results = Results(path)
    given = dict(zip(OPTIONS, (families, objectives, several_rates, seed, max_scores, generated), strict=True))
    options: dict[str, Any] = results.options | {name: value for name, value in given.items() if value is not None}
    asked = suite(dtype or results.dtype, **options)
    chosen = list(filter(results.owes, asked.cases(only)))
    unlimited = asked._replace(max_scores=None, generated=True)
    results.check_ids([*chosen, *unlimited.unanswered()], chosen)
    report = run(results, chosen, asked.dtype, profile, asked, _patterns(expected_failures))
    return replace(report, warnings=report.warnings + results.warnings)


@allows_underflow
def assert_case(backend: Backend, case: Case, dtype: Any = None, *, profile: str = "strict") -> None:
    """Judge one case, for a test suite that has one test for each.

    Parameters
    ----------
    backend : callable
        Takes a `Case`, and returns a mapping with "loss" and "grad".
    case : Case
        One of those from `cases`.
    dtype : str or dtype, optional
        By default the case's, which is float32 unless `cases` was given another.
    profile : {"strict", "bisection-1e-4"}, optional
        The second is only for a backend that stops solving once a rate is within 1e-4, as the thesis's code does.

    Raises
    ------
    AssertionError
        If the case fails.
    unittest.SkipTest
        If the backend declines the case, or it is undecided. pytest also reports that as a skip.

    Examples
    --------
    >>> from rollref import conformance
    >>> conformance.assert_case(lambda case: (case.expected["loss"], case.expected["grad"]), conformance.cases()[0])
    """
    __tracebackhide__ = True
    require_thesis_rule(case.family)
    report = run(backend, [case], dtype or case.dtype, profile)
    if report.skipped:
        raise SkipTest(f"{short_id(case.id)}: {report.messages[case.id]}")
    if not report.ok:
        raise AssertionError(f"{report}{_STATE_HINT}")


def _patterns(given: Sequence[str] | None) -> list[re.Pattern[str]]:
    return [
        compiled("each of expected_failures", each) for each in ([given] if isinstance(given, str) else given or ())
    ]
