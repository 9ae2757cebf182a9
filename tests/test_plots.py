import io
import re

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from samples import ROOT, join, loss, normal, python
from scipy.special import expit

import rollref
from figures import __main__ as figures, evidence, thesis
from figures.style import printed_style
from rollref import KDE, Beta, Gaussian, plots
from rollref._output import save_figure


def assert_drawn(ax):
    """Blank axes have ticks, labels and a threshold too, but no colour inside them outside the legend."""
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels, box = np.asarray(canvas.buffer_rgba())[::-1, :, :3].astype(int), ax.get_window_extent()
    coloured = np.ptp(pixels, axis=2) > 40
    if legend := ax.get_legend():
        x0, y0, x1, y1 = np.maximum(legend.get_window_extent().extents, 0).astype(int)
        coloured[y0 : y1 + 1, x0 : x1 + 1] = False
    x0, y0, x1, y1 = box.extents.astype(int)
    inside = coloured[y0 + (y1 - y0) // 8 : y1, x0:x1]  # a curve that lies flat on the axis shows nothing
    assert inside.any(axis=0).mean() > 0.1


def test_blank_axes_are_told_from_drawn_ones():
    (ax := Figure().subplots()).plot([0, 0.5, 0.501, 0.502, 1], [0, 0, 1, 0, 0], label="a spike")
    ax.legend()
    with pytest.raises(AssertionError):
        assert_drawn(ax)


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


def with_an_outlier():
    scores, labels = normal(400, 100, gap=2)
    return np.r_[-9999, scores[1:]], labels


@pytest.mark.parametrize("name", ["outlier", "glass2_rf_probs", "wisconsin_gb_probs", "yeast3_rf_probs"])
def test_the_thresholds_neighbourhood_can_be_read(name):
    path = ROOT / f"tests/data/{name}.csv"
    batch = with_an_outlier() if name == "outlier" else np.loadtxt(path, delimiter=",", skiprows=1).T
    for draw in plots.roll_principle, plots.gradient_locality:
        upper, lower = draw(*batch, axes=Figure().subplots(2))
        assert_drawn(upper)
        assert_drawn(lower)
        low, high = lower.get_xlim()
        hidden = re.findall(r"(\d+) (?:negative|positive)", lower.get_xlabel().replace(",", ""))
        assert sum(map(int, hidden)) == np.sum((batch[0] < low) | (batch[0] > high))


def test_the_user_sets_the_range_and_wrong_signs_are_crossed():
    _, lower = plots.gradient_locality(
        *join([-1, 1], [2, 4]), family=Gaussian(), axes=Figure().subplots(2), xlim=(-2, 5)
    )
    (crosses,) = (line for line in lower.lines if line.get_marker() == "x")
    assert (lower.get_xlim(), list(crosses.get_xdata())) == ((-2, 5), [-1, 4])


@pytest.mark.exhaustive
def test_the_command_saves_the_same_outline_pdfs_each_time(cli, tmp_path, monkeypatch):
    found = []
    for year, folder in enumerate([tmp_path / "first", tmp_path / "second"]):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(year * 10**8))
        status, out, _ = cli("plot", "--example", "--format", "pdf", "--out", folder)
        assert (status, sorted(out.split())) == (0, sorted(map(str, folder.iterdir())))
        found.append([path.read_bytes() for path in sorted(folder.iterdir())])
    assert found[0] == found[1]
    assert [b"/FontFile2" in pdf and b"/Type3" not in pdf for pdf in found[0]] == [True] * 3


def test_a_full_disk_leaves_the_good_file(tmp_path):
    resource = pytest.importorskip("resource")
    (path := tmp_path / "figure.pdf").write_bytes(b"%PDF good")
    figure, limits = Figure(), resource.getrlimit(resource.RLIMIT_FSIZE)
    figure.savefig(io.BytesIO(), format="pdf")  # whatever this imports may write a cache
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"figure\.pdf"):
            save_figure(path, figure, 50)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"%PDF good"]


@pytest.mark.parametrize("draw", figures.FIGURES)
def test_each_figure_is_drawn_and_can_be_read_in_print(draw):
    with printed_style():
        for ax in (figure := draw()).axes:
            assert_drawn(ax)
    assert figure.get_figwidth() * 72.27 <= 390.01
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 8


@pytest.mark.exhaustive
def test_the_figures_command(tmp_path):
    run = python("-m", "figures", "--out", tmp_path)
    assert run.returncode == 0, run.stderr
    assert {path.name for path in tmp_path.iterdir()} == {
        f"{draw.__name__}.{kind}" for draw in figures.FIGURES for kind in ("pdf", "png")
    } | {f"{draw.__name__}.tex" for draw in figures.FIGURES if draw.__module__ == evidence.__name__}
    assert "400 steps" in (tmp_path / "counterexample_descent.tex").read_text()


def test_the_principles_caption_is_true_of_its_sample():
    scores, labels = thesis.principle_scores()
    tau = rollref.tpr_at_fpr_loss(scores, labels, **thesis.PRINCIPLE).thresholds[0]
    assert np.mean(scores[labels == 0] > tau) == pytest.approx(0.1, abs=0.004)


def test_counterexample_2_shows_opposite_signs_at_every_delta():
    ax = evidence.counterexample_2().axes[1]
    frozen, adaptive, zero = (
        ax.transLimits.transform(ax.transScale.transform(np.c_[np.ones(len(y)), y]))[:, 1]
        for y in (line.get_ydata() for line in ax.lines)
    )
    assert frozen.max() + 0.1 < zero[0] < adaptive.min() - 0.1  # in heights of the axes
