"""A rate means the same in every precision."""

import numpy as np
import pandas as pd
import pytest
from samples import join, loss

from rollref import KDE, conformance, equations, exact

BATCH = join([*np.arange(19) / 16, 30], [8, 12, 20, 25])  # FPR 0.05 falls in the gap below 30
FAMILY = KDE(0.25)


def missed(rate, batch=BATCH):
    return loss(*batch, "tpr_at_fpr", rate, family=FAMILY).loss


@pytest.mark.parametrize(
    "rate",
    [
        np.float32(0.05),
        np.float16(0.05),
        np.array(0.05, "f4"),
        np.array([0.05, 0.05], "f4"),
        [0.05, np.float32(0.05)],
        pd.Series([0.05], dtype="float32"),
        1 - np.array([0.95], "f4"),
    ],
    ids=repr,
)
def test_every_route_finds_the_middle_of_the_gap(rate):
    assert missed(rate) == pytest.approx(0.5, rel=1e-6)  # two of the four positives lie below it
    for version in equations, exact:
        assert version.loss_and_grad(*BATCH, "tpr_at_fpr", rate, family=FAMILY)[0] == pytest.approx(missed(0.05))


def test_fractions_quantiles_and_the_kit():
    thirds = join([0, 1, 30], [8, 12, 20, 25])
    assert missed(np.float32(1 / 3), thirds) == missed(1 / 3, thirds)
    result = loss(*BATCH, "tpr_at_fpr", 0.05, family=FAMILY)
    assert result.fits[0].isf(np.float32(0.05)) == result.thresholds[0]
    point = {"objective": "tpr_at_fpr", "rate": np.float32(0.05), "family": FAMILY, "thresholds": result.thresholds}
    conformance.assert_matches(*BATCH, result.loss, result.grad, **point)


def test_a_short_decimal_survives_and_float64_is_left_alone():
    written = [float(f"{rate:.{digits}g}") for rate in np.geomspace(1e-9, 0.94, 300) for digits in (1, 3, 4)]
    assert loss(*BATCH, "tpr_at_fpr", np.float32(written), family=FAMILY).fpr.tolist() == written
    assert missed(float(np.float32(0.05))) < 0.1


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_in_torch(dtype):
    torch = pytest.importorskip("torch")
    from rollref.torch import tpr_at_fpr_loss

    for rate in 0.05, [0.05, 0.05]:
        rate = torch.tensor(rate, dtype=getattr(torch, dtype))
        assert tpr_at_fpr_loss(torch.tensor(BATCH[0]), BATCH[1], rate, family=FAMILY).item() == missed(0.05)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_in_jax(dtype):
    jax = pytest.importorskip("jax")
    from rollref.jax import tpr_at_fpr_loss

    def call(rate):
        return tpr_at_fpr_loss(BATCH[0], BATCH[1], rate, family=FAMILY)

    for rate in 0.05, jax.numpy.array([0.05, 0.05], dtype):
        assert [call(rate), jax.jit(call)(rate)] == pytest.approx([missed(0.05)] * 2)
