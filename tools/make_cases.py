"""Regenerate rollref/conformance/cases.json: `python -m tools.make_cases` (a few minutes).

Every expected value comes from `rollref.exact`. Where a case names an ISJ rule, KDEpy supplies the bandwidths that it
is given. rollref's fast path supplies nothing.
"""

import json
import warnings
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from KDEpy.bw_selection import improved_sheather_jones, silvermans_rule
from scipy.special import expit
from tqdm import tqdm

from rollref import KDE, Beta, Gaussian, exact
from rollref._output import write_whole
from rollref.conformance._cases.case import SEVERAL_ROOTS
from rollref.conformance._cases.suite import STORED

ROOT = Path(__file__).parents[1]
CREDIT = (
    "Cases tagged real-scores hold models' outputs on KEEL's versions (Alcala-Fdez et al. 2011) of UCI data sets, "
    "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/): Yeast (K. Nakai, doi:10.24432/C5KG68), "
    "Breast Cancer Wisconsin (W. Wolberg, University of Wisconsin Hospitals, Madison, doi:10.24432/C5HP4Z) and "
    "Glass Identification (B. German, doi:10.24432/C5WW2P)."
)
# Rates are dyadic, and so exact in float32.
OBJECTIVES = [("aoc", None), ("tpr_at_fpr", 1 / 16), ("fpr_at_tpr", 7 / 8), ("tpr_at_fpr", 1 / 4)]
RARE = [("tpr_at_fpr", 2**-7), ("tpr_at_fpr", 2**-20), ("fpr_at_tpr", 1 - 2**-7), ("fpr_at_tpr", 2**-20)]


