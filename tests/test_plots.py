import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from samples import ROOT, join, loss, normal, python
from scipy.special import expit

import rollref
from rollref import KDE, Beta, Gaussian, plots


def shaded_area(collection):
    x, y = collection.get_paths()[0].vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


@pytest.mark.parametrize("family", [KDE(), KDE(gradient="adaptive"), Gaussian(), Beta(), Beta(logits=True)])
def test_the_plots_show_the_numbers(family):
    scores, labels = normal(80, 30)
    batch, style = (expit(scores), labels), dict(matplotlib.rcParams)
    result = loss(*batch, "tpr_at_fpr", 0.1, family=family)
    upper, _ = plots.roll_principle(*batch, 0.1, family=family, axes=Figure().subplots(2))
    assert shaded_area(upper.collections[0]) == pytest.approx(result.loss, abs=2e-3)
    ax = plots.roc_aoc(*batch, family=family, ax=Figure().subplots())
    aoc = rollref.exact_aoc(*batch, family=family)
    assert_allclose([shaded_area(area) for area in ax.collections[:2]], [1 - aoc, aoc], atol=1e-4)
    _, lower = plots.gradient_locality(*batch, 0.1, family=family, axes=Figure().subplots(2))
    assert_allclose(np.concatenate([line.get_ydata() for line in lower.lines[:2]]), np.abs(result.grad))
    assert dict(matplotlib.rcParams) == style
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("batch", "family"),
    [
        (join([-1, 1], [0]), KDE((1e-4, 1))),
        (join([3, 3], [3]), KDE()),
        (join([1e-30, 0.2, 0.999], [1e-9, 1 - 1e-15]), Beta()),
    ],
)
def test_awkward_batches_draw_on_a_new_figure(batch, family):
    for axes in plots.roll_principle(*batch, 0.5, family=family), plots.gradient_locality(*batch, 0.5, family=family):
        axes[0].figure.canvas.draw()
        assert np.isfinite(axes[0].get_ylim()).all()
    pyplot.close("all")


def test_the_command_saves_three_plots(cli, tmp_path):
    status, out, _ = cli("plot", ROOT / "tests/data/glass2_rf_probs.csv", "--out", tmp_path / "new")
    saved = sorted((tmp_path / "new").iterdir())
    assert (status, sorted(out.split())) == (0, list(map(str, saved)))
    assert [pyplot.imread(path).std() > 0.05 for path in saved] == [True] * 3


def test_the_figures_command(tmp_path):
    run = python("-m", "figures", "--out", tmp_path)
    assert run.returncode == 0, run.stderr
    names = {path.name for path in tmp_path.iterdir()}
    assert len(names) == 14
    assert names > {"roll_principle.png", "roll_aoc_roc.pdf", "threshold_weighting.pdf"}
    assert all(pyplot.imread(path).std() > 0.05 for path in tmp_path.glob("*.png"))
