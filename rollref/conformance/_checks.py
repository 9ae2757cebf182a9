"""Run a backend, or read its answers, and judge each case."""

import re
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any
from unittest import SkipTest

import numpy as np
from numpy.typing import ArrayLike

import rollref

from ._cases import AnyPath, Case, cases, read_entries
from ._diagnosis import Failure, Trial, diagnose
from ._judge import DECLINED, FAILED, PASSED, UNDECIDED, Verdict, as_answer, as_array, judge, precision
from ._reference import reference
from ._report import Report

Backend = Callable[[Case], Any]
_DEFAULT = rollref.KDE()
_ISJ_RULES = ("isj", "isj-logistic", "kdepy")
_ISJ_HINT = (
    "\n\nISJ counts distinct scores, and normalising in float32 can merge some. To rule that out, compare again with "
    "family=KDE(bandwidth=(h0, h1)), giving your own bandwidths."
)


def check(backend: Backend, dtype: Any = "float32", *, profile: str = "strict", only: str | None = None) -> Report:
    """Run the backend on every case, or on those whose id or a tag matches the regular expression `only`.

    dtype: the precision that the backend works in.
    profile: "strict", or "bisection-1e-4" for a backend that stops at |F - p| < 1e-4.
    """
    return _run(backend, _select(only), dtype, profile)


def check_results(path: AnyPath, dtype: Any = None, *, profile: str = "strict", only: str | None = None) -> Report:
    """Judge a results file. `dtype` defaults to the file's, or else float32."""
    document, entries = read_entries(path, "results")
    results, chosen = {entry["id"]: entry for entry in entries}, _select(only)
    known = {case.id for case in cases()}
    for ids, problem in (
        ([id_ for id_ in results if id_ not in known], "names unknown cases; export them afresh"),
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

    return _run(recorded, chosen, dtype or document.get("dtype", "float32"), profile)


def assert_case(backend: Backend, case: Case, dtype: Any = "float32", *, profile: str = "strict") -> None:
    """For one test per case. A declined or undecidable case raises unittest.SkipTest, which pytest also honours."""
    __tracebackhide__ = True
    report = _run(backend, [case], dtype, profile)
    if report.skipped:
        raise SkipTest(f"{case.id}: {report.messages[case.id]}")
    if not report.ok:
        raise AssertionError(str(report))


def assert_matches(
    scores: ArrayLike,
    labels: ArrayLike,
    loss: Any,
    grad: ArrayLike,
    *,
    objective: str = "aoc",
    rate: Any = None,
    family: Any = _DEFAULT,
    thresholds: ArrayLike | None = None,
    dtype: Any = None,
    profile: str = "strict",
) -> None:
    """Compare a loss and gradient with rollref's, on your own batch. `dtype` defaults to the gradient's.

    A batch that cannot discriminate at that precision raises AssertionError too, and says so.
    """
    __tracebackhide__ = True
    if objective not in ("aoc", "tpr_at_fpr", "fpr_at_tpr") or (rate is None) != (objective == "aoc"):
        raise ValueError(
            f"objective must be 'aoc', or 'tpr_at_fpr' or 'fpr_at_tpr' with a rate; got {objective!r} and rate {rate!r}"
        )
    values, marks, slopes = (x if np.ma.isMaskedArray(x) else as_array(x) for x in (scores, labels, grad))
    want = getattr(rollref, f"{objective}_loss")(values, marks, *[rate] * (rate is not None), family=family)
    expected = {"loss": want.loss, "grad": want.grad.ravel()}
    arrays = np.asarray(values, dtype=float).ravel(), np.asarray(marks).ravel()
    answer = loss, np.ravel(slopes) if np.shape(slopes) == want.grad.shape else slopes, thresholds
    case = Case("your batch", (), *arrays, objective, rate, family, expected)
    report = _run(lambda _: answer, [case], dtype or np.asarray(slopes).dtype, profile)
    if not report.ok:
        suspect = report.failed and not report.diagnoses and getattr(family, "bandwidth", None) in _ISJ_RULES
        raise AssertionError(f"{report}{_ISJ_HINT if suspect else ''}")


def _complete(entry: dict[str, Any]) -> bool:
    return bool(entry.get("skip") or entry.get("error") or {"loss", "grad"} <= entry.keys())


def _select(only: str | None) -> list[Case]:
    try:
        pattern = re.compile(only or "")
    except re.error as error:
        raise ValueError(f"only must be a regular expression, but {only!r} is not: {error}") from error
    chosen = [case for case in cases() if any(map(pattern.search, (case.id, *case.tags)))]
    if not chosen:
        raise ValueError(f"no case has an id or a tag that matches {only!r}")
    return chosen


def _run(backend: Backend, chosen: Iterable[Case], dtype: Any, profile: str) -> Report:
    limits = precision(dtype, profile)
    if not callable(backend):
        raise ValueError(f"backend must be a function of a case; got {backend!r}")
    verdicts, failures = {}, {}
    for case in chosen:
        model = reference(case)
        try:
            returned = backend(deepcopy(case))  # the backend may write into its arrays
        except NotImplementedError as error:
            verdicts[case.id] = Verdict(DECLINED, f"the backend skips it{f': {error}' if error.args else ''}")
            continue
        except Exception as error:
            verdicts[case.id] = Verdict(FAILED, f"the backend raised {type(error).__name__}: {error}")
            continue
        try:
            trial = Trial(model, as_answer(returned, model), limits)
        except ValueError as error:
            verdicts[case.id] = Verdict(FAILED, str(error))
            continue
        with np.errstate(all="ignore"):  # a wild answer may overflow on its way to failing
            verdicts[case.id] = verdict = judge(*trial[:3], stored=case.expected)
        if verdict.status == FAILED:
            failures[case.id] = Failure(trial, verdict)

    def having(*statuses: str) -> list[str]:
        return [id_ for id_, verdict in verdicts.items() if verdict.status in statuses]

    with np.errstate(all="ignore"):
        diagnoses = diagnose(failures)
    messages = {id_: verdict.message for id_, verdict in verdicts.items() if verdict.message}
    lists = having(PASSED), having(FAILED), having(DECLINED, UNDECIDED), having(UNDECIDED)
    return Report(limits.dtype, profile, *lists, messages, diagnoses)
