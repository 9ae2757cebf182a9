"""The tables of the experiment on real data. To check them without training, give this module the stored results:

python -m paper_checks.reporting.real_data_tables docs/generated/protocol-runs.csv
"""

import argparse
from pathlib import Path

import numpy as np

from ..experiments import protocol_design as design
from ..experiments.protocol_results import Gain, Results
from ..ledger import Table
from .markdown import markdown_table


def means(results: Results) -> Table:
    rows = [
        [comparison.model, _title(comparison), str(fpr), str(gain.tpr), str(gain.auc), *_wins_and_losses(gain)]
        for comparison in design.COMPARISONS
        for fpr, gain in results.gains(comparison).items()
    ]
    caption = (
        "The first arm's test metric less the second's, as a mean over the data sets. The last two columns count the "
        "sets with a clear difference in TPR, and give the largest."
    )
    return Table("protocol-means", caption, ["model", "arms", "FPR", "TPR", "AUC", "wins", "losses"], rows)


def differences(results: Results) -> Table:
    rows = [
        [comparison.model, _title(comparison), str(fpr), data, str(found), verdict]
        for comparison in design.COMPARISONS
        for fpr, gain in results.gains(comparison).items()
        for data, (found, verdict) in gain.by_data.items()
    ]
    header = ["model", "arms", "FPR", "data", "difference", "verdict"]
    return Table("protocol", "The first arm's test TPR less the second's.", header, rows)


def arms(results: Results) -> Table:
    rows = []
    for arm in sorted(design.ARMS, key=lambda arm: design.MODELS.index(arm.model)):
        for fpr in arm.fprs:
            tprs = [f"{mean:.3f}" for mean in results.of(arm, fpr, "tpr").mean(axis=1)]
            step, spread = (np.median(results.of(arm, fpr, field)) for field in ("step", "spread"))
            rows.append([*arm, str(fpr), *tprs, int(step), f"{spread:.3g}"])
    caption = "Mean test TPR. The last two columns are medians: the step that was kept, and the scores' spread there."
    return Table("protocol-arms", caption, ["model", "arm", "FPR", *results.datasets, "step", "spread"], rows)


def _title(comparison: design.Comparison) -> str:
    return f"{comparison.first} - {comparison.second}"


def _wins_and_losses(gain: Gain) -> list[str]:
    clear = [found.mean for found, verdict in gain.by_data.values() if verdict == "clear"]
    sides = [mean for mean in clear if mean > 0], [mean for mean in clear if mean < 0]
    return [f"{len(side)} ({max(side, key=abs):+.3f})" if side else "0" for side in sides]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="the protocol-runs.csv that `python -m paper_checks --slow` writes")
    stored = Results(parser.parse_args().runs.read_text())
    print(*(markdown_table(table(stored)) for table in (means, differences, arms)), sep="\n\n")
