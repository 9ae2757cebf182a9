"""Test any ROLL backend against rollref, and learn which of its stages is wrong.

`check_with_logits` tests a port of `roll_with_logits`. Everything else here is for the thesis's losses.

For those, a backend is a function of a `Case`. It returns a mapping with the keys "loss" and "grad", and if it can
"thresholds" and "bandwidths" ("parameters" for the Gaussian and Beta). The tuples (loss, grad) and (loss, grad,
thresholds) serve too. It raises NotImplementedError to skip a case. `from_torch` and `from_jax` make one of a
differentiable function.
"""

# `_cases` makes the cases, `_judging` judges the answers and `_explaining` explains the failures.
from ._cases.case import Case as Case
from ._checks import assert_case as assert_case, check as check, check_results as check_results
from ._files import cases as cases, export as export
from ._frameworks import from_jax as from_jax, from_torch as from_torch
from ._own_batch import assert_matches as assert_matches
from ._report import Report as Report
from ._with_logits import check_with_logits as check_with_logits

__all__ = sorted(name for name, value in vars().items() if callable(value))
