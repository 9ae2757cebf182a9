"""The figure of the training study."""

from matplotlib.figure import Figure

from ..experiments import study_design as design
from ..experiments.statistics import Interval


def study_figure(intervals: dict[design.Comparison, list[Interval]], names: list[str]) -> Figure:
    """A panel per comparison, with a row for each name. The last row is the one over all sources."""
    figure = Figure((12, 9.5), layout="constrained")
    axes = figure.subplots(3, 6, sharey=True).ravel()
    titles = [comparison.name for comparison in intervals]
    for ax, comparison in zip(axes, sorted(intervals, key=lambda each: titles.index(each.name)), strict=False):
        is_point = comparison.objective == design.POINT
        own_style = ("s", "tab:orange") if is_point else ("o", "tab:blue")
        for row, found in enumerate(intervals[comparison]):
            marker, colour = ("D", "black") if row == len(names) - 1 else own_style
            ax.errorbar(found.mean, row, xerr=found.half, marker=marker, color=colour, markersize=4)
        ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
        ax.set_title(comparison.name.replace(" - ", " \N{MINUS SIGN} ").replace(", ", ",\n"))
        ax.set_xlabel(f"test TPR at FPR {design.FPR}" if is_point else "test AUC")
        ax.locator_params(axis="x", nbins=3)
    for ax in axes[len(intervals) :]:
        ax.remove()
    axes[0].set_yticks(range(len(names)), names)
    axes[0].invert_yaxis()
    return figure
