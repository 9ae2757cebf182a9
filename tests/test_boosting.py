"""The LightGBM example. It needs the `examples` extra."""

import numpy as np
import pytest

lightgbm = pytest.importorskip("lightgbm")
from examples.lightgbm_objective import aoc_objective, held_out_auc  # noqa: E402


def test_it_learns_as_well_as_log_loss():
    log_loss, roll = (held_out_auc(objective, "vehicle2", seed=0) for objective in ("binary", aoc_objective))
    assert roll > log_loss - 0.02


def test_weights_are_refused():
    data = lightgbm.Dataset(np.arange(40.0)[:, None], np.arange(40) % 2, weight=np.arange(40) + 1)
    with pytest.raises(ValueError, match="no sample weights"):
        lightgbm.train({"objective": aoc_objective, "verbosity": -1, "min_data_in_leaf": 1}, data)
