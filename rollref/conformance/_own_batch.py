"""Judge one answer on a user's own batch, which may be one of rollref's answers that is not the thesis's."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Batch, as_batch
from .._families.kde import KDE
from .._families.protocol import Family, with_settings
from .._numerics.underflow import allows_underflow
from .._objectives import evaluate
from .._request import Request, request_named
from .._training.rescue import rescued_answer
from ._cases.case import ISJ_RULES, Case, require_thesis_rule
from ._judging.answer import BANDWIDTHS, KEYS, as_array
from ._precision import precision, rounded
from ._run import run

_MERGING = (
    "\n\nISJ counts distinct scores, and normalising in float32 merges {} of these. To rule that out, compare again "
    "with family=KDE(bandwidth=(h0, h1)), giving your own bandwidths."
)


@allows_underflow
def assert_matches(
    scores: ArrayLike,
    labels: ArrayLike,
    loss: Any,
    grad: ArrayLike,
    *,
    objective: str = "aoc",
    rate: Any = None,
    family: Family = KDE("isj"),
    thresholds: ArrayLike | None = None,
    bandwidths: ArrayLike | None = None,
    parameters: ArrayLike | None = None,
    dtype: Any = None,
    profile: str = "strict",
) -> None:
    """Compare a loss and a gradient with rollref's, on a batch of your own.

    Parameters
    ----------
    scores : array_like of shape (n,) or (n, 1)
        Finite numbers, higher for positives. They are never modified, and the work is done in float64.
    labels : array_like of shape (n,) or (n, 1)
        0/1, booleans or -1/+1, with both classes present.
    loss, grad : array_like
        Your backend's answer.
    objective : {"aoc", "tpr_at_fpr", "fpr_at_tpr"}, optional
        Which loss.
    rate : float or sequence of float, optional
        The FPR or the TPR that is held fixed. Several rates give the mean of their losses.
    family : KDE, Gaussian, Beta or Custom, optional
        By default the thesis's, `KDE("isj")`.
    thresholds, bandwidths, parameters : array_like, optional
        Your backend's earlier stages. Each stage is judged given those before it.
    dtype : str or dtype, optional
        By default the gradient's.
    profile : {"strict", "bisection-1e-4"}, optional
        The second is only for a backend that stops solving once a rate is within 1e-4, as the thesis's code does.

    Raises
    ------
    AssertionError
        If the answer is wrong, with the stage; or if the batch cannot tell a right answer from a wrong one at that
        precision. If the answer is that of rollref's default rule or of its rescue, the message says so.

    Examples
    --------
    >>> from rollref import KDE, conformance
    >>> point = {"objective": "tpr_at_fpr", "rate": 0.5, "family": KDE(1.0)}
    >>> conformance.assert_matches([-1, 1, 0], [0, 0, 1], 0.5, [0.125, 0.125, -0.25], **point)
    """
    __tracebackhide__ = True
    request = request_named(objective, rate)
    require_thesis_rule(family)
    values, marks, slopes = (x if np.ma.isMaskedArray(x) else as_array(x) for x in (scores, labels, grad))
    given = as_batch(values, marks)
    batch = given._replace(shape=given.scores.shape)  # flat, as a case is
    right = evaluate(request, batch, family)
    expected = {"loss": right.loss, "grad": right.grad}
    del right  # its fits are large
    case = Case("your batch", (), batch.scores, batch.positive, objective, request.rates or None, family, expected)
    slopes = np.ravel(slopes) if np.shape(slopes) == given.shape else slopes
    answer = dict(zip(KEYS, (loss, slopes, thresholds, bandwidths, parameters), strict=True))
    report = run(lambda _: answer, [case], dtype or getattr(grad, "dtype", np.asarray(slopes).dtype), profile)
    if report.ok:
        return
    seen = np.append(as_array(loss), slopes)
    if report.failed and (ours := _whose_answer(request, batch, family, seen, report.dtype)):
        raise AssertionError(ours)
    merged = np.unique(batch.scores).size - np.unique(rounded(batch.scores / (batch.scores.std() or 1), "float32")).size
    by_isj = family.bandwidth_rule in ISJ_RULES and any(BANDWIDTHS in heading for heading in report.smallest)
    raise AssertionError(f"{report}{_MERGING.format(merged) if merged and by_isj and not report.diagnoses else ''}")


def _whose_answer(request: Request, batch: Batch, family: Family, seen: np.ndarray, dtype: str) -> str:
    """A message if the loss and the gradient that were `seen` are those of "auto", of `roll_loss` or of both."""
    if seen.dtype.kind != "f" or seen.size != 1 + batch.scores.size:
        return ""
    near = precision(dtype).grad_floor + 2 * precision(dtype).rounding
    rules = [family, with_settings(family, bandwidth="auto")] if family.bandwidth_rule == "isj" else [family]
    for compute, used in product((evaluate, rescued_answer), rules):
        ours = compute(request, batch, used)
        abandoned_isj = used is not family and any(fit.reason for fit in ours.fits)
        names = ['the default rule "auto"'] * abandoned_isj + ["roll_loss's rescue"] * ours.rescued
        same_grad = np.abs(seen[1:] - ours.grad).max() <= near * np.abs(ours.grad).max()
        if names and same_grad and abs(seen[0] - ours.loss) <= near:
            return (
                f"This is rollref's own answer under {' and '.join(names)}, which on this batch departs from the "
                f"thesis. For the thesis's, call rollref.{request.objective}_loss with family={family!r}."
            )
    return ""
