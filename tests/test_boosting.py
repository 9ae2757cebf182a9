"""The LightGBM example. It needs the `examples` extra."""

import numpy as np
import pytest

import rollref

lightgbm = pytest.importorskip("lightgbm")
from examples.lightgbm_objective import aoc_objective, held_out_auc  # noqa: E402


def test_it_learns_as_well_as_log_loss_and_the_defaults_do_not():
    objectives = "binary", aoc_objective(), aoc_objective(rollref.KDE(), per_sample=False)
    log_loss, roll, defaults = (held_out_auc(objective, "vehicle2", seed=0) for objective in objectives)
    assert roll > log_loss - 0.02
    assert defaults < roll - 0.02


def test_weights_are_refused():
    data = lightgbm.Dataset(np.arange(40.0)[:, None], np.arange(40) % 2, weight=np.arange(40) + 1)
    with pytest.raises(ValueError, match="no sample weights"):
        lightgbm.train({"objective": aoc_objective(), "verbosity": -1, "min_data_in_leaf": 1}, data)
