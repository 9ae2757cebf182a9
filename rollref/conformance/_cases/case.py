"""One problem for a backend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from ..._batch import as_batch
from ..._families.kde import KDE
from ..._families.protocol import Family
from ..._objectives import evaluate
from ..._request import request_for

T = TypeVar("T")
Rate = float | tuple[float, ...] | None
PINNED = "pinned"  # KDE with whatever pair of bandwidths the case gives: a tag, and a family that can be declared
SEVERAL_ROOTS = "several-roots"  # the tag of the cases that version 3 added, in which ISJ has a choice of roots
SIZES_CROSSED = "sizes-crossed"  # and of those that version 4 added, in `sizes`
POWERS_OF_TWO = "powers-of-two"  # and of those among them that version 5 added
ISJ_RULES = ("isj", "isj-logistic", "kdepy")
_CHEAP = 700  # scores
_FLOAT16_GRADIENT = 1e4  # float16 ends at 65,504, so a larger entry could overflow once an upstream gradient scales it


@dataclass(frozen=True, eq=False)
class Case:
    """One problem for a backend. Its scores are exact in `dtype`, and its rates and pinned bandwidths in float32.

    Attributes
    ----------
    id : str
        Such as `kde/overlap/tpr_at_fpr@0.25`, or `kde-pinned/seed7-100/aoc` for a generated case.
    tags : tuple of str
        What the batch has, such as "ties", "gap", "far-tail", "saturated" or "large". A KDE case also has "pinned" if
        it gives the bandwidths, and else "bandwidth-rule" and perhaps "adaptive".
    scores, labels : ndarray
        Scores in float64 that `dtype` can hold without rounding, and labels of 0 and 1.
    objective : {"aoc", "tpr_at_fpr", "fpr_at_tpr"}
        Which loss is asked for.
    rate : float or None
        None for "aoc". It can be a tuple only if the backend declared `several_rates`.
    family : KDE, Gaussian or Beta
        A pinned one has a pair of bandwidths in the units of the scores, and a `widen` of 1. Unless you declare others,
        an adaptive one uses Silverman's rule.
    expected : dict
        The right "loss", "grad", "thresholds" and "bandwidths".
    dtype : str
        The precision in which the answer will be judged.

    Examples
    --------
    >>> from rollref import conformance
    >>> case = conformance.cases()[0]
    >>> case.id, case.scores.shape, case.family.bandwidth
    ('kde/overlap/aoc', (24,), (0.40625, 0.5625))
    """

    id: str
    tags: tuple[str, ...] = field(repr=False)
    scores: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    objective: str
    rate: Any
    family: Family
    expected: dict[str, Any] = field(repr=False)
    dtype: str = field(default="float32", repr=False)

    def __str__(self) -> str:
        return self.id


def require_thesis_rule(family: Any) -> None:
    if getattr(family, "bandwidth_rule", None) == "auto":
        raise ValueError(
            'the kit judges ports of the thesis, and the default rule "auto" is rollref\'s own; write KDE("isj")'
        )


def case_id(prefix: str, batch: str, objective: str, rate: Rate) -> str:
    """Such as kde/overlap/aoc, or kde/overlap/tpr_at_fpr@0.25."""
    if rate is None:
        return f"{prefix}/{batch}/{objective}"
    return f"{prefix}/{batch}/{objective}@" + ",".join(f"{each:.7g}" for each in np.ravel(rate))


def family_tags(family: Family) -> tuple[str, ...]:
    """The tags that say where a KDE's bandwidths come from."""
    if not isinstance(family, KDE):
        return ()
    if family.bandwidth_rule == "given":
        return (PINNED,) if isinstance(family.bandwidth, tuple) and family.widen == 1 else ()
    return ("bandwidth-rule",) if family.freezes_bandwidths else ("bandwidth-rule", "adaptive")


def code_path(family: Family) -> tuple[Any, ...]:
    """What a backend is likely to branch on. Families that share this differ only in their settings."""
    return family.name, family.bandwidth_rule, family.freezes_bandwidths, family.takes_probabilities


def answered(case: Case) -> Case | None:
    """The case with live rollref's answer if it has none. None if its family or its dtype cannot take the batch."""
    if case.expected:
        return case
    try:
        result = evaluate(request_for(case.objective, case.rate), as_batch(case.scores, case.labels), case.family)
    except ValueError:
        if case.family.has_bandwidths and np.isfinite(case.scores).all():
            raise  # KDE takes any batch, so a user's own rule is at fault
        return None
    if case.dtype == "float16" and np.abs(result.grad).max() > _FLOAT16_GRADIENT:
        return None
    expected = {
        "loss": result.loss,
        "grad": result.grad.tolist(),
        "thresholds": result.thresholds.tolist(),
        "bandwidths": list(result.bandwidths) if result.bandwidths else None,
    }
    return replace(case, expected=expected)


def copied(case: Case, dtype: str) -> Case:
    """For a backend, which may write into it."""
    expected = {name: value.copy() if hasattr(value, "copy") else value for name, value in case.expected.items()}
    return replace(case, scores=case.scores.copy(), labels=case.labels.copy(), expected=expected, dtype=dtype)


def sample(items: Sequence[T], most: int, case_of: Callable[[T], Case]) -> list[T]:
    """Those whose cases are cheap if there are any, evenly from the first to the last."""
    cheap = [item for item in items if case_of(item).scores.size <= _CHEAP] or list(items)
    return cheap if len(cheap) <= most else [cheap[i * len(cheap) // most] for i in range(most)]
