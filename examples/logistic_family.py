"""A family of one's own, from public names alone: a logistic distribution, fitted by its first two moments."""

import numpy as np
from scipy.special import expit, logit

import rollref


class Logistic:
    def __init__(self, scores: np.ndarray):
        self.mean, self.scale = scores.mean(), scores.std() * np.sqrt(3) / np.pi
        if self.scale == 0:
            raise ValueError("a logistic fit needs two distinct scores in each class")
        self.dmean = np.full(scores.size, 1 / scores.size)
        self.dscale = self.scale * (scores - self.mean) / (scores.size * scores.var())

    def cdf(self, t: np.ndarray) -> np.ndarray:
        return expit((t - self.mean) / self.scale)

    def sf(self, t: np.ndarray) -> np.ndarray:
        return expit((self.mean - t) / self.scale)

    def pdf(self, t: np.ndarray) -> np.ndarray:
        return self.cdf(t) * expit((self.mean - t) / self.scale) / self.scale

    def ppf(self, q: np.ndarray) -> np.ndarray:
        return self.mean + self.scale * logit(q)

    def cdf_gradient(self, t: np.ndarray) -> np.ndarray:
        return -self.pdf(t)[:, None] * (self.dmean + np.outer((t - self.mean) / self.scale, self.dscale))


LOGISTIC = rollref.Custom(Logistic)
