"""The appendix on freezing the bandwidth, in its order: the gradient through the bandwidths, and counterexample 2."""

from __future__ import annotations

import numpy as np

from .._batch import Floats
from .._families.kde import KDE
from ._stable import adaptive_tau
from .kde import CAP, capped_sharpness, dtau_ds, kde_grad_y1, kde_pdf, rule_bandwidth, sigma_prime

KAPPA = 1.06 * 2**-0.2 / 2  # Silverman's h for two scores, over the distance between them


# The fully adaptive gradient (sec:bandwidth-freeze-general)


def rho(tau: Floats, s: Floats, v: float) -> Floats:
    """rho = dF(tau)/dv = mean((tau - s) sigma'(tau - s)) / v (eq:bandwidth-sensitivity)."""
    return ((tau - s) * sigma_prime(tau - s, v)).mean(axis=1, keepdims=True) / v


def adaptive_y1(tau: Floats, s1: Floats, v1: float, dv1_ds: Floats) -> Floats:
    """dL/ds for y = 1: the frozen term, plus rho_1 dv_1/ds (eq:bandwidth-freeze-y1)."""
    return kde_grad_y1(tau, s1, v1) + rho(tau, s1, v1) * dv1_ds


def adaptive_dtau_ds(tau: Floats, s0: Floats, v0: float, dv0_ds: Floats) -> Floats:
    """dtau/ds = the frozen term - (n_0 rho_0 / sum sigma_0'(tau - s)) dv_0/ds (eq:bandwidth-freeze-tau).

    It is 0/0 in a gap, where `adaptive_tau` is not.
    """
    kernel_sum = sigma_prime(tau - s0, v0).sum(axis=1, keepdims=True)
    return dtau_ds(tau, s0, v0) - s0.size * rho(tau, s0, v0) / kernel_sum * dv0_ds


def adaptive_y0(tau: Floats, s0: Floats, s1: Floats, v0: float, v1: float, dv0_ds: Floats) -> Floats:
    """dL/ds for y = 0: mean sigma_1'(tau - s1) times the adaptive dtau/ds (eq:bandwidth-freeze-y0, factored)."""
    return kde_pdf(tau, s1, v1) * adaptive_tau(tau, s0, v0, dv0_ds)


def adaptive_gradient(
    tau: Floats, s0: Floats, s1: Floats, v0: float, v1: float, dv0_ds: Floats, dv1_ds: Floats
) -> tuple[Floats, Floats]:
    """Both cases, as `kde_gradient` gives the frozen ones."""
    return adaptive_y0(tau, s0, s1, v0, v1, dv0_ds), adaptive_y1(tau, s1, v1, dv1_ds)


def silverman_dv_ds(s: Floats, v: float) -> Floats:
    """dv/ds = -v (s - mean) / (n variance) (eq:silverman-dv-df)."""
    return -v * (s - s.mean()) / (s.size * s.var())


def sharpness(s: Floats, family: KDE) -> tuple[float, Floats]:
    """v for one class's normalised scores, and dv/ds as under Silverman's rule: 0 for a constant or a capped class."""
    h = rule_bandwidth(s, family)
    v = capped_sharpness(h, family.widen)
    follows_scores = np.ptp(s) > 0 and h > 1 / CAP
    return v, silverman_dv_ds(s, v) if follows_scores else 0 * s


def through_normaliser(grad: Floats, batch: Floats, ddof: int) -> Floats:
    """The gradient in normalised scores, with the normaliser differentiated too. The thesis freezes it.

    The new term is 0 unless the h = 1 fallback or the cap applies.
    """
    centred = batch - batch.mean()
    return grad - np.outer(grad @ centred, centred) / (batch.size - ddof)


# Counterexample 2: negatives {-1, 1}, positives {1 + epsilon, b}, b = 1 + epsilon + delta (sec:bandwidth-freeze-cex2)


def cex2_frozen(delta: float, epsilon: float) -> float:
    """dL/db = -sech^2(b / (2 kappa delta)) / (8 kappa delta) (eq:cex2-frozen)."""
    b = 1 + epsilon + delta
    return -_sech_squared(b / (2 * KAPPA * delta)) / (8 * KAPPA * delta)


def cex2_dv1_db(delta: float) -> float:
    """dv_1/db = -1 / (kappa delta^2) (eq:cex2-dv1-db)."""
    return -1 / (KAPPA * delta**2)


def cex2_rho1(delta: float, epsilon: float) -> float:
    """rho_1 = -((1 + epsilon) sech^2((1 + epsilon) v_1 / 2) + b sech^2(b v_1 / 2)) / 8 (eq:cex2-rho1)."""
    b, v1 = 1 + epsilon + delta, 1 / (KAPPA * delta)
    return -((1 + epsilon) * _sech_squared((1 + epsilon) * v1 / 2) + b * _sech_squared(b * v1 / 2)) / 8


def cex2_full(delta: float, epsilon: float) -> float:
    """dL/db = (1 + epsilon) (sech^2(b / 2h) + sech^2((1 + epsilon) / 2h)) / (8 kappa delta^2) (eq:cex2-full)."""
    b, h = 1 + epsilon + delta, KAPPA * delta
    return (
        (1 + epsilon) / (8 * KAPPA * delta**2) * (_sech_squared(b / (2 * h)) + _sech_squared((1 + epsilon) / (2 * h)))
    )


def _sech_squared(x: float) -> float:
    """By way of the kernel, since cosh overflows."""
    return 4 * float(sigma_prime(np.array(2 * x), 1))
