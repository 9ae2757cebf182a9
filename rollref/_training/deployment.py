"""A threshold to deploy, with a guarantee on its false positive rate or its true positive rate."""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincc

from .._batch import MAX_SCORES, Floats, as_column, one_rate, require_classes
from .columns import as_ignore_index, as_table


def threshold_for_fpr(
    scores: ArrayLike, labels: ArrayLike, fpr: float, *, confidence: float = 0.95, ignore_index: float | None = None
) -> float:
    """The lowest negative score t such that `score > t` has a true FPR of at most `fpr`, with that confidence.

    This is the order statistic of Tong, Feng and Li (2018), and is not in the thesis. Of n independent negatives, the
    one with m above it has a true FPR above `fpr` with probability at most P(Binomial(n, fpr) <= m). We take the
    largest m for which that is at most 1 - confidence. Ties only make it safer.

    Parameters
    ----------
    scores, labels : array_like
        Independent samples, held out from training and from every choice of the model. Positives are not needed.
    fpr : float
        The highest true FPR to allow.
    confidence : float, optional
        The probability with which the guarantee holds.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out.

    Returns
    -------
    float
        The threshold t. Flag the scores with `score > t`.

    Raises
    ------
    ValueError
        If there are fewer than ln(1 - confidence) / ln(1 - fpr) negatives.

    Examples
    --------
    >>> import numpy as np, rollref
    >>> rollref.threshold_for_fpr(np.arange(1000), np.zeros(1000), fpr=0.05)
    961.0
    """
    rate, confidence = one_rate("fpr", fpr), one_rate("confidence", confidence)
    negatives = _scores_of_class(0, scores, labels, ignore_index)
    goal = f"an FPR of at most {rate} with confidence {confidence}"
    return _order_statistic(negatives, rate, confidence, goal, "negatives", "a higher FPR")


def threshold_for_tpr(
    scores: ArrayLike, labels: ArrayLike, tpr: float, *, confidence: float = 0.95, ignore_index: float | None = None
) -> float:
    """The highest positive score t such that `score >= t` has a true TPR of at least `tpr`, with that confidence.

    It is `threshold_for_fpr` in a mirror, so the comparison is `>=` here, and `>` there. Ties only make it safer.

    Parameters
    ----------
    scores, labels : array_like
        Independent samples, held out from training and from every choice of the model. Negatives are not needed.
    tpr : float
        The lowest true TPR to allow.
    confidence : float, optional
        The probability with which the guarantee holds.
    ignore_index : float, optional
        Entries with this label, which may be NaN, are left out.

    Returns
    -------
    float
        The threshold t. Flag the scores with `score >= t`.

    Raises
    ------
    ValueError
        If there are fewer than ln(1 - confidence) / ln(tpr) positives.

    Examples
    --------
    >>> import numpy as np, rollref
    >>> rollref.threshold_for_tpr(np.arange(1000), np.ones(1000), tpr=0.95)
    38.0
    """
    rate, confidence = one_rate("tpr", tpr), one_rate("confidence", confidence)
    positives = _scores_of_class(1, scores, labels, ignore_index)
    goal = f"a TPR of at least {rate} with confidence {confidence}"
    return -_order_statistic(-positives, 1 - rate, confidence, goal, "positives", "a lower TPR")


def _scores_of_class(label: int, scores: ArrayLike, labels: ArrayLike, ignore_index: float | None) -> Floats:
    table = as_table(as_column("scores", scores), labels, as_ignore_index(ignore_index), None)
    (column,) = table.columns
    require_classes(column.positive, needs=(label,), rows=table.shape[0])
    return column.scores[column.positive == label]


def _order_statistic(scores: Floats, rate: float, confidence: float, goal: str, kind: str, easier: str) -> float:
    """The lowest score that has at most `rate` of its population above it. The last three arguments word a refusal."""
    n, risk = scores.size, 1 - confidence
    above = bisect_left(range(n), True, key=lambda m: betaincc(m + 1, n - m, rate) > risk) - 1
    if above < 0:
        needed = max(math.log(risk) / math.log1p(-rate), n + 1)
        count = f"{math.ceil(needed):,}" if needed <= MAX_SCORES else f"more than the limit of {MAX_SCORES:,}"
        raise ValueError(
            f"{goal} needs {count} held-out {kind}, but there are {n:,}; "
            f"hold out more, or ask for {easier} or less confidence"
        )
    return float(np.partition(scores, n - 1 - above)[n - 1 - above])
