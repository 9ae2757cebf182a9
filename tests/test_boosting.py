"""The LightGBM example. It needs the `examples` extra."""

import pytest

import rollref

pytest.importorskip("lightgbm")
from examples.lightgbm_objective import aoc_objective, held_out_auc


def test_it_learns_as_well_as_log_loss_and_the_defaults_do_not():
    objectives = "binary", aoc_objective(), aoc_objective(rollref.KDE(), per_sample=False)
    log_loss, roll, defaults = (held_out_auc(objective, "vehicle2", seed=0) for objective in objectives)
    assert roll > log_loss - 0.02
    assert defaults < roll - 0.02
