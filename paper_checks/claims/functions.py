"""Tie each labelled equation to its function in `rollref.equations`, by comparing that with the fast path.

The other claims and the proofs judge the fast path. These carry their verdicts over to the code that people read.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import rollref
from rollref import equations

from ..batches import ADAPTIVE, BETA, GAUSSIAN, SILVERMAN, W, batch, given, loss_named, normal_quantiles
from ..judging import SOLVED, SUMMED, agree
from ..ledger import HOLDS, SAMPLES, Claim, record, statement_of
from .bandwidth_freeze import EPSILON, second_example, slopes

# Unequal classes and a rate away from 1/2, so that no swap or complement can go unseen.
ALPHA = 0.25
S0, S1 = W.split(W.scores)
V0, V1 = 1 / equations.silverman(S0), 1 / equations.silverman(S1)
PROBABILITIES = batch([0.1, 0.3, 0.35], [0.4, 0.8])
DELTA = 1.0

Pair = tuple[Any, Any]  # what the function gives, and what it should


def tie(label: str, function: str) -> Callable[[Callable[[], Pair]], None]:
    """Record the claim that `equations.<function>` is that equation. The docstring says what it is compared with."""

    def recording(values: Callable[[], Pair]) -> None:
        def check() -> str:
            found, wanted = (np.concatenate([np.ravel(part) for part in _parts(side)]) for side in values())
            agree(found, wanted, rel=SUMMED)
            return f"It matches {statement_of(values)}"

        record(Claim(f"{label}/function", label, HOLDS, SAMPLES, f"equations.{function} is this equation.", check))

    return recording


def _parts(side: Any) -> tuple[Any, ...]:
    return side if isinstance(side, tuple) else (side,)


def _tau() -> np.ndarray:
    return W.point(ALPHA).thresholds[:, None]


def _dv_ds(y: int) -> np.ndarray:
    return W.split(W.point(ALPHA).fits[y].dv_ds())[y]


def _threshold_moves(family: rollref.KDE) -> np.ndarray:
    """dtau/ds for the negatives, which is their gradient over f1(tau)."""
    result = W.point(ALPHA, family)
    return result.grad[: S0.size] / result.fits[1].pdf(result.thresholds)


@tie("eq:objective-auc", "auc")
def auc() -> Pair:
    """1 - exact_aoc on W, with v = 1."""
    return equations.auc(S0, S1, 1, 1), 1 - W.exact(given(1, 1))


@tie("eq:tpr-cdf", "tpr")
def tpr() -> Pair:
    """the fitted TPR at W's threshold."""
    return equations.tpr(_tau(), S1, V1), W.point(ALPHA).tpr


@tie("eq:fpr-cdf", "fpr")
def fpr() -> Pair:
    """the rate that W's threshold was found for."""
    return equations.fpr(_tau(), S0, V0), ALPHA


@tie("eq:roll-tpr-at-fpr", "tpr_at_fpr")
def tpr_at_fpr() -> Pair:
    """tpr_at_fpr_loss on W."""
    return equations.tpr_at_fpr(S0, S1, ALPHA, V0, V1), W.point(ALPHA).loss


@tie("eq:roll-fpr-at-tpr", "fpr_at_tpr")
def fpr_at_tpr() -> Pair:
    """fpr_at_tpr_loss on W."""
    return equations.fpr_at_tpr(S0, S1, ALPHA, V0, V1), rollref.fpr_at_tpr_loss(*W, ALPHA, family=SILVERMAN).loss


@tie("eq:roll-gradient", "roll_gradient")
def roll_gradient() -> Pair:
    """W's frozen gradient, given its three parts."""
    parts = equations.kde_pdf(_tau(), S1, V1), equations.dtau_ds(_tau(), S0, V0), equations.kde_grad_y1(_tau(), S1, V1)
    return equations.roll_gradient(*parts), W.point(ALPHA).grad


@tie("eq:roll-aoc", "aoc")
def aoc() -> Pair:
    """aoc_loss on W."""
    return equations.aoc(S0, S1, V0, V1), W.aoc().loss


