"""Test any ROLL backend against rollref, and learn why it differs.

A backend is a function of a `Case`. It returns (loss, grad) or (loss, grad, thresholds), or raises NotImplementedError
to skip the case.
"""

from ._cases import Case, cases, export
from ._checks import assert_case, assert_matches, check, check_results
from ._report import Report

__all__ = ["Case", "Report", "assert_case", "assert_matches", "cases", "check", "check_results", "export"]
