"""The thesis's equations as it writes them, in dense NumPy and SciPy. Read this first; tests hold the fast path to it.

s0 and s1 are the negatives' and the positives' scores, alpha is a rate, tau a threshold and v = 1/h a kernel's
sharpness. `tau` is always a column with a row per rate, so `tau - s` has a row per rate and a column per score.

>>> from rollref import KDE, equations
>>> equations.loss_and_grad([-1, 1, 0], [0, 0, 1], "tpr_at_fpr", 0.5, family=KDE(1.0))[0]
0.5
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad_vec
from scipy.special import betainc, betaln, digamma, expit, log_expit, logit, logsumexp, ndtr, ndtri, softmax

from ._batch import Floats, as_batch, as_rates, check_objective, positive_number, varying_classes
from ._numerics.moments import exact_origin

_Rates = Sequence[Fraction]  # exact, so that 1 - alpha loses nothing
_Terms = tuple[Floats, Floats, Floats, Floats]  # a row per rate: the loss, dL/ds0, dL/ds1 and tau
_INSTEAD = "use rollref's losses, or rollref.exact"


def sigma(x: Floats, v: float) -> Floats:
    """sigma(x; v) = 1/(1 + exp(-v x)) (eq:sigmoid-kernel)."""
    return expit(v * x)


def sigma_prime(x: Floats, v: float) -> Floats:
    """sigma'(x; v) (eq:sigmoid-identity), with sigma(-x) for 1 - sigma(x), which has no digits in a tail."""
    return v * sigma(x, v) * sigma(-x, v)


def kde_cdf(tau: Floats, s: Floats, v: float) -> Floats:
    """F(tau) = mean sigma(tau - s) (sec:roll-kde-forward)."""
    return sigma(tau - s, v).mean(axis=1, keepdims=True)


def bisection(too_low: Callable[[Floats], Any], low: Floats, high: Floats) -> Floats:
    """Halve each bracket (appendix:kde-bisection), until it is two neighbouring floats or 2^-120 of its length."""
    for _ in range(120):
        if not ((low < (tau := (low + high) / 2)) & (tau < high)).any():
            break
        low, high = np.where(rise := too_low(tau), tau, low), np.where(rise, high, tau)
    return tau


def kde_threshold(s0: Floats, v0: float, alpha: _Rates) -> Floats:
    """tau = F_0^-1(1 - alpha) (sec:roll-kde-forward).

    F_0 is flat to rounding across a gap. So we count the scores above tau whole, and compare what is left in logs:
    the tails that reach up past tau, against those that reach down. Within 1e-12 of k/n, a rate is k/n.
    """
    n = s0.size
    whole = _column([round(n * a) for a in alpha])
    rest = _column([n * a - round(n * a) for a in alpha])
    rest[(np.abs(rest) <= 1e-12 * n) & (whole > 0) & (whole < n)] = 0

    def too_low(tau: Floats) -> Any:
        above, log_tails = s0 > tau, log_expit(-v0 * np.abs(tau - s0))
        surplus = (above.sum(axis=1, keepdims=True) - whole) - rest
        with np.errstate(divide="ignore"):
            up = np.hstack([np.where(above, -np.inf, log_tails), np.log(np.maximum(surplus, 0))])
            down = np.hstack([np.where(above, log_tails, -np.inf), np.log(np.maximum(-surplus, 0))])
        return logsumexp(up, axis=1, keepdims=True) > logsumexp(down, axis=1, keepdims=True)

    reach = (np.log(_column([1 - a for a in alpha])) - np.log(_column(alpha))) / v0
    return bisection(too_low, s0.min() + reach, s0.max() + reach)


def share(tau: Floats, s0: Floats, v0: float) -> Floats:
    """dtau/ds0 = sigma_0'(tau - s) / sum sigma_0'(tau - s) (eq:kde-grad-tau). In logs, as both underflow in a gap."""
    return softmax(log_expit(v0 * (tau - s0)) + log_expit(v0 * (s0 - tau)), axis=1)


def kde_gradient(tau: Floats, s0: Floats, s1: Floats, v0: float, v1: float) -> tuple[Floats, Floats]:
    """dL/ds for y = 0 and for y = 1, with the bandwidths frozen (eq:kde-grad-combined)."""
    kernels = sigma_prime(tau - s1, v1)
    return kernels.mean(axis=1, keepdims=True) * share(tau, s0, v0), -kernels / s1.size


def rho(tau: Floats, s: Floats, v: float) -> Floats:
    """rho = dF(tau)/dv = mean((tau - s) sigma'(tau - s)) / v (eq:bandwidth-sensitivity)."""
    return ((tau - s) * sigma_prime(tau - s, v)).mean(axis=1, keepdims=True) / v


