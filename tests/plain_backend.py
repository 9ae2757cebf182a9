"""A KDE backend as a newcomer would write it, with a switch for each mistake. It shares nothing with the diagnosis."""

import warnings

import numpy as np
from KDEpy.bw_selection import improved_sheather_jones, silvermans_rule
from scipy.special import expit, ndtr

from rollref import KDE


def bandwidth(scores, family, mistake):
    """Of normalised scores, with its derivative."""
    flat = np.zeros_like(scores)
    if np.ptp(scores) == 0:
        return 1.0, flat
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if family.bandwidth == "isj":
            try:
                return max(improved_sheather_jones(scores.astype(float)[:, None]), 1e-4), flat
            except ValueError:
                pass
        if mistake == "KDEpy's Silverman":
            return max(silvermans_rule(scores.astype(float)[:, None]), 1e-4), flat
    h = 1.06 * scores.std(ddof=int(mistake == "wrong ddof")) * scores.size**-0.2
    return (h, h * (scores - scores.mean()) / (scores.size * scores.var())) if h > 1e-4 else (1e-4, flat)


def backend(case, dtype=np.float64, mistake=None, with_thresholds=False):
    family = case.family
    if not isinstance(family, KDE) or family.bandwidth in ("kdepy", "isj-logistic"):
        raise NotImplementedError
    if family.gradient == "adaptive" and mistake != "frozen where adaptive":
        raise NotImplementedError
    raw, positive = case.scores.astype(dtype), case.labels == 1
    std = raw.std(ddof=int(family.ddof or mistake == "wrong ddof")) if family.normalize else dtype(1)
    s = [raw[~positive] / std, raw[positive] / std]
    if isinstance(family.bandwidth, tuple):
        h, dh = [dtype(width) / std for width in family.bandwidth], [0, 0]
    else:
        h, dh = zip(*(bandwidth(part, family, mistake) for part in s), strict=True)
    h = [dtype(family.widen * width) for width in h]
    if mistake == "v used as h":
        h = [1 / width for width in h]
    if mistake == "bandwidths swapped":
        h = h[::-1]

    def cdf(z):
        return ndtr(z) if mistake == "Gaussian kernel" else expit(z)

    def log_pdf(z):
        if mistake == "Gaussian kernel":
            return -z * z / 2 - dtype(np.log(2 * np.pi) / 2)
        return -np.logaddexp(0, z) - np.logaddexp(0, -z)

    fixed, sign = (1, -1) if case.objective == "fpr_at_tpr" else (0, 1)
    rates = np.array([case.rate] if case.rate else np.arange(1, 100) / 100, dtype)
    levels = rates if mistake == "rate not complemented" else 1 - rates
    weight = 1 if case.rate else 1 / 99 if mistake == "divisor 99" else 1 / 100
    # The second row is each end's derivative in the greatest score, which is all that autodiff would carry.
    low, high = (
        np.outer(end, np.ones_like(rates)).astype(dtype)
        for end in ([s[fixed].min() - 20 * h[fixed], 0], [s[fixed].max() + 20 * h[fixed], 1])
    )
    for _ in range(70):
        middle = (low + high) / 2
        miss = cdf((middle[0, :, None] - s[fixed]) / h[fixed]).mean(axis=1) - levels
        if mistake == "bisection stopped early" and np.abs(miss).max() < 1e-4:
            break
        low, high = np.where(miss < 0, middle, low), np.where(miss < 0, high, middle)

    z = [(middle[0, :, None] - part) / width for part, width in zip(s, h, strict=True)]
    loss = weight * cdf(sign * z[1 - fixed]).mean(axis=1).sum()
    direct = weight * np.exp(log_pdf(z[1 - fixed])) / (h[1 - fixed] * s[1 - fixed].size)
    shares = np.exp(log_pdf(z[fixed]) - log_pdf(z[fixed]).max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    if mistake == "autodiff through bisection":
        shares = np.zeros_like(shares)
        shares[:, s[fixed].argmax()] += middle[1]
        shares[:, s[fixed].argmin()] += 1 - middle[1]
    pulls = {fixed: sign * direct.sum(axis=1, keepdims=True) * shares, 1 - fixed: -sign * direct}
    grad = np.empty_like(raw)
    for k, members in enumerate((~positive, positive)):
        grad[members] = pulls[k].sum(axis=0)
        if mistake == "gradient through the bandwidth":
            grad[members] += (pulls[k] * z[k]).sum() * family.widen * dh[k]
    if mistake == "gradient through the batch std" and family.normalize:
        centred = (raw - raw.mean()) / std
        grad -= (grad @ centred) * centred / raw.size
    if mistake != "1/std factor left out":
        grad /= std
    return (loss, grad, middle[0] * std)[: 2 + with_thresholds]
