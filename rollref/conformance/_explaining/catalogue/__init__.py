"""The known mistakes, by stage. They add a name and a remedy to a stage that is already known.

Programs may test for these names. Add few: the next port makes a new mistake anyway, and the stages place it unnamed.
"""

from collections.abc import Collection

from ..._judging.comparison import Comparison
from . import bandwidths, gradient, kernels, loss, thresholds  # noqa: F401  (importing them lists their mistakes)
from .factors import constant_factors
from .mistake import LISTED, Mistake


def mistakes_in(stages: Collection[str], comparison: Comparison) -> list[Mistake]:
    """Those that could be behind this answer. Of equals the earlier is named, so patterns come last."""
    every = sorted([*LISTED, *constant_factors(comparison)], key=lambda mistake: bool(mistake.odds))
    return [mistake for mistake in every if any(stage in stages for stage in mistake.stages)]
