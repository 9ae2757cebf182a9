"""The batches that the checks share, and numerical differentiation."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

import rollref

from .judging import require

Family = rollref.KDE | rollref.Gaussian | rollref.Beta | rollref.Custom
ISJ = rollref.KDE("isj")
SILVERMAN = rollref.KDE("silverman")
RAW_SILVERMAN = rollref.KDE("silverman", normalize=False)
ADAPTIVE = rollref.KDE("silverman", gradient="adaptive")
GAUSSIAN = rollref.Gaussian()
BETA = rollref.Beta()


class Batch(NamedTuple):
    """Negatives first. The family is KDE with Silverman's rule, unless another is named."""

    scores: np.ndarray
    labels: np.ndarray

    def point(self, fpr: Any, family: Family = SILVERMAN) -> rollref.Result:
        """The loss 1 - TPR at this FPR."""
        return _finite(rollref.tpr_at_fpr_loss(*self, fpr, family=family))

    def aoc(self, family: Family = SILVERMAN) -> rollref.Result:
        return _finite(rollref.aoc_loss(*self, family=family))

    def exact(self, family: Family = SILVERMAN) -> float:
        return rollref.exact_aoc(*self, family=family)

    def at(self, scores: np.ndarray) -> "Batch":
        """Other scores with the same labels."""
        return Batch(scores, self.labels)

    def split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values[self.labels == 0], values[self.labels == 1]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Over the negatives, and over the positives."""
        return np.array([part.sum() for part in self.split(values)])

    def differences(self, function: Callable[["Batch"], Any], step: float = 1e-5) -> np.ndarray:
        """Central differences of the function, one row per score."""
        moves = step * np.eye(self.scores.size)
        rises = [function(self.at(self.scores + move)) - function(self.at(self.scores - move)) for move in moves]
        widths = (self.scores + step) - (self.scores - step)
        return (np.array(rises).T / widths).T

    def point_differences(self, fpr: float, family: Family, step: float = 1e-5) -> np.ndarray:
        return self.differences(lambda moved: moved.point(fpr, family).loss, step)

    def through_batch_std(self, fpr: float) -> np.ndarray:
        """The gradient when v is frozen in normalised units but the batch's standard deviation is differentiated."""
        unit = np.array(self.point(fpr).bandwidths) / self.scores.std()
        return self.differences(lambda moved: moved.point(fpr, given(*unit * moved.scores.std())).loss)


def loss_named(scores: ArrayLike, labels: ArrayLike, objective: str, rate: Any, family: Any) -> rollref.Result:
    """The public loss of that name."""
    return getattr(rollref, f"{objective}_loss")(scores, labels, *([] if rate is None else [rate]), family=family)


def _finite(result: rollref.Result) -> rollref.Result:
    """NaN makes every comparison false, which confirms any claim that nothing is wrong."""
    require(np.isfinite([result.loss, *result.grad, *result.thresholds]), "the loss and its gradient are finite")
    return result


def batch(negatives: ArrayLike, positives: ArrayLike) -> Batch:
    return Batch(np.r_[negatives, positives].astype(float), np.repeat([0, 1], [np.size(negatives), np.size(positives)]))


def given(h0: float, h1: float) -> rollref.KDE:
    return rollref.KDE((h0, h1))


def frozen(result: rollref.Result) -> rollref.KDE:
    """The family that keeps this result's bandwidths, whatever the scores."""
    return given(*(fit.bandwidth for fit in result.fits))


def fit(scores: ArrayLike, rule: str = "isj") -> Any:
    """The KDE of these scores, unnormalised."""
    return batch(scores, [0]).point(0.5, rollref.KDE(rule, normalize=False)).fits[0]


def normal_quantiles(n: int) -> np.ndarray:
    """A standard normal sample with no randomness in it."""
    return ndtri((np.arange(n) + 0.5) / n)


def random_batches(count: int) -> Iterator[tuple[Batch, float]]:
    """Small batches of varied size, overlap and spread, each with a rate. The same ones on every call."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        n0, n1 = rng.integers(2, 30, size=2)
        positives = rng.normal(rng.uniform(-2, 3), rng.uniform(0.5, 2), n1)
        yield batch(rng.normal(size=n0), positives), rng.uniform(0.02, 0.98)


def pairwise_aoc(sample: Batch, v: float) -> float:
    """P(negative > positive) for equal bandwidths and no ties between the classes, in closed form."""
    x = v * np.subtract.outer(*sample.split(sample.scores))
    return float(np.mean(np.exp(x) * (np.expm1(x) - x) / np.expm1(x) ** 2))


# The smallest examples, by the names that docs/claims.md uses.
W = batch([-1, 0, 2], [1, 3])
BETA_WITNESS = batch([0.1, 0.3], [0.4, 0.8])
SIGN_WITNESS = batch([-1, 1], [2, 4])
