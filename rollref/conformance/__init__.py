"""Test any ROLL backend against rollref, and learn why it differs.

A backend is a function of a `Case`. It returns (loss, grad) or (loss, grad, thresholds), or raises NotImplementedError
to skip the case. `from_torch` and `from_jax` make one of a function that returns just a loss.
"""

from ._case import Case
from ._checks import assert_case, assert_matches, check, check_results
from ._files import cases, export
from ._frameworks import from_jax, from_torch
from ._report import Report

__all__ = [
    "Case",
    "Report",
    "assert_case",
    "assert_matches",
    "cases",
    "check",
    "check_results",
    "export",
    "from_jax",
    "from_torch",
]