@tie("eq:roll-aoc-gradient", "aoc_gradient")
def aoc_gradient() -> Pair:
    """the gradient of aoc_loss on W."""
    return equations.aoc_gradient(S0, S1, V0, V1), W.aoc().grad


@tie("eq:sigmoid-kernel", "sigma")
def sigma() -> Pair:
    """the CDF fitted to one score."""
    return equations.sigma(S0, V0), batch([0], [0]).point(ALPHA, given(1 / V0, 1)).fits[0].cdf(S0)


@tie("eq:sigmoid-identity", "sigma_prime")
def sigma_prime() -> Pair:
    """the density fitted to one score."""
    return equations.sigma_prime(S0, V0), batch([0], [0]).point(ALPHA, given(1 / V0, 1)).fits[0].pdf(S0)


@tie("eq:kde-grad-y1", "kde_grad_y1")
def kde_grad_y1() -> Pair:
    """the gradient of W's positives."""
    return equations.kde_grad_y1(_tau(), S1, V1), W.point(ALPHA).grad[S0.size :]


@tie("eq:kde-dF1-dtau", "kde_pdf")
def kde_pdf() -> Pair:
    """the density of W's positives at the threshold."""
    return equations.kde_pdf(_tau(), S1, V1), W.point(ALPHA).fits[1].pdf(_tau())


@tie("eq:kde-grad-tau", "dtau_ds")
def dtau_ds() -> Pair:
    """the gradient of W's negatives over f1(tau), and so does its stable form, share."""
    return (equations.dtau_ds(_tau(), S0, V0), equations.share(_tau(), S0, V0)), (_threshold_moves(SILVERMAN),) * 2


@tie("eq:kde-grad-combined", "kde_gradient")
def kde_gradient() -> Pair:
    """W's frozen gradient."""
    return equations.kde_gradient(_tau(), S0, S1, V0, V1), W.point(ALPHA).grad


@tie("eq:grad-balance", "balance")
def balance() -> Pair:
    """-f1(tau) on both sides, for W's gradient."""
    result = W.point(ALPHA)
    return equations.balance(*W.split(result.grad)), (-result.fits[1].pdf(_tau()),) * 2


@tie("eq:bandwidth-sensitivity", "rho")
def rho() -> Pair:
    """the rho of W's two fits."""
    found = equations.rho(_tau(), S0, V0), equations.rho(_tau(), S1, V1)
    return found, tuple(own.rho(_tau()) for own in W.point(ALPHA).fits)


@tie("eq:bandwidth-freeze-y1", "adaptive_y1")
def adaptive_y1() -> Pair:
    """the adaptive gradient of W's positives."""
    return equations.adaptive_y1(_tau(), S1, V1, _dv_ds(1)), W.point(ALPHA, ADAPTIVE).grad[S0.size :]


@tie("eq:bandwidth-freeze-tau", "adaptive_dtau_ds")
def adaptive_dtau_ds() -> Pair:
    """the adaptive gradient of W's negatives over f1(tau), and so does its stable form, adaptive_tau."""
    forms = equations.adaptive_dtau_ds, equations.adaptive_tau
    return tuple(form(_tau(), S0, V0, _dv_ds(0)) for form in forms), (_threshold_moves(ADAPTIVE),) * 2


@tie("eq:bandwidth-freeze-y0", "adaptive_y0")
def adaptive_y0() -> Pair:
    """the adaptive gradient of W's negatives."""
    return equations.adaptive_y0(_tau(), S0, S1, V0, V1, _dv_ds(0)), W.point(ALPHA, ADAPTIVE).grad[: S0.size]


@tie("eq:silverman-dv-df", "silverman_dv_ds")
def silverman_dv_ds() -> Pair:
    """the dv_ds of the fit to W's negatives."""
    return equations.silverman_dv_ds(S0, V0), _dv_ds(0)


@tie("eq:cex2-frozen", "cex2_frozen")
def cex2_frozen() -> Pair:
    """the general frozen gradient at delta = 1."""
    return equations.cex2_frozen(DELTA, EPSILON), slopes(second_example(DELTA))[0]


