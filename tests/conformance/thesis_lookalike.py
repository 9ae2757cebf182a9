"""A float32 backend that behaves as the thesis's PyTorch code was measured to (docs/conventions.md), with switches."""

import warnings

import numpy as np
from KDEpy.bw_selection import improved_sheather_jones, silvermans_rule
from scipy.special import expit, softmax


def sharpness(scores):
    if np.ptp(scores) == 0:
        return np.float32(1)
    try:
        h = improved_sheather_jones(scores.astype(float)[:, None])
    except ValueError:
        h = silvermans_rule(scores.astype(float)[:, None])
    return np.float32(min(1 / h, 1e4))


def backend(case, std_floor=False, sum_floor=False):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        s, y, sign = case.scores.astype(np.float32), case.labels == 1, 1
        alpha = np.ravel(case.rate or np.arange(1, 100) / 100).astype(np.float32)
        if case.objective == "fpr_at_tpr":
            s, y, sign, alpha = -s, ~y, -1, 1 - alpha
        std = max(s.std(ddof=1), np.float32(1e-4)) if std_floor else s.std(ddof=1) if np.ptp(s) else np.float32(1)
        s0, s1 = s[~y] / std, s[y] / std
        v0, v1 = sharpness(s0), sharpness(s1)
        low, high = s0.min() - 10 / v0 + 0 * alpha, s0.max() + 10 / v0 + 0 * alpha
        for _ in range(60):
            tau = (low + high) / 2
            miss = expit(v0 * (tau[:, None] - s0)).mean(axis=1) - (1 - alpha)
            if np.abs(miss).max() < 1e-4:
                break
            low, high = np.where(miss < 0, tau, low), np.where(miss < 0, high, tau)
        z0, z1 = v0 * (tau[:, None] - s0), v1 * (tau[:, None] - s1)
        logs = -np.logaddexp(0, z0) - np.logaddexp(0, -z0)
        k0, k1 = v0 * np.exp(logs), v1 * expit(z1) * expit(-z1) / s1.size
        shares = k0 / np.maximum(k0.sum(axis=1, keepdims=True), 1e-10) if sum_floor else softmax(logs, axis=1)
        grad, divisor = np.empty_like(s), 1 if case.rate else 100
        grad[~y], grad[y] = k1.sum(axis=1) @ shares, -k1.sum(axis=0)
        return expit(z1).mean(axis=1).sum() / divisor, sign * grad / std / divisor