def silverman(s: Floats) -> float:
    """h = 1.06 std n^(-1/5) (sec:kde-bandwidth), with the population's standard deviation."""
    return 1.06 * _std(s, 0) * s.size**-0.2


def silverman_dv_ds(s: Floats, v: float) -> Floats:
    """dv/ds = -v (s - mean) / (n variance) (eq:silverman-dv-df)."""
    return -v * (s - s.mean()) / (s.size * s.var())


def adaptive_y1(tau: Floats, s1: Floats, v1: float, dv1_ds: Floats) -> Floats:
    """dL/ds for y = 1, through the bandwidth too: the frozen term plus rho_1 dv_1/ds (eq:bandwidth-freeze-y1)."""
    return -sigma_prime(tau - s1, v1) / s1.size + rho(tau, s1, v1) * dv1_ds


def adaptive_tau(tau: Floats, s0: Floats, v0: float, dv0_ds: Floats) -> Floats:
    """dtau/ds = share - (n rho_0 / sum sigma_0') dv_0/ds (eq:bandwidth-freeze-tau), that quotient taken in shares."""
    shares = share(tau, s0, v0)
    return shares - (shares * (tau - s0)).sum(axis=1, keepdims=True) / v0 * dv0_ds


def adaptive_y0(tau: Floats, s0: Floats, s1: Floats, v0: float, v1: float, dv0_ds: Floats) -> Floats:
    """dL/ds for y = 0, through the bandwidth too: f_1(tau) dtau/ds (eq:bandwidth-freeze-y0)."""
    return sigma_prime(tau - s1, v1).mean(axis=1, keepdims=True) * adaptive_tau(tau, s0, v0, dv0_ds)


def sharpness(s: Floats, family: Any) -> tuple[float, Floats]:
    """v = 1/h for one class's normalised scores, with the fallbacks and the cap (sec:kde-bandwidth); and dv/ds."""
    if callable(family.bandwidth):
        h = positive_number("the value of the bandwidth rule", family.bandwidth(s))
    else:
        h = 1.0 if np.ptp(s) == 0 else silverman(s) if family.bandwidth == "silverman" else _isj(s, family.bandwidth)
    v = min(1 / h, 10_000) / family.widen
    return v, silverman_dv_ds(s, v) if np.ptp(s) and h > 1e-4 else 0 * s


def kde_terms(s0: Floats, s1: Floats, alpha: _Rates, family: Any, mirrored: bool = False) -> _Terms:
    """eq:roll-tpr-at-fpr under KDE, on scores divided by the batch's std (sec:roll-numerical-stability)."""
    batch, adaptive, sign = np.r_[s0, s1], family.gradient == "adaptive", -1 if mirrored else 1
    if family.bandwidth_rule == "given":
        (v0, v1), dv0_ds, dv1_ds = 1 / family.widen / np.broadcast_to(family.bandwidth, 2)[::sign], 0 * s0, 0 * s1
        normalised, std = False, 1.0
    elif adaptive and family.bandwidth != "silverman":
        raise ValueError("the thesis has no derivative of ISJ; rollref's losses do")
    else:
        normalised = family.normalize and np.ptp(batch) > 0
        std = _std(batch, family.ddof) if normalised else 1.0
        if any(np.unique(s).size != np.unique(s / std).size for s in (s0, s1)):
            raise ValueError(f"normalising merges some of these scores; {_INSTEAD}")
        s0, s1 = s0 / std, s1 / std
        (v0, dv0_ds), (v1, dv1_ds) = ((v, sign * dv) for v, dv in (sharpness(sign * s, family) for s in (s0, s1)))
    tau = kde_threshold(s0, v0, alpha)
    _require_digits(max(v0, v1) * (np.abs(tau).ravel() + np.abs(tau - s0).min(axis=1) + 1 / v0))
    grad0, grad1 = kde_gradient(tau, s0, s1, v0, v1)
    if adaptive:
        grad0, grad1 = adaptive_y0(tau, s0, s1, v0, v1, dv0_ds), adaptive_y1(tau, s1, v1, dv1_ds)
    if adaptive and normalised:  # through the standard deviation too. This is 0 unless a fallback or the cap applies.
        centred = np.r_[s0, s1] - np.r_[s0, s1].mean()
        extra = np.outer(np.hstack([grad0, grad1]) @ centred, centred) / (batch.size - family.ddof)
        grad0, grad1 = grad0 - extra[:, : s0.size], grad1 - extra[:, s0.size :]
    return kde_cdf(tau, s1, v1), grad0 / std, grad1 / std, tau * std


