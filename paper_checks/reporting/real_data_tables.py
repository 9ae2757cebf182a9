"""The tables of the experiment on real data. To check them without training, give this module the stored results:

python -m paper_checks.reporting.real_data_tables docs/generated/protocol-runs.csv --latex out
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..experiments import protocol_design as design
from ..experiments.protocol_results import Gain, Results
from ..ledger import Table
from .latex import save_latex
from .markdown import markdown_table


def _gains(results: Results) -> Iterator[tuple[str, str, design.Target, Gain]]:
    for comparison in design.COMPARISONS:
        first, second = comparison
        rival = second.loss if second.model == first.model else f"{second.model} {second.loss}"
        for group in comparison.groups:
            for target, gain in results.gains(comparison, group).items():
                yield f"{first.model}: {first.loss} - {rival}", group, target, gain


def means(results: Results) -> Table:
    rows = []
    for title, group, target, gain in _gains(results):
        over_sets = (f"{summary(gain.each):+.3f}" for summary in (np.median, np.min, np.max))
        rows.append([title, group, str(target), str(gain.mean), *over_sets, f"{gain.auc.mean:+.3f}", gain.verdict])
    caption = (
        "The first arm's test metric less the second's, over the data sets. The metric is the TPR at an FPR, 1 - FPR "
        "at a TPR, or the AUC. The column AUC is the mean change in AUC that comes with it."
    )
    header = ["arms", "data", "target", "mean", "median", "worst", "best", "AUC", "verdict"]
    return Table("protocol-means", caption, header, rows)


def differences(results: Results) -> Table:
    rows = [
        [title, str(target), data, str(found), verdict]
        for title, _, target, gain in _gains(results)
        for data, (found, verdict) in gain.by_data.items()
    ]
    caption = "The same on each data set, with intervals that allow for the overlap of the seeds' splits."
    return Table("protocol", caption, ["arms", "target", "data", "difference", "verdict"], rows)


def arms(results: Results) -> Table:
    rows = []
    for arm in sorted(design.ARMS, key=lambda arm: design.MODELS.index(arm.model)):
        for group in arm.groups:
            for target in arm.targets:
                test, step, spread = (results.of(arm, target, group, field) for field in ("test", "step", "spread"))
                found = f"{test.mean():.3f}", int(np.median(step)), f"{np.median(spread):.3g}"
                rows.append([f"{arm.model}: {arm.loss}", group, str(target), *found])
    caption = (
        "Mean test metric. The last two columns are medians: the step that was kept, and the scores' spread there."
    )
    return Table("protocol-arms", caption, ["arm", "data", "target", "metric", "step", "spread"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="the protocol-runs.csv that `python -m paper_checks --slow` writes")
    parser.add_argument("--latex", type=Path, metavar="DIR", help="also write each table there, as LaTeX")
    args = parser.parse_args()
    try:
        stored = Results(args.runs.read_text(encoding="utf-8-sig"))
        tables = [table(stored) for table in (means, differences, arms)]
        if args.latex:
            args.latex.mkdir(parents=True, exist_ok=True)
            for table in tables:
                save_latex(table, args.latex)
    except (OSError, ValueError, csv.Error) as error:
        parser.exit(2, f"real_data_tables: {error}\n")
    print(*map(markdown_table, tables), sep="\n\n")
