"""Ask a backend each case, and gather the verdicts in a report."""

import math
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ._case import Case, answered, copied
from ._coverage import untested
from ._diagnosis import diagnose
from ._judge import DECLINED, FAILED, PASSED, UNDECIDED, Trial, Verdict, as_trial, judge
from ._precision import Precision, precision
from ._recipes import Recipe
from ._reference import reference
from ._report import Report
from ._simplify import simplify
from ._suite import Suite

Backend = Callable[[Case], Any]


def run(backend: Backend, cases: list[Case], dtype: Any, profile: str, live: Suite | None = None) -> Report:
    """`live` is the suite of a backend that can be asked new cases."""
    limits = precision(dtype, profile)
    if not callable(backend):
        raise ValueError(f"backend must be a function of a case; got {backend!r}")
    verdicts, trials = {}, {}
    for case in cases:
        verdicts[case.id], trials[case.id] = _ask(backend, case, limits)

    def having(*statuses: str) -> list[str]:
        return [id_ for id_, verdict in verdicts.items() if verdict.status in statuses]

    failures, passes = ({id_: t for id_ in having(status) if (t := trials[id_])} for status in (FAILED, PASSED))
    with np.errstate(all="ignore"):
        diagnoses, advice = diagnose(failures, passes)
    messages = {id_: verdict.message for id_, verdict in verdicts.items() if verdict.message}
    lists = having(PASSED), having(FAILED), having(DECLINED, UNDECIDED), having(UNDECIDED)
    decided = [case for case in cases if verdicts[case.id].status in (PASSED, FAILED)]
    report = Report(limits.dtype, profile, *lists, messages, diagnoses, advice, untested(decided) if cases[1:] else [])
    unnamed = set(report.failed).difference(*diagnoses.values())
    return _simplified(report, backend, [c for c in cases if c.id in unnamed], limits, live) if live else report


def _ask(backend: Backend, case: Case, limits: Precision) -> tuple[Verdict, Trial | None]:
    try:
        returned = backend(copied(case, limits.dtype))
    except Exception as error:
        if not isinstance(error, NotImplementedError) or _from_a_framework(error):
            return Verdict(FAILED, f"the backend raised {type(error).__name__}: {error}"), None
        reason = f": {error}" if error.args else ""
        if "declared" in case.tags:
            return Verdict(FAILED, f"the backend declared this family and objective, but skips it{reason}"), None
        return Verdict(DECLINED, f"the backend skips it{reason}"), None
    if "generated" in case.tags:  # sums taken in order gather rounding like the root of their length
        growth = min(max(math.sqrt(case.scores.size / 512), 1), 8)
        limits = limits._replace(rate=growth * limits.rate, loss_floor=growth * limits.loss_floor)
    model = reference(case)
    with np.errstate(all="ignore"):  # a wild answer may overflow on its way to failing
        try:
            trial = as_trial(returned, model, limits)
        except ValueError as error:
            return Verdict(FAILED, str(error)), None
        try:
            return judge(trial, case.expected), trial
        except ValueError as error:  # a custom fit that cannot follow the tolerances
            return Verdict(UNDECIDED, f"cannot discriminate: {error}"), None


def _from_a_framework(error: Exception) -> bool:
    """PyTorch and JAX raise NotImplementedError for a missing derivative, which is no choice of the backend's."""
    frame = list(traceback.walk_tb(error.__traceback__))[-1][0]
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("torch", "jax")


def _simplified(report: Report, backend: Backend, unnamed: list[Case], limits: Precision, suite: Suite) -> Report:
    recipes = suite.recipes() if unnamed else {}
    candidates = [recipes[name] for case in unnamed if (name := case.id.split("/")[1]) in recipes]
    if not candidates:
        return report

    def status(recipe: Recipe) -> str:
        case = answered(suite.build(recipe)) if recipe.objective in suite.objectives else None
        return _ask(backend, case, limits)[0].status if case else DECLINED

    # A failure near the tolerance comes and goes with every factor, so try a few and keep the clearest.
    starts = sorted(candidates, key=lambda recipe: sum(recipe.sizes))
    starts = [recipe for recipe in starts if sum(recipe.sizes) <= 700] or starts[:1]
    found = [simplify(r, status, suite.build, suite.families is not None) for r in starts[:: 1 + len(starts) // 5]]
    simplest, needs = min(found, key=lambda pair: (len(pair[1]), pair[0].scores.size))
    case = answered(simplest)
    if not case or (verdict := _ask(backend, case, limits)[0]).status != FAILED:  # a backend with a memory
        return report
    return replace(report, simplest=case, needs=needs, messages=report.messages | {case.id: verdict.message})