def gaussian_dtau_ds(z: Floats, s: Floats, ddof: int) -> Floats:
    """How tau = mean + z std moves with each score: 1/n + z (s - mean) / ((n - ddof) std) (appendix:gauss-grad)."""
    return 1 / s.size + z * ((s - s.mean()) / _std(s, ddof)) / (s.size - ddof)


def gaussian_terms(s0: Floats, s1: Floats, alpha: _Rates, ddof: int) -> _Terms:
    """eq:roll-tpr-at-fpr and eq:roll-gradient for F = Phi((tau - mean)/std). Note that dF_1/ds = -f_1 dtau/ds."""
    std0, std1 = _std(s0, ddof), _std(s1, ddof)
    z0 = _column([ndtri(float(1 - a)) if 2 * a > 1 else -ndtri(float(a)) for a in alpha])
    tau = s0.mean() + z0 * std0
    _require_digits([np.abs(s0).max() / std0, max(np.abs(tau).max(), np.abs(s1).max()) / std1])
    z1 = (tau - s1.mean()) / std1
    f1 = np.exp(-z1 * z1 / 2) / (std1 * np.sqrt(2 * np.pi))
    return ndtr(z1), f1 * gaussian_dtau_ds(z0, s0, ddof), -f1 * gaussian_dtau_ds(z1, s1, ddof), tau


def beta_fit(y: Floats) -> tuple[float, float, Floats, Floats]:
    """a = mean(s)/D and b = mean(1 - s)/D, D = cov(s, y), for logits y (eq:beta-params); then da/dy and db/dy."""
    s, t = expit(y), expit(-y)
    ds = s - s.mean() if s.mean() < 0.5 else t.mean() - t
    d = np.mean(ds * (y - y.mean()))
    if not (d > 0 and 0.05 * d <= min(s.mean(), t.mean()) and max(s.mean(), t.mean()) <= 1e4 * d):
        raise ValueError(f"SciPy is accurate enough only for Beta shapes from 0.05 to 1e4; {_INSTEAD}")
    a, b, dmean, dd = s.mean() / d, t.mean() / d, s * t / y.size, (s * t * (y - y.mean()) + ds) / y.size
    return a, b, (dmean - a * dd) / d, (-dmean - b * dd) / d


def beta_cdf(tau: Floats, a: float, b: float) -> Floats:
    """I_x(a, b) at logit(x) = tau (appendix:beta-roll), from the end where x has its digits."""
    return np.where((tau < 0) | (tau < np.log(a / b)), betainc(a, b, expit(tau)), 1 - betainc(b, a, expit(-tau)))


def beta_dtau_dy(tau: Floats, y: Floats) -> Floats:
    """How a quantile's logit moves with each logit: -(dF/da da/dy + dF/db db/dy)/f. The thesis uses autodiff here.

    dF/da is the integral of f (log x - psi(a) + psi(a + b)) below tau, or minus that above. We take the smaller tail.
    """
    a, b, da_dy, db_dy = beta_fit(y)
    step = np.where(tau < np.log(a / b), -1, 1) / (np.abs(a - (a + b) * expit(tau)) + np.sqrt(a * b / (a + b)))

    def integrand(w: float) -> Floats:
        logs = log_expit(np.array([tau + w * step, -tau - w * step]))
        ratio = np.exp(a * (logs[0] - log_expit(tau)) + b * (logs[1] - log_expit(-tau)))
        return step * ratio * (logs - digamma([[[a]], [[b]]]) + digamma(a + b))

    dtau_da, dtau_db = quad_vec(integrand, 0, np.inf, epsrel=1e-12, limit=200)[0]
    return dtau_da * da_dy + dtau_db * db_dy


def beta_terms(y0: Floats, y1: Floats, alpha: _Rates) -> _Terms:
    """eq:roll-tpr-at-fpr and eq:roll-gradient for Beta. Scores and tau are logits, where nothing rounds to 1."""
    (a0, b0, *_), (a1, b1, *_) = beta_fit(y0), beta_fit(y1)
    above, below, ends = _column(alpha), _column([1 - a for a in alpha]), np.full((len(alpha), 1), 700.0)
    tau = bisection(
        lambda t: np.where(above < 0.5, beta_cdf(-t, b0, a0) > above, beta_cdf(t, a0, b0) < below), -ends, ends
    )
    if np.abs(tau).max() > 699:
        raise ValueError(f"a Beta threshold is too near 0 or 1 for SciPy; {_INSTEAD}")
    f1 = np.exp(a1 * log_expit(tau) + b1 * log_expit(-tau) - betaln(a1, b1))
    return beta_cdf(tau, a1, b1), f1 * beta_dtau_dy(tau, y0), -f1 * beta_dtau_dy(tau, y1), tau


