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

from ._dispatch import loss_and_grad
from ._stable import adaptive_tau, bisection, share
from .adaptive import (
    adaptive_dtau_ds,
    adaptive_gradient,
    adaptive_y0,
    adaptive_y1,
    cex2_dv1_db,
    cex2_frozen,
    cex2_full,
    cex2_rho1,
    rho,
    silverman_dv_ds,
    through_normaliser,
)
from .auto import auto_bandwidths, bandwidths
from .kde import (
    aoc,
    aoc_gradient,
    auc,
    balance,
    capped_sharpness,
    dtau_ds,
    fpr,
    fpr_at_tpr,
    kde_cdf,
    kde_grad_y1,
    kde_gradient,
    kde_pdf,
    kde_threshold,
    normaliser,
    roll_gradient,
    rule_bandwidth,
    sigma,
    sigma_prime,
    silverman,
    tpr,
    tpr_at_fpr,
)
from .parametric import (
    beta_cdf,
    beta_denominator,
    beta_dtau_dy,
    beta_fit,
    beta_gradient,
    beta_params,
    beta_threshold,
    gaussian_cdf,
    gaussian_dtau_ds,
    gaussian_fit,
    gaussian_gradient,
    gaussian_threshold,
)
from .sheather_jones import isj

__all__ = [
    "adaptive_dtau_ds",
    "adaptive_gradient",
    "adaptive_tau",
    "adaptive_y0",
    "adaptive_y1",
    "aoc",
    "aoc_gradient",
    "auc",
    "auto_bandwidths",
    "balance",
    "bandwidths",
    "beta_cdf",
    "beta_denominator",
    "beta_dtau_dy",
    "beta_fit",
    "beta_gradient",
    "beta_params",
    "beta_threshold",
    "bisection",
    "capped_sharpness",
    "cex2_dv1_db",
    "cex2_frozen",
    "cex2_full",
    "cex2_rho1",
    "dtau_ds",
    "fpr",
    "fpr_at_tpr",
    "gaussian_cdf",
    "gaussian_dtau_ds",
    "gaussian_fit",
    "gaussian_gradient",
    "gaussian_threshold",
    "isj",
    "kde_cdf",
    "kde_grad_y1",
    "kde_gradient",
    "kde_pdf",
    "kde_threshold",
    "loss_and_grad",
    "normaliser",
    "rho",
    "roll_gradient",
    "rule_bandwidth",
    "share",
    "sigma",
    "sigma_prime",
    "silverman",
    "silverman_dv_ds",
    "through_normaliser",
    "tpr",
    "tpr_at_fpr",
]
