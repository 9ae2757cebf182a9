"""The thesis's equations as it writes them, in dense NumPy and SciPy. Read this first; tests hold the fast path to it.

`kde` follows the method chapter, `adaptive` the appendix on freezing the bandwidth, and `parametric` has the Gaussian
and Beta. Each labelled equation has a function, so search for its label. `loss_and_grad` puts them together.
`sheather_jones` has the bandwidth rule that the thesis takes from KDEpy, and `auto` has our default, which is not its.

s0 and s1 are arrays of the negatives' and the positives' scores, and v = 1/h is a kernel's sharpness. alpha is a rate,
or several. A threshold tau is always a column with a row per rate, so `tau - s` has a row per rate and a column per
score.

>>> import numpy as np
>>> from rollref import KDE, equations
>>> equations.tpr_at_fpr(np.array([-1, 1]), np.array([0]), alpha=0.5, v0=1, v1=1)
array([[0.5]])
>>> equations.loss_and_grad([-1, 1, 0], [0, 0, 1], "tpr_at_fpr", 0.5, family=KDE(1.0))[:2]
(0.5, [0.125, 0.125, -0.25])
"""

from ._assembly import loss_and_grad as loss_and_grad
from ._stable import adaptive_tau as adaptive_tau, bisection as bisection, share as share
from .adaptive import (
    adaptive_dtau_ds as adaptive_dtau_ds,
    adaptive_gradient as adaptive_gradient,
    adaptive_y0 as adaptive_y0,
    adaptive_y1 as adaptive_y1,
    cex2_dv1_db as cex2_dv1_db,
    cex2_frozen as cex2_frozen,
    cex2_full as cex2_full,
    cex2_rho1 as cex2_rho1,
    rho as rho,
    silverman_dv_ds as silverman_dv_ds,
    through_normaliser as through_normaliser,
)
from .auto import auto_bandwidths as auto_bandwidths, bandwidths as bandwidths
from .kde import (
    aoc as aoc,
    aoc_gradient as aoc_gradient,
    auc as auc,
    balance as balance,
    capped_sharpness as capped_sharpness,
    dtau_ds as dtau_ds,
    fpr as fpr,
    fpr_at_tpr as fpr_at_tpr,
    kde_cdf as kde_cdf,
    kde_grad_y1 as kde_grad_y1,
    kde_gradient as kde_gradient,
    kde_pdf as kde_pdf,
    kde_threshold as kde_threshold,
    normaliser as normaliser,
    roll_gradient as roll_gradient,
    rule_bandwidth as rule_bandwidth,
    sigma as sigma,
    sigma_prime as sigma_prime,
    silverman as silverman,
    tpr as tpr,
    tpr_at_fpr as tpr_at_fpr,
)
from .parametric import (
    beta_cdf as beta_cdf,
    beta_denominator as beta_denominator,
    beta_dtau_dy as beta_dtau_dy,
    beta_fit as beta_fit,
    beta_gradient as beta_gradient,
    beta_params as beta_params,
    beta_threshold as beta_threshold,
    gaussian_cdf as gaussian_cdf,
    gaussian_dtau_ds as gaussian_dtau_ds,
    gaussian_fit as gaussian_fit,
    gaussian_gradient as gaussian_gradient,
    gaussian_threshold as gaussian_threshold,
)
from .sheather_jones import isj as isj

__all__ = sorted(name for name, value in vars().items() if callable(value))
