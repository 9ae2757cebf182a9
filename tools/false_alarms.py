"""Check right backends over many seeds: `python -m tools.false_alarms [SEEDS] [numpy torch jax]`."""

import sys
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

from rollref import conformance


def count(name: str, seeds: range) -> Counter[str]:
    """Verdicts in both precisions, with and without thresholds. Prints each failure."""
    backend, totals = import_module(f"examples.{name}_backend").backend, Counter[str]()
    for seed in seeds:
        for dtype in "float32", "float64":
            answers: dict[str, Any] = {}
            for length in 3, 2:
                report = conformance.check(_remembering(backend, answers, length), dtype, seed=seed)
                totals.update(passed=len(report.passed), undecided=len(report.undecided), failed=len(report.failed))
                for id_ in report.failed:
                    print(name, dtype, "with" if length == 3 else "without", "thresholds:", id_, report.messages[id_])
    return totals


def _remembering(backend: Callable[..., Any], answers: dict[str, Any], length: int) -> Callable[..., Any]:
    def answer(case: conformance.Case) -> Any:
        if case.id not in answers:
            answers[case.id] = backend(case)
        return answers[case.id][:length]

    return answer


if __name__ == "__main__":
    found = {
        name: count(name, range(int((sys.argv[1:] or ["20"])[0]))) for name in sys.argv[2:] or ("numpy", "torch", "jax")
    }
    print(*(f"{name}: {dict(totals)}" for name, totals in found.items()), sep="\n")
    sys.exit(any(totals["failed"] for totals in found.values()))
