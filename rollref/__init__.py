"""ROLL, the Rate Optimized Likelihood Loss, with gradients derived by hand.

To read the mathematics, start with `rollref.equations`. To train, import `rollref.torch`, `rollref.jax` or
`rollref.sklearn`. The other modules are `conformance` (test a backend), `properties` (check the thesis's claims on a
batch), `plots` and `exact` (the losses in arbitrary precision).

>>> import rollref
>>> result = rollref.aoc_loss([-1, 0, 2, 1, 3], [0, 0, 0, 1, 1], family=rollref.Gaussian())
>>> round(result.loss, 4), result.grad.shape
(0.1437, (5,))
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._families import BUILT_IN as _BUILT_IN

if TYPE_CHECKING:
    from ._families.beta import Beta as Beta
    from ._families.custom import Custom as Custom
    from ._families.gaussian import Gaussian as Gaussian
    from ._families.kde import KDE as KDE
    from ._objectives import (
        aoc_loss as aoc_loss,
        exact_aoc as exact_aoc,
        exact_aoc_loss as exact_aoc_loss,
        fpr_at_tpr_loss as fpr_at_tpr_loss,
        tpr_at_fpr_loss as tpr_at_fpr_loss,
    )
    from ._request import Result as Result
    from ._training.batches import stratified_batches as stratified_batches
    from ._training.deployment import threshold_for_fpr as threshold_for_fpr, threshold_for_tpr as threshold_for_tpr
    from ._training.loss import roll_loss as roll_loss, roll_with_logits as roll_with_logits
    from ._training.results import LogitsResult as LogitsResult, MultilabelResult as MultilabelResult
    from ._training.schedule import StepSchedule as StepSchedule

__version__ = "0.8.0"

# Names load on first use, so that `rollref --help` does not wait for Numba and SciPy.
_HOMES = {
    **{kind: f"_families.{name}" for name, (kind, settings) in _BUILT_IN.items() if not settings},
    "Custom": "_families.custom",
    "Result": "_request",
    **dict.fromkeys(("aoc_loss", "fpr_at_tpr_loss", "tpr_at_fpr_loss", "exact_aoc", "exact_aoc_loss"), "_objectives"),
    **dict.fromkeys(("roll_with_logits", "roll_loss"), "_training.loss"),
    **dict.fromkeys(("LogitsResult", "MultilabelResult"), "_training.results"),
    "StepSchedule": "_training.schedule",
    "stratified_batches": "_training.batches",
    "threshold_for_fpr": "_training.deployment",
    "threshold_for_tpr": "_training.deployment",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name in ("conformance", "equations", "exact", "plots", "properties"):
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted(_HOMES)
