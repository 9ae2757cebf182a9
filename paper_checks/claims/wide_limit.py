"""Our statement S13: what the losses become under a very wide kernel. docs/mathematics.md derives it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

import rollref

from ..batches import Batch, given, random_batches
from ..experiments.correction import correction
from ..experiments.problems import draw
from ..judging import SOLVED, agree, require
from ..ledger import HOLDS, SAMPLES, Picture, Table, claim
from ..reporting.wide_limit_figure import wide_limit_figure

FPR = 0.05
_WIDE = 1e4  # a bandwidth, beside scores of order 1
_THIRD_TERM = 20 / _WIDE**2  # bounds what two terms leave out, which is of the order of the scores' variance over h^2
_NEXT_AT_MOST = 10 / _WIDE  # and what one term does
_DIFFERENCED = 1e-9  # what rounding leaves of a loss's central difference


def limit(log_odds: Any, h_fixed: Any, h_measured: Any, sigmoid: Callable[[Any], Any] = expit) -> Any:
    """`log_odds` is logit(1 - alpha) at an FPR alpha, and logit(beta) at a TPR beta. The proof passes symbols."""
    return sigmoid(log_odds * h_fixed / h_measured)


def next_term(leading: Any, gap: Any, h_measured: Any) -> Any:
    """`leading` is the limit, and `gap` the positives' mean less the negatives'."""
    return -leading * (1 - leading) * gap / h_measured


def two_terms(log_odds: Any, h_fixed: float, h_measured: float, gap: float) -> Any:
    leading = limit(log_odds, h_fixed, h_measured)
    return leading + next_term(leading, gap, h_measured)


def _trap() -> tuple[Batch, np.ndarray]:
    """The trap problem's scores along its first axis, which is near its best direction, and the features."""
    rng = np.random.default_rng(0)
    x, labels = draw("trap", rng).sample(3000, rng)
    return Batch(x[:, 0], labels), x


def _parts_by_differences(sample: Batch, rate: float) -> list[np.ndarray]:
    """The correction's two parts. The scores stay put, and the ratio or the common width follows the moved scores."""
    rule = rollref.KDE("silverman", widen=4)

    def log_bandwidths(batch: Batch) -> np.ndarray:
        return np.log([fit.bandwidth for fit in batch.point(rate, rule).fits])

    start = log_bandwidths(sample)

    def loss_along(direction: np.ndarray, moved: Batch) -> float:
        change = log_bandwidths(moved) - start
        return sample.point(rate, given(*np.exp(start + direction * (direction @ change) / 2))).loss

    return [sample.differences(partial(loss_along, np.array(direction))) for direction in ([1, -1], [1, 1])]


def _across_the_weights(widen: float, fpr: float = FPR) -> list[float]:
    """The lengths of the correction's two parts over the frozen gradient's, in the directions that turn the scorer."""
    sample, x = _trap()
    result = sample.point(fpr, rollref.KDE("isj", widen=widen))
    frozen, *parts = (np.linalg.norm(grad @ x[:, 1:]) for grad in (result.grad, *correction(result)))
    return [float(part / frozen) for part in parts]


def _figure() -> Any:
    (sample, _), widens = _trap(), np.geomspace(1, 1000, 40)
    losses = {
        name: [sample.at(sign * sample.scores).point(FPR, rollref.KDE("isj", widen=widen)).loss for widen in widens]
        for name, sign in (("a good scorer", 1), ("its reverse", -1))
    }
    h0, h1 = (fit.bandwidth for fit in sample.point(FPR, rollref.KDE("isj")).fits)
    parts = np.transpose([_across_the_weights(widen) for widen in widens])
    return wide_limit_figure(widens, losses, limit(logit(1 - FPR), h0, h1), *parts)


@claim("S13", HOLDS, SAMPLES)
def s13() -> tuple[str, Table]:
    """As widen grows, the loss at an FPR alpha tends to p = sigmoid(logit(1 - alpha) h0/h1), which depends on the
    scores through h0/h1 alone. The next term is -p (1 - p) (mean1 - mean0)/h1. At a TPR beta, put logit(beta), and swap
    h0 and h1. The AOC tends to 0.495 at any ratio. So under a wide kernel a point loss's frozen gradient parts the
    classes' means. If h0/h1 depends on the scores, and the rate is not 1/2, its adaptive gradient mostly trains that
    ratio instead."""
    rng, aoc_rates = np.random.default_rng(0), np.arange(1, 100) / 100
    for sample, rate in random_batches(30):
        h0, h1 = _WIDE * rng.uniform(1, 3, size=2)
        family, (negatives, positives) = given(h0, h1), sample.split(sample.scores)
        gap, area = positives.mean() - negatives.mean(), sample.aoc(family).loss
        losses = sample.point(rate, family).loss, rollref.fpr_at_tpr_loss(*sample, rate, family=family).loss, area
        at_aocs_rates = two_terms(logit(1 - aoc_rates), h0, h1, gap).sum() / 100
        wanted = two_terms(logit(1 - rate), h0, h1, gap), two_terms(logit(rate), h1, h0, gap), at_aocs_rates
        agree(losses, wanted, rel=0, floor=_THIRD_TERM)
        agree([area, sample.exact(family)], [0.495, 0.5], rel=0, floor=_NEXT_AT_MOST)

        frozen, adaptive = (
            sample.point(rate, rollref.KDE("silverman", widen=4, gradient=g)) for g in ("frozen", "adaptive")
        )
        agree(frozen.grad + np.sum(correction(frozen), axis=0), adaptive.grad, floor=SOLVED)
        for part, wanted_part in zip(correction(frozen), _parts_by_differences(sample, rate), strict=True):
            agree(part, wanted_part, floor=_DIFFERENCED)

    # Without either condition, the ratio's part does not outgrow the frozen gradient.
    at_a_half = [_across_the_weights(widen, fpr=0.5)[0] for widen in (256, 1024)]
    require(at_a_half[1] < 1.2 * at_a_half[0], "at a rate of 1/2, the ratio's part falls as the frozen gradient does")
    require(correction(_trap()[0].point(FPR, given(_WIDE, 2 * _WIDE))).ratio == 0, "a given ratio is not trained")

    rows = [[widen, *_across_the_weights(widen)] for widen in (1, 32, 256, 1024)]
    agree(rows[3][1] / rows[2][1], 4, rel=0.1)  # the ratio's part stays, as the frozen gradient falls with 1/widen
    require(rows[3][2] < 1.2 * rows[2][2], "the common width's part falls as the frozen gradient does")
    caption = "The two parts of the adaptive correction, over the frozen gradient, on the trap problem at FPR 0.05."
    rounded = [[int(widen), *(f"{part:.3g}" for part in parts)] for widen, *parts in rows]
    picture = Picture(["wide_limit.pdf", "wide_limit.png"], _figure, 200)
    return (
        f"On 30 random batches with bandwidths above {_WIDE:g}, two terms give all three losses to {_THIRD_TERM:g}.",
        Table(
            "wide-limit", caption, ["widen", "through ln(h0/h1)", "through the common width"], rounded, picture=picture
        ),
    )
