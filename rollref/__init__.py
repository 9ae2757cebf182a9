"""ROLL, the Rate Optimized Likelihood Loss, with gradients derived by hand."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._beta import Beta
    from ._gaussian import Gaussian
    from ._kde import KDE
    from ._objectives import Result, aoc_loss, exact_aoc, fpr_at_tpr_loss, tpr_at_fpr_loss
    from ._training import StepSchedule, stratified_batches

__all__ = [
    "KDE",
    "Beta",
    "Gaussian",
    "Result",
    "StepSchedule",
    "aoc_loss",
    "exact_aoc",
    "fpr_at_tpr_loss",
    "stratified_batches",
    "tpr_at_fpr_loss",
]

# Names load on first use, so that `rollref --help` does not wait for Numba and SciPy.
_HOMES = {
    "_kde": ("KDE",),
    "_gaussian": ("Gaussian",),
    "_beta": ("Beta",),
    "_objectives": ("Result", "aoc_loss", "exact_aoc", "fpr_at_tpr_loss", "tpr_at_fpr_loss"),
    "_training": ("StepSchedule", "stratified_batches"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("conformance", "exact", "plots", "properties"):
            return import_module(f".{name}", __name__)
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
