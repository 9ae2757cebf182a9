"""A right port in NumPy with a method for each step, so that a faulty one can replace any."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, softmax

from examples.host_bandwidths import frozen_bandwidths, isj
from rollref import KDE, Gaussian
from rollref.conformance import Case

Array = np.ndarray


@dataclass
class Port:
    """KDE with given, Silverman or ISJ bandwidths, and the Gaussian. All arithmetic but ISJ's is in `dtype`."""

    dtype: Any = np.float32
    with_thresholds: bool = True

    def __call__(self, case: Case) -> tuple[Any, ...]:
        """The answer as a tuple, which hides the fit."""
        stages = self.stages(case)
        if self.with_thresholds:
            return stages["loss"], stages["grad"], stages["thresholds"]
        return stages["loss"], stages["grad"]

    def stages(self, case: Case) -> dict[str, Any]:
        """The answer with every stage shown."""
        if not isinstance(case.family, KDE | Gaussian):
            raise NotImplementedError("only KDE and the Gaussian")
        self.family = case.family
        self.case, self.scores = case, case.scores.astype(self.dtype)
        self.held = int(case.objective == "fpr_at_tpr")  # the class whose rate is fixed
        classes, rates = self.split(), self.rates()
        solve = self.gaussian if isinstance(case.family, Gaussian) else self.kde
        losses, grads, shown = solve(classes, rates)
        weight = self.weight(rates)
        return {"loss": weight * self.total(losses), "grad": weight * self.join(grads)} | shown

    @property
    def settings(self) -> KDE:
        """The family, in the steps that only a KDE reaches."""
        return cast(KDE, self.family)

    def split(self) -> list[Array]:
        return [self.scores[self.case.labels == k] for k in (0, 1)]

    def join(self, grads: list[Array]) -> Array:
        grad = np.empty_like(self.scores)
        grad[self.case.labels == 0], grad[self.case.labels == 1] = grads
        return grad

    def rates(self) -> Array:
        return np.ravel(self.case.rate or np.arange(1, 100) / 100).astype(self.dtype)

    def weight(self, rates: Array) -> float:
        return 1 / (rates.size if self.case.rate else 100)

    def total(self, losses: Array) -> Any:
        return losses.sum()

    def kde(self, classes: list[Array], rates: Array) -> tuple[Array, list[Array], dict[str, Any]]:
        held, measured = self.held, 1 - self.held
        h, slopes = self.bandwidths(classes)
        t = self.thresholds(classes[held], h[held], rates)
        z = [(t[:, None] - classes[k]) / h[k] for k in (0, 1)]
        density = self.density(z[measured], h[measured])
        pulls = {measured: density, held: density.sum(axis=1, keepdims=True) * self.shares(z[held], h[held])}
        grads = [pulls[0].sum(axis=0), -pulls[1].sum(axis=0)]
        if self.settings.gradient == "adaptive":
            through_h = (pulls[0] * z[0]).sum() * slopes[0] - (pulls[1] * z[1]).sum() * slopes[1]
            grads = [grad + part for grad, part in zip(grads, np.split(through_h, [classes[0].size]), strict=True)]
        return self.errors(-z[0] if held else z[1]), grads, {"thresholds": t, "bandwidths": h}

    def errors(self, z: Array) -> Array:
        """Each threshold's point loss, from how far the measured scores lie on its wrong side, in bandwidths."""
        return self.mean(self.cdf(z))

    def bandwidths(self, classes: list[Array]) -> tuple[list[Any], list[Array]]:
        """Each class's h, and its derivative in every score, negatives first."""
        batch, widths, slopes = np.concatenate(classes), [], []
        if self.settings.bandwidth != "silverman" and (self.settings.bandwidth, self.settings.gradient) != (
            "isj",
            "frozen",
        ):
            return [self.dtype(h) for h in frozen_bandwidths(self.case) or ()], [0 * batch] * 2
        scale = self.scale(batch)
        for k, own in enumerate(classes):
            raw = self.rule(own / scale)
            widths.append(self.dtype(self.widened(raw) * scale))
            if raw > 1e-4 and np.ptp(own):
                parts = [self.log_std_slope(part) if j == k else 0 * part for j, part in enumerate(classes)]
                slopes.append(widths[k] * np.concatenate(parts))
            else:  # the cap and the h = 1 fallback follow the batch's standard deviation
                follows = self.settings.normalize and np.ptp(batch)
                slopes.append(widths[k] * self.log_std_slope(batch) if follows else 0 * batch)
        return widths, slopes

    def scale(self, batch: Array) -> Any:
        return self.std(batch, self.family.ddof) if self.settings.normalize and np.ptp(batch) else self.dtype(1)

    def rule(self, scores: Array) -> Any:
        if self.settings.bandwidth == "isj":
            return isj(scores.astype(float))
        return 1.06 * self.std(scores, 0) * scores.size**-0.2 if np.ptp(scores) else 1.0

    def widened(self, h: Any) -> Any:
        return self.settings.widen * max(h, 1e-4)

    def std(self, scores: Array, ddof: int) -> Any:
        return scores.std(ddof=ddof)

    def log_std_slope(self, scores: Array) -> Array:
        return (scores - scores.mean()) / scores.std() / (scores.size * scores.std())

    def thresholds(self, scores: Array, h: Any, rates: Array) -> Array:
        low, high = self.bracket(scores, h, rates)
        for _ in range(40 if self.dtype == np.float32 else 64):
            t = (low + high) / 2
            too_low = self.mean(self.cdf((scores - t[:, None]) / h)) > rates
            low, high = np.where(too_low, t, low), np.where(too_low, high, t)
        return t

    def bracket(self, scores: Array, h: Any, rates: Array) -> tuple[Array, Array]:
        return scores.min() - h * logit(rates), scores.max() - h * logit(rates)

    def cdf(self, z: Array) -> Array:
        return expit(z)

    def mean(self, terms: Array) -> Array:
        return terms.mean(axis=1)

    def log_kernel(self, z: Array) -> Array:
        return -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z)))

    def density(self, z: Array, h: Any) -> Array:
        """Each score's part of the density at each threshold."""
        return np.exp(self.log_kernel(z)) / (h * z.shape[1])

    def shares(self, z: Array, h: Any) -> Array:
        return softmax(self.log_kernel(z), axis=1)  # the kernels themselves underflow in a gap

    def gaussian(self, classes: list[Array], rates: Array) -> tuple[Array, list[Array], dict[str, Any]]:
        held, measured, ddof = self.held, 1 - self.held, self.family.ddof
        parameters = [self.gaussian_fit(part) for part in classes]
        means, stds = zip(*parameters, strict=True)
        z = {held: self.normal_quantiles(rates)}
        t = means[held] + stds[held] * z[held]
        z[measured] = (t - means[measured]) / stds[measured]
        density = np.exp(-(z[measured] ** 2) / 2) / (stds[measured] * self.dtype(np.sqrt(2 * np.pi)))
        grads = [
            sign * (density.sum() / s.size + density @ z[k] * ((s - means[k]) / stds[k]) / (s.size - ddof))
            for k, (s, sign) in enumerate(zip(classes, (1, -1), strict=True))
        ]
        return ndtr(-z[0] if held else z[1]), grads, {"thresholds": t, "parameters": parameters}

    def gaussian_fit(self, scores: Array) -> tuple[Any, Any]:
        return scores.mean(), self.std(scores, self.family.ddof)

    def normal_quantiles(self, rates: Array) -> Array:
        return -ndtri(rates)


class RunningSums(Port):
    """Also right: it adds one term after another, as a loop in C would."""

    def sum(self, terms, axis=-1):
        return np.cumsum(terms, axis=axis, dtype=self.dtype).take(-1, axis=axis)

    def mean(self, terms):
        return self.sum(terms) / self.dtype(terms.shape[-1])

    def total(self, losses):
        return self.sum(losses)

    def std(self, scores, ddof):
        return np.sqrt(self.sum((scores - self.mean(scores)) ** 2) / self.dtype(scores.size - ddof))

    def gaussian_fit(self, scores):
        return self.mean(scores), self.std(scores, self.family.ddof)

    def shares(self, z, h):
        kernels = np.exp(self.log_kernel(z) - self.log_kernel(z).max(axis=1, keepdims=True))
        return kernels / self.sum(kernels)[:, None]
