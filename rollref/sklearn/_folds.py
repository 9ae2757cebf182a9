"""The parts of the rows that lines are fitted to, each with the rows that it holds out."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from ._features import Rows

Mask = NDArray[np.bool_]
_HALVINGS = 5  # so each row is held out of five lines, in about the time of five ordinary folds


class Fold(NamedTuple):
    training: Rows
    held_out: Rows


def checked_folds(cv: Any, table: Any, y: Any, positive: Mask, counted: Mask, groups: Any) -> list[Fold]:
    """Of the `counted` rows alone. No row is held out of a line that is fitted to it."""
    if isinstance(cv, numbers.Integral):  # unshuffled, the rate would depend on how the rows are sorted
        cv = (StratifiedKFold if groups is None else StratifiedGroupKFold)(cv, shuffle=True, random_state=0)
    splits: Iterable[Any]
    if cv is None:
        splits = _halvings(positive, counted, groups)
    else:
        splits = check_cv(cv, y, classifier=True).split(table, y, groups)

    folds, rows = [], np.arange(positive.size, dtype=np.uint32)
    for split in splits:
        try:
            training, held_out = (own[counted[own]] for own in (rows[part] for part in split))
        except IndexError:
            raise ValueError(
                f"cv names rows that are not among the {rows.size:,} given to fit, as a list of splits does inside a "
                "search; leave cv as None, and pass groups with sklearn.set_config(enable_metadata_routing=True)"
            ) from None
        if positive[training].all() or not positive[training].any():
            raise ValueError(
                "a fold of cv has only one class to train on; give more samples or groups of the rare class"
            )
        unseen = np.ones(rows.size, bool)
        unseen[training] = False
        folds.append(Fold(training, held_out[unseen[held_out]]))
    return folds


def times_held_out(folds: list[Fold], rows: int) -> NDArray[np.intp]:
    times = np.zeros(rows, np.intp)
    for fold in folds:
        times[fold.held_out] += 1
    return times


def _halvings(positive: Mask, counted: Mask, groups: Any) -> Iterator[tuple[Mask, Mask]]:
    """Groups are dealt in turn to two halves: those with no positive, the mixed ones, and those with no negative."""
    rng, count = np.random.default_rng(0), np.count_nonzero(counted)
    group_of = np.arange(count) if groups is None else np.unique(groups[counted], return_inverse=True)[1]
    positives, sizes = np.bincount(group_of, positive[counted]), np.bincount(group_of)
    kinds = [
        np.flatnonzero(kind) for kind in (positives == 0, (positives > 0) & (positives < sizes), positives == sizes)
    ]
    for _ in range(_HALVINGS):
        in_first, first = np.zeros(sizes.size, bool), np.zeros(counted.size, bool)
        in_first[np.concatenate([rng.permutation(members) for members in kinds])[::2]] = True
        first[counted] = in_first[group_of]
        yield first, ~first
        yield ~first, first