def loss_and_grad(
    scores: ArrayLike, labels: ArrayLike, objective: str = "aoc", rate: ArrayLike | None = None, *, family: Any
) -> tuple[float, list[float], list[float]]:
    """The loss, its gradient and the thresholds, for KDE, Gaussian or Beta. It refuses what it cannot do accurately.

    "tpr_at_fpr" is eq:roll-tpr-at-fpr, averaged if there are several rates. "aoc" sums 99 of those and divides by 100
    (eq:roll-aoc, eq:roll-aoc-gradient). "fpr_at_tpr" (eq:roll-fpr-at-tpr) negates the scores, swaps the labels and
    takes 1 - alpha.
    """
    check_objective(objective, rate)
    batch, mirrored, kind = as_batch(scores, labels), objective == "fpr_at_tpr", getattr(family, "name", None)
    if kind not in ("kde", "gaussian", "beta") or isinstance(family, type):
        raise ValueError(f"family must be an instance of KDE, Gaussian or Beta; for {family!r}, use rollref's losses")
    alpha = [Fraction(r, 100) for r in range(1, 100)] if rate is None else list(map(Fraction, as_rates("rate", rate)))
    if len(alpha) * batch.scores.size > 10**7:
        raise ValueError("rates times scores is beyond this dense version's limit of 10,000,000; use rollref's losses")
    if kind != "kde":
        list(varying_classes(batch, type(family).__name__))  # refuses a constant class
    if family.takes_probabilities and not 0 < batch.low <= batch.high < 1:
        raise ValueError("scores must lie strictly between 0 and 1; pass logits with Beta(logits=True)")

    origin = 0.0 if kind == "beta" or family.bandwidth_rule == "callable" else exact_origin(batch.low, batch.high)
    s, y, sign = logit(batch.scores) if family.takes_probabilities else batch.scores - origin, batch.positive, 1
    if mirrored:
        s, y, sign, alpha = -s, ~y, -1, [1 - a for a in alpha]
    with np.errstate(under="ignore", over="ignore"):
        if kind == "kde":
            losses, grad0, grad1, tau = kde_terms(s[~y], s[y], alpha, family, mirrored)
        elif kind == "gaussian":
            losses, grad0, grad1, tau = gaussian_terms(s[~y], s[y], alpha, family.ddof)
        else:
            losses, grad0, grad1, tau = beta_terms(s[~y], s[y], alpha)
    divisor, grad, tau = 100 if rate is None else len(alpha), np.empty(s.size), sign * tau.ravel() + origin
    grad[~y], grad[y] = sign * grad0.sum(axis=0) / divisor, sign * grad1.sum(axis=0) / divisor
    if family.takes_probabilities:
        grad, tau = grad / (batch.scores * (1 - batch.scores)), expit(tau)
    if not np.isfinite(grad).all():
        raise ValueError(f"these scores overflow the plain formulas; {_INSTEAD}")
    return float(losses.sum()) / divisor, grad.tolist(), tau.tolist()


def _isj(s: Floats, rule: str) -> float:
    from KDEpy.bw_selection import improved_sheather_jones

    from ._families.bandwidth import kdepy_silverman

    # Where the range is 12 or more, KDEpy gives half of the scale-equivariant bandwidth.
    stretch = 2.0 ** (5 - np.frexp(np.ptp(s))[1]) if rule == "isj-logistic" else 1.0
    try:
        with np.errstate(all="ignore"):
            h = float(improved_sheather_jones(stretch * (s - exact_origin(s.min(), s.max()))[:, None]))
    except ValueError:
        return kdepy_silverman(s) if rule == "kdepy" else silverman(s)
    return 2 * h / stretch * (3 / np.pi**3.5) ** 0.2 if rule == "isj-logistic" else h


def _std(s: Floats, ddof: int) -> float:
    unit = 2.0 ** np.frexp(np.ptp(s))[1]  # so that squares stay in range
    return float(unit * (s / unit).std(ddof=ddof))


def _require_digits(widths: ArrayLike) -> None:
    if not np.max(widths) < 1e6:
        raise ValueError(
            f"a threshold lies a million widths from 0 or from its class, where a float is too coarse; {_INSTEAD}"
        )


def _column(values: Sequence[Any]) -> Floats:
    return np.array(values, dtype=float)[:, None]
