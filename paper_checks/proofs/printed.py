"""The formulas as the thesis prints them."""

import sympy as sp

from .symbols import B0, B1, sigma_prime, tau

dv0, dv1 = sp.symbols("dv0 dv1", real=True)  # dv/ds, for the distinguished score of each class
delta, epsilon, kappa, b = sp.symbols("delta epsilon kappa b", positive=True)

GRAD_Y1 = -B1.kernel / B1.n  # eq:kde-grad-combined
GRAD_Y0 = B1.kernels / B1.n * B0.kernel / B0.kernels
RHO = [own.total(lambda x, own=own: (tau - x) * sigma_prime(tau - x, own.v)) / (own.v * own.n) for own in (B0, B1)]
FREE_Y1 = GRAD_Y1 + RHO[1] * dv1  # eq:bandwidth-freeze-y1
FREE_TAU = B0.kernel / B0.kernels - B0.n * RHO[0] / B0.kernels * dv0
FREE_Y0 = GRAD_Y0 - B1.kernels / B1.n * B0.n * RHO[0] / B0.kernels * dv0
DV_DS = [-own.v * (own.s - own.mean) / (own.n * own.variance) for own in (B0, B1)]
CEX2_FROZEN = -(sp.sech((1 + epsilon + delta) / (2 * kappa * delta)) ** 2) / (8 * kappa * delta)
CEX2_FULL = (
    (1 + epsilon)
    / (8 * kappa * delta**2)
    * sum(sp.sech(x / (2 * kappa * delta)) ** 2 for x in (1 + epsilon + delta, 1 + epsilon))
)
KAPPA = sp.Rational(106, 100) * 2 ** sp.Rational(-1, 5) / 2
