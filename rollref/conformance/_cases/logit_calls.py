"""The calls that `check_with_logits` makes: each setting alone, and all of them mixed, at every size of batch.

Each setting comes alone so that a backend which declines the others is still tested on it.
"""

from collections.abc import Iterator
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np

from ..._batch import Floats
from .._precision import rounded
from .recipes import SHAPES, nearly_normal, uniforms

SIZES = 1, 2, 3, 8, 25, 100, 256, 1031, 4096, 65536
_CHEAP, _BATCHES_IF_CHEAP = 100, 3  # up to this size, each setting meets so many kinds of batch
_HUGE = 1e4  # a logit whose exponential overflows, and beside which any threshold lies in a deep gap
_RATES = {None: [], "fpr": [0.05, 0.01, 0.3], "tpr": [0.9, 0.99, 0.6]}
SEVERAL_RATES = "several rates"
SETTINGS = "roll_weight", "bandwidth", "ignore_index", "num_labels", "sample_weight", "pos_weight", SEVERAL_RATES


class Kind(NamedTuple):
    """Of batch. The defaults are overlapping normal classes."""

    shape: str = "normal"
    apart: float = 1.5
    share: float = 0.3  # of positives
    huge: float = 0.0  # the share of logits that are +-_HUGE
    left_out: float = 0.25  # the share of entries, if a setting can leave any out


# There are eleven, a prime number, so that taking them in turn pairs each with every setting and rate.
KINDS = {
    "overlapping classes": Kind(),
    "no positive": Kind(share=0),
    "ties": Kind("rounded", 1.0),
    "logits of 1e4": Kind(huge=0.1),
    "gaps": Kind("clusters"),
    "few positives": Kind("heavy", share=0.03),
    "no negative": Kind(share=1),
    "equal logits": Kind("constant", 0.0),
    "classes far apart": Kind(apart=12.0),
    "classes in the wrong order": Kind("skewed", -5.0, share=0.6),
    "nearly all entries left out": Kind(left_out=0.9),
}


class Call(NamedTuple):
    """`settings` has only those that differ from the defaults."""

    scores: np.ndarray
    labels: np.ndarray
    settings: dict[str, Any]
    kind: str
    copies: np.ndarray  # whole numbers in proportion to the weights, in the labels' shape, and 0 for an ignored entry

    @property
    def traits(self) -> set[str]:
        """What a report may say that it had."""
        rates = self.settings.get("fpr", self.settings.get("tpr"))
        of_rates = ["no rate"] if rates is None else [SEVERAL_RATES] if np.ndim(rates) else []
        return {*self.settings, *of_rates, f"batches with {self.kind}", f"batches of {len(self.scores):,}"}


ALL_TRAITS = [
    *("no rate", "fpr", "tpr", *SETTINGS),
    *(f"batches with {kind}" for kind in KINDS),
    *(f"batches of {size:,}" for size in SIZES),
]


def calls(dtype: str, seed: int) -> Iterator[Call]:
    """The smallest first."""
    turns = count(seed)
    for size, rate_name, alone in product(SIZES, _RATES, [(), *((name,) for name in SETTINGS), None]):
        for _ in range(_BATCHES_IF_CHEAP if size <= _CHEAP else 1):
            turn = next(turns)
            key = f"logits {seed} {turn}"
            mixed = [name for name, u in zip(SETTINGS, uniforms(f"{key} mix", len(SETTINGS)), strict=True) if u < 0.7]
            yield _call(key, size, rate_name, mixed if alone is None else alone, [*KINDS][turn % len(KINDS)], dtype)


def _call(key: str, size: int, rate_name: str | None, used: Any, kind_name: str, dtype: str) -> Call:
    def one_of(name: str, *levels: Any) -> Any:
        return levels[int(uniforms(f"{key} {name}", 1)[0] * len(levels))]

    def drawn(name: str, shape: tuple[int, ...]) -> Floats:
        return uniforms(f"{key} {name}", int(np.prod(shape))).reshape(shape)

    settings: dict[str, Any] = {}
    if rate_name:
        settings[rate_name] = _RATES[rate_name] if SEVERAL_RATES in used else one_of("rate", *_RATES[rate_name])
    # Under the largest weight, the ROLL term's gradient stands clear of the rounding of cross-entropy's.
    for name, levels in {
        "roll_weight": (0.0, 0.25, 3.0, 1000.0),
        "bandwidth": (0.125, 2.0),
        "num_labels": (3,),
    }.items():
        if name in used:
            settings[name] = one_of(name, *levels)
    if "pos_weight" in used:
        settings["pos_weight"] = [0.25, 3.0, 40.0] if "num_labels" in used else one_of("pos_weight", 0.25, 40.0)

    kind, shape = KINDS[kind_name], (size, 3) if "num_labels" in used else (size,)
    labels = (drawn("labels", shape) < kind.share).astype(float)
    if "num_labels" in used and one_of("a column lacks a class", True, False):
        labels[:, 1] = one_of("its class", 0, 1)
    scores = SHAPES[kind.shape].of(nearly_normal(key, labels.size)).reshape(shape) + kind.apart * (labels - 1 / 2)
    scores = np.where(drawn("huge", shape) < kind.huge, np.copysign(_HUGE, drawn("signs", shape) - 1 / 2), scores)

    copies = np.ones(shape, int)
    if "sample_weight" in used:
        own_shape = one_of("weights' shape", (size,), shape)
        whole = (1 + 4 * drawn("weights", own_shape) ** 2).astype(int) * (drawn("zeros", own_shape) > kind.left_out / 2)
        settings["sample_weight"] = (one_of("unit", 1.0, 0.375, 2.0**-40, 1024.0) * whole).astype(dtype)
        copies *= whole.reshape(size, -1) if "num_labels" in used else whole
    if "ignore_index" in used:
        settings["ignore_index"], ignored = one_of("index", -100, -1, np.nan), drawn("ignored", shape) < kind.left_out
        labels[ignored], copies[ignored] = settings["ignore_index"], 0
    if one_of("logits that must not be read", True, False):
        scores[copies == 0] = np.nan
    return Call(rounded(scores, "float32").astype(dtype), labels.astype(dtype), settings, kind_name, copies)
