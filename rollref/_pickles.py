"""Pickles that outlive a release: public names to write them by, and every migration of what earlier releases wrote.

A loss, a family, a sampler, a classifier or a scorer is pickled as its public name and its settings. Up to 0.7.0 they
were pickled as they lay in memory, under private names. `tests/data/pickles` has real files of each of those releases.
"""

from bisect import bisect_left
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

Named = TypeVar("Named")
State = dict[str, Any]


def public_in(module: str) -> Callable[[Named], Named]:
    """Make pickle name a class or a function by the public module that exports it, wherever it is defined."""

    def named(definition: Named) -> Named:
        definition.__module__ = module
        return definition

    return named


class OldTuple(tuple[Any, ...]):
    """Holds the fields of a private named tuple that is gone."""

    def __new__(cls, *fields: Any) -> "OldTuple":
        return super().__new__(cls, fields)


def restore_torch_names(roll_loss: type) -> None:
    """Put back the private names that old pickles ask for. Loading such a pickle imports `rollref.torch` first."""
    vars(import_module("rollref.torch._losses")).update(ROLLLoss=roll_loss)  # up to 0.6.0
    vars(import_module("rollref._training.loss")).update(Loss=OldTuple)  # 0.6.0 and 0.7.0


def loss_state(state: State) -> State:
    """A PyTorch loss's state, with the arguments that would make it again under "settings"."""
    if "settings" in state:
        return state
    state = dict(state)
    settings: State = {name: state.pop(name) for name in ("family", "group", "gather") if name in state}
    if "_objective" in state:  # 0.4.0
        objective, rate = state.pop("_objective"), state.pop("_rate")
    elif "_request" in state:  # 0.5.0
        objective, rate, _ = state.pop("_request")
    else:  # 0.6.0, whose tuple ends at `ignore_index`, and 0.7.0
        (objective, _, *options), rate = state.pop("_loss"), state.pop("_rate")
        given = zip(("ignore_index", "num_labels", "roll_weight"), options, strict=False)
        settings |= {name: value for name, value in given if value is not None}
        if "_family" in state:
            settings["bandwidth"] = state.pop("_family").bandwidth
    if objective != "aoc":
        settings["fpr" if objective == "tpr_at_fpr" else "tpr"] = rate
    return state | {"settings": settings}


SAMPLER_STATE_VERSION = 1  # since 0.8.0, in which the ranks' shares stopped depending on the seed


def sampler_position(position: State, num_replicas: int) -> State:
    """From any release's `state_dict`. Ranks have other shares than they had, so an unfinished pass starts again."""
    if "version" in position or num_replicas == 1 or position["yielded"] == position["length"]:
        return position
    return position | {"yielded": 0}


def sampler_state(state: State) -> State:
    """A sampler's state, with its arguments under "settings" and its `state_dict` under "position"."""
    if "settings" in state:
        return state
    state, batches = dict(state), import_module("rollref._training.batches")
    if "_strata" in state:  # 0.7.0
        strata, upcoming = state.pop("_strata"), state.pop("_next")
        seed, epoch, yielded = state.pop("_seed"), upcoming.epoch, upcoming.yielded
    else:  # an earlier one starts its pass again
        strata = batches.as_strata(state.pop("_positive"), None)
        seed, epoch, yielded = state.pop("_given_seed", None), state.pop("_epoch", 0), 0
    for unused in "_running", "_yielded", "_resuming", "_epoch_was_set", "_replayed":
        state.pop(unused, None)

    # From 0.5.0 on, only the number of batches was kept. Every batch size with that number deals the same batches.
    labels = batches.labels_of(strata, -100)
    count = state.pop("_fewest", None) or batches.batch_count(strata, state.pop("_batch_size"))
    sizes = range(3 if strata.ignored.size else 2, labels.size + 3)
    batch_size = sizes[bisect_left(sizes, True, key=lambda size: batches.batch_count(strata, size) <= count)]

    replicas, rank = state.pop("_replicas", None), state.pop("_rank", None)
    settings = {
        "labels": labels,
        "ignore_index": -100,
        "batch_size": batch_size,
        "num_replicas": replicas,
        "rank": rank,
    }
    position = {"seed": seed, "length": -(-count // (replicas or 1)), "epoch": epoch, "yielded": yielded}
    return state | {"settings": settings, "position": position}


def restore_sklearn_names() -> None:
    """0.7.0's scorers are scikit-learn's own, around two private functions for which the last label is positive."""
    vars(import_module("rollref.sklearn._scorers")).update(tpr_at_fpr=old_tpr_at_fpr, fpr_at_tpr=old_fpr_at_tpr)


def old_tpr_at_fpr(y_true: Any, y_score: Any, *, fpr: float) -> float:
    return import_module("rollref.sklearn").tpr_at_fpr(y_true, y_score, fpr=fpr, pos_label=np.unique(y_true)[-1])


def old_fpr_at_tpr(y_true: Any, y_score: Any, *, tpr: float) -> float:
    return import_module("rollref.sklearn").fpr_at_tpr(y_true, y_score, tpr=tpr, pos_label=np.unique(y_true)[-1])


def classifier_state(state: State) -> State:
    """0.7.0 had no `pos_label`, and took the last label."""
    return state if "pos_label" in state else state | {"pos_label": state.get("classes_", [None])[-1]}
