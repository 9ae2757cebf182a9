"""How a Beta quantile moves with the shapes. SciPy has no such derivative, and the thesis uses autodiff."""

import numpy as np
from scipy.integrate import quad_vec
from scipy.special import digamma, expit, log_expit

from .._batch import Floats

_RELATIVE_ERROR = 1e-12  # asked of the quadrature: a thousandth of what the tests hold the result to


def dtau_dshapes(tau: Floats, a: float, b: float) -> tuple[Floats, Floats]:
    """-(dF/da)/f and -(dF/db)/f at the logit tau.

    dF/da is the integral of f (log x - psi(a) + psi(a + b)) below tau, or minus that above. We take the smaller tail,
    in steps of the length over which the density falls there, and relative to f(tau), which may underflow.
    """
    outwards = np.where(tau < np.log(a / b), -1, 1)
    step = outwards / (np.abs(a - (a + b) * expit(tau)) + np.sqrt(a * b / (a + b)))

    def integrand(w: float) -> Floats:
        logs = log_expit(np.array([tau + w * step, -tau - w * step]))  # of x and of 1 - x
        density_ratio = np.exp(a * (logs[0] - log_expit(tau)) + b * (logs[1] - log_expit(-tau)))
        return step * density_ratio * (logs - digamma([[[a]], [[b]]]) + digamma(a + b))

    dtau_da, dtau_db = quad_vec(integrand, 0, np.inf, epsrel=_RELATIVE_ERROR, limit=200)[0]
    return dtau_da, dtau_db