def real(path: str) -> tuple[np.ndarray, np.ndarray]:
    scores, labels = np.loadtxt(ROOT / path, delimiter=",", skiprows=1).T
    negatives, positives = scores[labels == 0], scores[labels == 1]
    return negatives[:: negatives.size // 40][:40], positives[:: positives.size // 12][:12]


def batches() -> dict[str, tuple[str, Any, Any, tuple[float, float]]]:
    """Name: tag, negatives, positives, pinned bandwidths. Few distinct sizes keep a tracing backend's compiles few."""
    normal = np.random.RandomState(0).normal  # the legacy generator, whose stream is frozen
    x, y, h = normal(size=16), normal(size=8), (0.40625, 0.5625)
    usual = x * 1.5, y * 1.5 + 2
    return {
        "overlap": ("smooth", *usual, h),
        "imbalanced": ("smooth", normal(size=61) * 2, normal(2, 2, size=3), (0.625, 1.25)),
        "inverted": ("smooth", x + 1, y - 0.5, h),
        "skewed": ("smooth", np.exp(x), np.exp(y + 1), h),
        "bimodal": ("smooth", x / 2 + 2 * np.sign(x), y + 1.5, h),
        "wide": ("smooth", *usual, (6, 9)),
        "narrow": ("smooth", *usual, (0.125, 0.1875)),
        "unequal": ("smooth", *usual, (2.5, 0.15625)),
        "small-scale": ("smooth", usual[0] / 1024, usual[1] / 1024, (h[0] / 1024, h[1] / 1024)),
        "large-scale": ("smooth", usual[0] * 1024, usual[1] * 1024, (h[0] * 1024, h[1] * 1024)),
        "offset": ("smooth", usual[0] + 64, usual[1] + 64, h),
        "large": ("smooth", normal(size=461), normal(1.5, size=51), (0.15625, 0.25)),
        "rounded": ("ties", usual[0].round(), usual[1].round(), h),
        "half-zeros": ("ties", np.maximum(x, 0), np.maximum(y + 1, 0), h),
        "two-valued": ("ties", 1.0 * (x > 0.6), 1.0 * (y > -0.5), h),
        "constant-class": ("ties", x, np.full(8, 0.75), h),
        "negative-outlier": ("gap", np.r_[x[1:], 12], 2 * y + 6, (0.125, 1.5)),
        "positive-outlier": ("gap", 2 * x - 6, np.r_[y[1:], -12], (1.5, 0.125)),
        "clusters": ("gap", x / 4 + np.where(np.arange(16) < 4, 4, -4), 2 * y, (0.0625, 0.75)),
        "shallow-gap": ("gap", x / 4 + np.where(np.arange(16) < 4, 2, -2), y, (0.1875, 0.75)),
        "apart": ("far-tail", x, y + 9, h),
        "far-apart": ("far-tail", x, y + 24, h),
        "beyond-float32": ("far-tail", x, y + 100, h),
        "saturated": ("saturated", expit(12 * x - 8), expit(12 * y + 16), (0.09375, 0.046875)),
        "one-each": ("tiny-class", [0.25], [1.5], h),
        "one-positive": ("tiny-class", x, [1.25], h),
        "one-negative": ("tiny-class", [0.25], y + 1, h),
        "two-each": ("tiny-class", [-1, 1], [0.5, 3], h),
        "yeast3-logits": ("real-scores", *real("rollref/data/yeast3_logits.csv"), (0.75, 0.625)),
        "yeast3-forest": ("real-scores", *real("tests/data/yeast3_rf_probs.csv"), (0.046875, 0.09375)),
        "wisconsin-boosting": ("real-scores", *real("tests/data/wisconsin_gb_probs.csv"), (0.125, 0.1875)),
        "glass2-forest": ("real-scores", *real("tests/data/glass2_rf_probs.csv"), (0.03125, 0.0625)),
    }


def tied_batches() -> dict[str, tuple[str, Any, Any, None]]:
    """A class of close clusters on a lattice. ISJ has one root for the clusters' width, and one for the whole class's.

    Those are 20 or more times apart in h. The seeds are ones for which Brent's method reaches the first or the last
    even if xi is 0.3% off at every step, and for the first, bisection reaches the other.
    """
    found: dict[str, tuple[str, Any, Any, None]] = {}
    for name, seed, steps in ("first-root", 0, 4), ("last-root", 2, 8):
        normal = np.random.RandomState(seed).normal
        smooth, tied = normal(size=32), np.round(steps * normal(1.5, size=96)) / steps
        tied += np.round(4 * normal(size=96)) / 512
        found[f"{name}-positives"] = SEVERAL_ROOTS, smooth, tied, None
        found[f"{name}-negatives"] = SEVERAL_ROOTS, -tied, -smooth, None
    return found


def plan() -> Iterator[dict[str, Any]]:
    known, tied = batches(), tied_batches()
    x, y = known["overlap"][1:3]
    # For the other families alone.
    extra = {
        "probabilities": ("smooth", expit(x[:8] / 2 - 1), expit(y[:4] / 2), None),
        "coarse-probabilities": ("ties", expit(x[:8].round() - 1), expit(y[:4].round()), None),
        "logits": ("smooth", x[:8], y[:4], None),
        "saturated-logits": ("saturated", 40 * x[:8], 40 * y[:4], None),
        "concentrated-logits": ("smooth", x[:8] / 4096, y[:4] / 4096, None),
        "distant-logits": ("far-tail", x[:8] / 4 - 2, y[:4] / 4 + 2, None),
        "tight-negatives": ("smooth", x / 2**20 + 2**-10, y, None),
    }

    def entries(
        prefix: str, names: str, family: KDE | Gaussian | Beta, objectives: Any, *tags: str
    ) -> Iterator[dict[str, Any]]:
        for name in names.split():
            tag, negatives, positives, _ = (known | extra | tied)[name]
            labels = np.repeat([0, 1], [len(negatives), len(positives)])
            order = np.random.RandomState(zlib.crc32(name.encode())).permutation(labels.size)
            for objective, rate in objectives:
                yield {
                    "id": f"{prefix}/{name}/{objective}" + (f"@{rate:.7g}" if rate else ""),
                    "tags": [tag, *tags],
                    "objective": objective,
                    "rate": rate,
                    "family": {"name": type(family).__name__.lower(), **asdict(family)},
                    "scores": np.r_[negatives, positives].astype(np.float32)[order].tolist(),
                    "labels": labels[order].tolist(),
                }

    for name, (*_, pair) in known.items():
        yield from entries("kde", name, KDE(pair), OBJECTIVES[name == "large" :], "pinned")
    for entry in entries("kde", "overlap", KDE(known["overlap"][3]), RARE, "pinned"):
        yield entry | {"tags": ["far-tail", "pinned"]}
    for prefix, names, family in (
        ("silverman", "overlap skewed two-each constant-class tight-negatives", KDE("silverman")),
        ("silverman-widened", "overlap", KDE("silverman", widen=4)),
        ("silverman-unnormalised", "one-positive", KDE("silverman", normalize=False)),
        ("isj", "overlap yeast3-logits glass2-forest two-each", KDE("isj")),
        ("isj-unnormalised", "overlap", KDE("isj", normalize=False)),
        ("isj-logistic", "yeast3-logits", KDE("isj-logistic")),
        ("kdepy", "yeast3-logits two-each", KDE("kdepy", ddof=1)),
    ):
        yield from entries(f"kde-{prefix}", names, family, OBJECTIVES[::3], "bandwidth-rule")
    adaptive, three = KDE("silverman", gradient="adaptive"), OBJECTIVES[:3]
    names = "overlap skewed rounded two-each one-positive yeast3-logits"
    yield from entries("kde-adaptive", names, adaptive, three, "bandwidth-rule", "adaptive")
    yield from entries("gaussian", "overlap offset rounded apart two-each yeast3-logits", Gaussian(), three)
    yield from entries("gaussian-ddof1", "overlap", Gaussian(ddof=1), three)
    yield from entries("beta", "probabilities coarse-probabilities", Beta(), three)
    yield from entries("beta", "logits saturated-logits two-each", Beta(logits=True), three)
    yield from entries("beta", "concentrated-logits distant-logits yeast3-logits", Beta(logits=True), three[1:])
    yield from entries("kde-isj", " ".join(tied), KDE("isj"), OBJECTIVES[::3], "bandwidth-rule")


def rule_bandwidths(scores: np.ndarray, labels: np.ndarray, family: KDE) -> list[float]:
    scale, found = scores.std(ddof=family.ddof) if family.normalize else 1.0, []
    for k in 0, 1:
        column = scores[labels == k, None] / scale
        h = 1.06 * column.std() * column.size**-0.2 if np.ptp(column) else 1.0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                if family.bandwidth == "isj-logistic":  # on a wide range, KDEpy gives half the equivariant bandwidth
                    h = improved_sheather_jones(1024 * column) / 512 * (3 / np.pi**3.5) ** 0.2
                elif family.bandwidth != "silverman":
                    h = improved_sheather_jones(column)
            except ValueError:
                h = silvermans_rule(column) if family.bandwidth == "kdepy" else h
        found.append(float(family.widen * scale * max(h, 1e-4)))
    return found


def with_answer(entry: dict[str, Any]) -> dict[str, Any]:
    settings = dict(entry["family"])
    family = {"kde": KDE, "gaussian": Gaussian, "beta": Beta}[settings.pop("name")](**settings)
    bandwidths = settings.get("bandwidth")
    if isinstance(bandwidths, str):
        bandwidths = rule_bandwidths(np.array(entry["scores"]), np.array(entry["labels"]), family)
        family = family if family.bandwidth == "silverman" else replace(family, bandwidth=bandwidths, widen=1)
    problem = entry["scores"], entry["labels"], entry["objective"], entry["rate"]
    # Differencing resolves an entry to 10^(25 - digits) of the loss. KDE's entries can be far smaller than that.
    loss, grad, thresholds = exact.loss_and_grad(*problem, family=family, digits=150 if bandwidths else 60)
    return entry | {"expected": {"loss": loss, "grad": grad, "thresholds": thresholds, "bandwidths": bandwidths}}


def main() -> None:
    planned = list(plan())
    with ProcessPoolExecutor() as pool:
        lines = [json.dumps(entry) for entry in tqdm(pool.map(with_answer, planned), total=len(planned))]
    head = json.dumps({"format": "rollref-cases", "version": 3, "credit": CREDIT})[:-1]
    write_whole(STORED, (head + ', "cases": [\n' + ",\n".join(lines) + "\n]}\n").encode())


if __name__ == "__main__":
    main()