@tie("eq:cex2-dv1-db", "cex2_dv1_db")
def cex2_dv1_db() -> Pair:
    """the fit's dv_ds at delta = 2."""
    return equations.cex2_dv1_db(2 * DELTA), second_example(2 * DELTA).point(0.5).fits[1].dv_ds()[3]


@tie("eq:cex2-rho1", "cex2_rho1")
def cex2_rho1() -> Pair:
    """the fit's rho at delta = 1."""
    return equations.cex2_rho1(DELTA, EPSILON), second_example(DELTA).point(0.5).fits[1].rho(0)


@tie("eq:cex2-full", "cex2_full")
def cex2_full() -> Pair:
    """the general adaptive gradient at delta = 1."""
    return equations.cex2_full(DELTA, EPSILON), slopes(second_example(DELTA))[1]


@tie("eq:beta-denom", "beta_denominator")
def beta_denominator() -> Pair:
    """the sum of the two covariances, for three probabilities."""
    s = PROBABILITIES.split(PROBABILITIES.scores)[0]
    return equations.beta_denominator(np.log(s / (1 - s))), sum(np.cov(x, np.log(x), ddof=0)[0, 1] for x in (s, 1 - s))


@tie("eq:beta-params", "beta_params")
def beta_params() -> Pair:
    """the shapes fitted to three probabilities."""
    s, own = PROBABILITIES.split(PROBABILITIES.scores)[0], PROBABILITIES.point(ALPHA, BETA).fits[0]
    return equations.beta_params(np.log(s / (1 - s))), (own.a, own.b)


@tie("sec:kde-bandwidth", "bandwidths")
def bandwidths() -> Pair:
    """the fitted bandwidths, widened threefold, under ISJ, its two fallbacks and the cap."""
    family, scores = rollref.KDE("isj", widen=3), normal_quantiles(30)
    samples = batch(scores, [1, 3]), batch(scores, [2]), batch(scores * 1e-6, scores + 1)
    found = tuple(equations.bandwidths(*sample.split(sample.scores), family) for sample in samples)
    return found, tuple(sample.aoc(family).bandwidths for sample in samples)


@tie("appendix:gauss-grad", "gaussian_gradient")
def gaussian_gradient() -> Pair:
    """W's gradient for either ddof, which matches differences of the loss."""
    families = rollref.Gaussian(ddof=0), rollref.Gaussian(ddof=1)
    for family in families:
        agree(W.point(ALPHA, family).grad, W.point_differences(ALPHA, family))
    found = tuple(np.hstack(equations.gaussian_gradient(S0, S1, ALPHA, family.ddof)) for family in families)
    return found, tuple(W.point(ALPHA, family).grad for family in families)


def assembled(objective: str, rate: list[float] | None) -> str:
    """The whole of loss_and_grad, which also chooses the rates, reflects the scores and restores their order."""
    kdes = SILVERMAN, ADAPTIVE, given(0.1, 0.2), rollref.KDE("silverman", widen=3), rollref.KDE(0.1, widen=3)
    families = *kdes, GAUSSIAN, rollref.Gaussian(ddof=1), BETA, rollref.Beta(logits=True)
    for family in families:
        result = loss_named(*PROBABILITIES, objective, rate, family)
        loss, grad, thresholds = equations.loss_and_grad(*PROBABILITIES, objective, rate, family=family)
        agree([loss, *thresholds], [result.loss, *result.thresholds], rel=SUMMED)
        agree(grad, result.grad, rel=SUMMED, floor=SOLVED * np.abs(result.grad).max())
    return "Its loss, gradient and thresholds match the fast path's, under frozen and adaptive KDE, Gaussian and Beta."


for _label, _objective, _rate in (
    ("eq:roll-tpr-at-fpr", "tpr_at_fpr", [ALPHA, 0.6]),
    ("eq:roll-fpr-at-tpr", "fpr_at_tpr", [ALPHA, 0.6]),
    ("eq:roll-aoc", "aoc", None),
):
    _statement = f"equations.loss_and_grad computes this for '{_objective}', under every family."
    record(Claim(f"{_label}/assembled", _label, HOLDS, SAMPLES, _statement, partial(assembled, _objective, _rate)))
