"""The adaptive gradient less the frozen one, split by what it trains: the bandwidths' ratio, or their common width.

With A_k = dL/d ln h_k, that correction is A_0 grad ln h_0 + A_1 grad ln h_1, which is exactly

    (A_0 - A_1)/2 grad ln(h_0/h_1)  +  (A_0 + A_1)/2 grad ln(h_0 h_1)
"""

from typing import NamedTuple

import numpy as np

import rollref


class Correction(NamedTuple):
    ratio: np.ndarray
    width: np.ndarray


def correction(result: rollref.Result) -> Correction:
    """For a result of `tpr_at_fpr_loss` at one rate, by eq:bandwidth-freeze-y1 and eq:bandwidth-freeze-y0."""
    (negative, positive), tau = result.fits, result.thresholds[0]
    by_log_h0 = positive.pdf(tau) * negative.rho(tau) / negative.pdf(tau) / negative.bandwidth  # through tau
    by_log_h1 = -positive.rho(tau) / positive.bandwidth
    log_h0, log_h1 = (-fit.bandwidth * fit.dv_ds() for fit in result.fits)  # their gradients in the scores
    return Correction((by_log_h0 - by_log_h1) / 2 * (log_h0 - log_h1), (by_log_h0 + by_log_h1) / 2 * (log_h0 + log_h1))
