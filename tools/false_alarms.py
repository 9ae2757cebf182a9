"""Check right backends over many seeds: `python -m tools.false_alarms [SEEDS] [numpy torch jax pairwise running]`."""

import sys
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from rollref import conformance
from tests.faulty_ports.port import Port, RunningSums

PORTS = {"pairwise": Port, "running": RunningSums}
LIMITS = {"running": 1024}  # past so many scores, the kit may ask for a better sum
SHOWN = {
    "every stage": ("loss", "grad", "thresholds", "bandwidths", "parameters"),
    "thresholds": ("loss", "grad", "thresholds"),
    "bandwidths": ("loss", "grad", "bandwidths", "parameters"),
    "neither": ("loss", "grad"),
}


def count(name: str, seeds: range) -> Counter[str]:
    """Verdicts in both precisions, for each choice of the stages shown. Prints each failure."""
    totals = Counter[str]()
    for seed in seeds:
        for dtype in "float32", "float64":
            backend = PORTS[name](getattr(np, dtype)).stages if name in PORTS else _example(name)
            answers: dict[str, Any] = {}
            for shown, keys in SHOWN.items():
                report = conformance.check(
                    _showing(keys, backend, answers), dtype, seed=seed, max_scores=LIMITS.get(name)
                )
                totals.update(passed=len(report.passed), undecided=len(report.undecided), failed=len(report.failed))
                for case_id in report.failed:
                    print(f"{name}, {dtype}, showing {shown}: {case_id}: {report.messages[case_id]}", flush=True)
    return totals


def _example(name: str) -> Any:
    return import_module(f"examples.{name}_backend").staged_backend


def _showing(keys: tuple[str, ...], backend: Callable[..., Any], answers: dict[str, Any]) -> Callable[..., Any]:
    """The backend with only these keys. It computes each case once, except the probes, which must really be asked."""

    def answer(case: conformance.Case) -> Any:
        if case.id not in answers or "/probe" in case.id:
            answers[case.id] = backend(case)
        return {key: value for key, value in answers[case.id].items() if key in keys}

    return answer


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 20)
    found = {name: count(name, seeds) for name in sys.argv[2:] or ("numpy", "torch", "jax", *PORTS)}
    print(*(f"{name}: {dict(totals)}" for name, totals in found.items()), sep="\n")
    sys.exit(any(totals["failed"] for totals in found.values()))
