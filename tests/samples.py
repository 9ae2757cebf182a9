"""Batches, families and comparisons that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import rollref
from rollref import KDE, Gaussian
from rollref._families import BUILT_IN, built_in

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "rollref/data/yeast3_logits.csv"
PARAMETRIC = [built_in(name) for name in BUILT_IN if name != "kde"]
FAMILIES = {
    "auto": KDE(),
    "isj": KDE("isj"),
    "silverman": KDE("silverman"),
    "pinned": KDE((0.3, 0.5)),
    "isj-adaptive": KDE("isj", gradient="adaptive"),
    "silverman-adaptive": KDE("silverman", gradient="adaptive"),
    "gaussian-ddof1": Gaussian(ddof=1),
    **{name: built_in(name) for name in BUILT_IN if name != "kde" and not built_in(name).takes_probabilities},
}
SHAPES = {
    "normal": lambda x: x,
    "rounded": lambda x: x.round(1),
    "lognormal": lambda x: np.exp(2 * x),
    "clusters": lambda x: x / 100 + 3 * np.sign(x),
    "half zeros": lambda x: np.maximum(x, 0),
    "heavy tails": lambda x: x**5,
}

rates = st.sampled_from([0.01, 0.05, 0.1, 0.25, 0.5, 0.9]) | st.floats(0.001, 0.999)
objectives = st.just(("aoc", None)) | st.tuples(st.sampled_from(["tpr_at_fpr", "fpr_at_tpr"]), rates)
all_objectives = objectives | st.just(("exact_aoc", None))
OBJECTIVES = [("aoc", None), ("exact_aoc", None), ("tpr_at_fpr", 0.05), ("fpr_at_tpr", [0.9, 0.6])]


def thinned(rows, every):
    """For parametrize: a quick run takes one row in `every`, and --exhaustive takes them all."""
    return [
        pytest.param(*(row if isinstance(row, tuple) else [row]), marks=[pytest.mark.exhaustive] if at % every else [])
        for at, row in enumerate(rows)
    ]


def join(negatives, positives):
    return np.r_[negatives, positives].astype(float), np.repeat([0, 1], [len(negatives), len(positives)])


def normal(n0, n1, gap=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return join(rng.normal(size=n0), rng.normal(gap, size=n1))


@st.composite
def batches(draw, least=3, most=30, shapes=("normal",)):
    """Shuffled, and with the default shape untied and of ordinary spread, so that every family accepts them."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    negatives, positives = (
        SHAPES[draw(st.sampled_from(list(shapes)))](rng.normal(size=draw(st.integers(least, most)))) for _ in range(2)
    )
    scores, labels = join(negatives, positives + draw(st.floats(-1, 3)))
    order = rng.permutation(scores.size)
    return scores[order], labels[order]


def framework_loss(module, scores, labels, objective, rate, family):
    """The loss of that name in rollref, rollref.torch or rollref.jax."""
    rates = () if rate is None else (rate,)
    return getattr(module, f"{objective}_loss")(scores, labels, *rates, family=family)


def loss(scores, labels, objective="aoc", rate=None, **options):
    """Refuses NaN, which NumPy's assertions take to equal NaN."""
    result = framework_loss(rollref, scores, labels, objective, rate, options.get("family", KDE()))
    assert np.isfinite(result.loss) and np.isfinite(result.grad).all()
    return result


def differences(function, scores, step):
    moves = step * np.eye(scores.size)
    return np.array([function(scores + move) - function(scores - move) for move in moves]) / (2 * step)


def on_one_fit(family, result):
    """The default rule may fit anew for each question, and what relates two answers holds only on one fit."""
    return KDE(result.bandwidths) if family.bandwidth_rule == "auto" else family


def assert_near(found, wanted, *, rel):
    """Within `rel` of the largest entry."""
    np.testing.assert_allclose(found, wanted, rtol=0, atol=rel * np.abs(wanted).max(), equal_nan=False)


def python(*arguments, cwd=ROOT, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600)


# All that a whole undeclared run of the conformance kit leaves untested.
NOT_CROSSED = (
    "every size with every objective, for KDE (silverman), KDE (isj), KDE (isj-logistic), KDE (kdepy), "
    "KDE (silverman, adaptive), Beta (declare a family to test that)"
)
