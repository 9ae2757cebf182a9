"""The Gaussian and Beta. Their appendices were not available, so these are reconstructed from the method chapter.

For both, a positive moves F_1(tau) by -f_1(tau) times as much as it moves its own class's quantile there.
"""

from __future__ import annotations

import numpy as np
from scipy.special import betainc, betaln, expit, log_expit, ndtr

from .._batch import Floats
from . import _limits, _stable
from ._beta_tails import dtau_dshapes
from ._stable import Rates, as_fractions, column
from .kde import roll_gradient

# The Gaussian (appendix:gauss-grad)


def gaussian_fit(s: Floats, ddof: int = 0) -> tuple[float, float]:
    """The mean and the standard deviation, by maximum likelihood where `ddof` is 0."""
    return s.mean(), _stable.std(s, ddof)


def gaussian_cdf(tau: Floats, mean: float, std: float) -> Floats:
    """F(tau) = Phi((tau - mean) / std)."""
    return ndtr((tau - mean) / std)


def gaussian_threshold(s0: Floats, alpha: Rates, ddof: int = 0) -> Floats:
    """tau = mean + Phi^-1(1 - alpha) std."""
    mean, std = gaussian_fit(s0, ddof)
    return mean + _stable.normal_quantiles(as_fractions(alpha)) * std


def gaussian_dtau_ds(z: Floats, s: Floats, ddof: int) -> Floats:
    """How tau = mean + z std moves with each score: 1/n + z (s - mean) / ((n - ddof) std)."""
    mean, std = gaussian_fit(s, ddof)
    return 1 / s.size + z * ((s - mean) / std) / (s.size - ddof)


def gaussian_gradient(s0: Floats, s1: Floats, alpha: Rates, ddof: int = 0) -> tuple[Floats, Floats]:
    """dL/ds for y = 0 and for y = 1, at each rate. z0 and z1 are the threshold's z-values in the two classes."""
    mean1, std1 = gaussian_fit(s1, ddof)
    z0 = _stable.normal_quantiles(as_fractions(alpha))
    z1 = (gaussian_threshold(s0, alpha, ddof) - mean1) / std1
    f1 = np.exp(-z1 * z1 / 2) / (std1 * np.sqrt(2 * np.pi))
    return roll_gradient(f1, gaussian_dtau_ds(z0, s0, ddof), -f1 * gaussian_dtau_ds(z1, s1, ddof))


# Beta (appendix:beta-roll). Scores y and thresholds tau are logits, where nothing rounds to 1, and s = sigmoid(y).


def beta_denominator(y: Floats) -> float:
    """D = cov(s, log s) + cov(1 - s, log(1 - s)), which is cov(s, y) (eq:beta-denom)."""
    return np.mean(_stable.centred_probabilities(y) * (y - y.mean()))


def beta_params(y: Floats) -> tuple[float, float]:
    """a = mean(s) / D and b = mean(1 - s) / D (eq:beta-params)."""
    means, d = (expit(y).mean(), expit(-y).mean()), beta_denominator(y)
    _limits.require_moderate_shapes(means, d)
    return means[0] / d, means[1] / d


def beta_fit(y: Floats) -> tuple[float, float, Floats, Floats]:
    """a and b, and then da/dy and db/dy by the quotient rule."""
    (a, b), d, ds_dy = beta_params(y), beta_denominator(y), expit(y) * expit(-y)
    dmean_dy = ds_dy / y.size
    dd_dy = (ds_dy * (y - y.mean()) + _stable.centred_probabilities(y)) / y.size
    return a, b, (dmean_dy - a * dd_dy) / d, (-dmean_dy - b * dd_dy) / d


def beta_cdf(tau: Floats, a: float, b: float) -> Floats:
    """F = I_x(a, b) at logit(x) = tau, from the end where x has its digits."""
    return np.where((tau < 0) | (tau < np.log(a / b)), betainc(a, b, expit(tau)), 1 - betainc(b, a, expit(-tau)))


def beta_threshold(y0: Floats, alpha: Rates) -> Floats:
    """tau = F_0^-1(1 - alpha), by bisection on the smaller tail."""
    (a, b), rates = beta_params(y0), as_fractions(alpha)
    above, below = column(rates), column([1 - rate for rate in rates])

    def too_low(tau: Floats) -> Floats:
        return np.where(above < 0.5, beta_cdf(-tau, b, a) > above, beta_cdf(tau, a, b) < below)

    ends = np.full_like(above, _limits.LARGEST_LOGIT)
    tau = _stable.bisection(too_low, -ends, ends)
    _limits.require_inside_bracket(tau)
    return tau


def beta_dtau_dy(tau: Floats, y: Floats) -> Floats:
    """How a quantile moves with each logit: dtau/da da/dy + dtau/db db/dy. The thesis uses autodiff here."""
    a, b, da_dy, db_dy = beta_fit(y)
    dtau_da, dtau_db = dtau_dshapes(tau, a, b)
    return dtau_da * da_dy + dtau_db * db_dy


def beta_gradient(tau: Floats, y0: Floats, y1: Floats) -> tuple[Floats, Floats]:
    """dL/dy for the negatives and for the positives, at each threshold."""
    a1, b1 = beta_params(y1)
    f1 = np.exp(a1 * log_expit(tau) + b1 * log_expit(-tau) - betaln(a1, b1))
    return roll_gradient(f1, beta_dtau_dy(tau, y0), -f1 * beta_dtau_dy(tau, y1))
