"""KDE-ROLL in plain NumPy. Try `rollref check examples.numpy_backend:staged_backend`."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from rollref import KDE
from rollref.conformance import Case

from .host_bandwidths import frozen_bandwidths, supported_kde

Array = np.ndarray


def silverman(own: Array, batch: Array, family: KDE) -> Any:
    """One class's bandwidth, with the h = 1 fallback and the cap, in the units of the scores."""
    scale = batch.std(ddof=family.ddof) if family.normalize and np.ptp(batch) else 1.0
    h = 1.06 * own.std() * own.size**-0.2 if np.ptp(own) else scale
    return family.widen * max(h, 1e-4 * scale)


def thresholds(scores: Array, h: Any, rates: Array) -> Array:
    """Bisect for the points that leave each rate of the fit above them, between the end kernels' own quantiles."""
    low, high = scores.min() - h * logit(rates), scores.max() - h * logit(rates)
    for _ in range(np.finfo(scores.dtype).nmant + 16):
        t = (low + high) / 2
        too_low = expit((scores - t[:, None]) / h).mean(axis=1) > rates
        low, high = np.where(too_low, t, low), np.where(too_low, high, t)
    return t


def staged_backend(case: Case) -> dict[str, Any]:
    """The frozen gradient, with every stage shown. All arithmetic but ISJ's is in the precision being checked."""
    family = supported_kde(case)
    if family.gradient == "adaptive":
        raise NotImplementedError("only the frozen gradient")
    dtype = np.float64 if case.dtype == "float64" else np.float32
    scores = case.scores.astype(dtype)
    classes = [scores[case.labels == k] for k in (0, 1)]
    h = np.array(frozen_bandwidths(case) or [silverman(own, scores, family) for own in classes], dtype)

    held = int(case.objective == "fpr_at_tpr")  # the class whose rate is fixed
    measured, rates = 1 - held, np.ravel(case.rate or np.arange(1, 100) / 100).astype(dtype)
    t = thresholds(classes[held], h[held], rates)
    z = [(t[:, None] - classes[k]) / h[k] for k in (0, 1)]
    losses = expit(-z[0] if held else z[1]).mean(axis=1)

    log_kernels = [log_expit(own) + log_expit(-own) for own in z]  # the kernels themselves underflow in a gap
    density = np.exp(log_kernels[measured]).mean(axis=1) / h[measured]
    grad = np.empty_like(scores)
    for k, sign in (0, 1), (1, -1):
        grad[case.labels == k] = sign * density @ softmax(log_kernels[k], axis=1)
    divisor = rates.size if case.rate else 100
    return {"loss": losses.sum() / divisor, "grad": grad / divisor, "thresholds": t, "bandwidths": h}
