"""Known mistakes in the thresholds: the wrong rates, or a solver that misses them."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...._batch import Floats
from ..._judging.answer import LOSS, THRESHOLDS
from ..._judging.comparison import Comparison
from ..._judging.reference import Reference
from ..._precision import PROFILES
from .mistake import PATTERN_ODDS, mistake

_STOP = PROFILES["bisection-1e-4"]["stop"]


@mistake(
    "rate not complemented",
    "The threshold is the (1 - rate) quantile. Reflecting the scores needs 1 - rate too.",
    THRESHOLDS,
)
def _not_complemented(comparison: Comparison) -> Reference | None:
    # The AOC's rates are symmetric, so there only the order of returned thresholds shows it.
    shows = comparison.model.case.rate is not None or comparison.answer.thresholds is not None
    return replace(comparison.model, rates=1 - comparison.model.rates) if shows else None


_GRIDS = {
    "midpoints": (np.arange(100) + 0.5) / 100,
    "99 midpoints": (np.arange(99) + 0.5) / 99,
    "midpoints from 0.005 to 0.985": (np.arange(99) + 0.5) / 100,
    "linspace(0.01, 0.99, 100)": np.linspace(0.01, 0.99, 100),
    "linspace(0.001, 0.999, 99)": np.linspace(0.001, 0.999, 99),
    "linspace(0.005, 0.995, 99)": np.linspace(0.005, 0.995, 99),
    "linspace(0, 1, 99) without its ends": np.arange(1, 98) / 98,
    "linspace(0, 1, 100) without its ends": np.arange(1, 99) / 99,
    "linspace(0, 1, 102) without its ends": np.arange(1, 101) / 101,
    "off by one, ending at 0.98": np.arange(1, 99) / 100,
    "off by one, starting at 0.02": np.arange(2, 100) / 100,
    # At a rate of 0 the threshold runs to the bracket's end: the point loss is then about 1, with next to no gradient.
    "off by one, from 0 to 0.98": np.arange(99) / 100,
    "off by one, from 0 to 0.99": np.arange(100) / 100,
    "linspace(0, 1, 99)": np.arange(99) / 98,
    "linspace(0, 1, 100)": np.arange(100) / 99,
    "linspace(0, 1, 101)": np.arange(101) / 100,
    "off by one, from 0.02 to 1": np.arange(2, 101) / 100,
}


def _another_grid(rates: Floats, divisor: int, comparison: Comparison) -> Comparison | None:
    if comparison.model.case.rate is not None:
        return None
    own = comparison.answer.thresholds
    if own is not None and own.size != rates.size:
        comparison = comparison.answering(thresholds=None)
    return comparison._replace(model=replace(comparison.model, rates=rates, divisor=divisor))


for _name, _rates in _GRIDS.items():
    mistake(
        f"another AOC grid: {_name}",
        "The AOC's rates are r/100 for r = 1 to 99, and their losses are divided by 100 (eq:roll-aoc).",
        THRESHOLDS,
        LOSS,  # the thresholds can be right, and the sum over them not
        variants=sorted({100, _rates.size}),
    )(partial(_another_grid, _rates))


@mistake(
    "bracket too narrow",
    "The thresholds stop at the bracket's end. Add h * logit(1 - rate) to the least and the greatest score.",
    THRESHOLDS,
    variants=[0, 1, 2, 3, 4, 5, 6, 8, 10],
    kde_only=True,
    fits_by_chance=True,
    odds=PATTERN_ODDS,  # any poor solver lands on a class's end now and then
)
def _narrow_bracket(margin: float, comparison: Comparison) -> Comparison:
    """The rates that thresholds reach if they stay within `margin` bandwidths of their class."""
    model = comparison.model
    scores, reach = model.classes[model.fixed], margin * model.bandwidths[model.fixed]
    bracketed = np.clip(model.right_thresholds, scores.min() - reach, scores.max() + reach)
    stuck = bracketed != model.right_thresholds
    if stuck.all() and comparison.answer.thresholds is None:
        comparison = comparison.answering(thresholds=bracketed)
    return comparison._replace(model=replace(model, rates=np.where(stuck, model.rates_at(bracketed), model.rates)))


@mistake(
    "rates missed",
    "The thresholds miss their rates by up to 1e-4, as when a bisection stops early or the CDF comes from a table. "
    "Solve on the exact CDF, to full precision. The profile 'bisection-1e-4' is only to match the thesis's own code.",
    THRESHOLDS,
    odds=15,  # thresholds that are coarse for any reason mostly miss by less than 1e-4; only the rest can tell
    fits_by_chance=True,
)
def _rates_missed(comparison: Comparison) -> Comparison | None:
    """The rate is missed by up to 1e-4, yet loss and gradient are exactly right for the threshold that was used."""
    model, limits, thresholds = comparison.model, comparison.limits, comparison.answer.thresholds
    if limits.stop:
        return None
    if thresholds is None and model.rates.size == 1 and 0 < comparison.answer.loss < 1:
        thresholds = model.thresholds_for_loss(comparison.answer.loss)
    return comparison.answering(thresholds=thresholds)._replace(limits=limits._replace(stop=_STOP))
