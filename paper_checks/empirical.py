"""The claims that only experiments can speak to. They run with --slow, and report what they find."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
from scipy.stats import norm
from tqdm import tqdm

from . import network
from .batches import fit
from .ledger import EMPIRICAL, EXPERIMENT, Table, claim, require

SEEDS = 20
SMALL_BATCH = 16
DATASETS = ("glass2", "wisconsin", "yeast3")
METHODS: list[tuple[str, bool]] = [("cross-entropy", False), *product(("AOC", "TPR at FPR 0.05"), (False, True))]


@cache
def runs() -> dict[tuple[str, str, bool], list[network.Run]]:
    found: dict[tuple[str, str, bool], list[network.Run]] = {}
    for dataset, (objective, scheduled), seed in tqdm(
        list(product(DATASETS, METHODS, range(SEEDS))), "training", unit="run"
    ):
        found.setdefault((dataset, objective, scheduled), []).append(network.train(dataset, objective, scheduled, seed))
    return found


def stalled(run: network.Run) -> bool:
    """After the early epochs, the training AUC has closed less than a tenth of its distance to 1."""
    return run.early_auc - run.first_auc < 0.1 * (1 - run.first_auc)


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth_scaling__stalls() -> tuple[str, Table]:
    """Without the bandwidth scheduler, training stalls more often near its start."""
    rows, stalls = [], Counter[bool]()
    for (dataset, objective, scheduled), group in runs().items():
        count, tests = sum(map(stalled, group)), [run.test_auc for run in group]
        require(np.mean(tests) > 0.5, f"{objective} learns something on {dataset}")
        stalls[scheduled] += count * (objective != "cross-entropy")
        early = np.mean([run.early_auc for run in group])
        rows.append([dataset, objective, "yes" if scheduled else "no", count, early, np.mean(tests), np.std(tests)])
    header = ["data", "objective", "scheduler", "stalls", f"train AUC, epoch {network.EARLY}", "test AUC", "its std"]
    return (
        f"Of {2 * len(DATASETS) * SEEDS} runs each, {stalls[False]} stalled without it and {stalls[True]} with it.",
        Table("training", f"Training, means over {SEEDS} seeds.", header, rows, digits=3),
    )


@claim("sec:kde-bandwidth", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth__safeguards_in_training() -> tuple[str, Table]:
    """In training, zero spread does not arise, and the cap is essentially never reached."""
    counts = {key: Counter[str]() for key in product((network.BATCH_SIZE, SMALL_BATCH), DATASETS)}
    for (dataset, *_), group in runs().items():
        for run in group:
            counts[network.BATCH_SIZE, dataset].update(run.fits)
    for dataset, seed in tqdm(list(product(DATASETS, range(SEEDS // 4))), "small batches", unit="run"):
        counts[SMALL_BATCH, dataset].update(network.train(dataset, "AOC", False, seed, SMALL_BATCH).fits)
    rows = [[*key, c["all"], c["fallback"] - c["constant"], c["constant"], c["capped"]] for key, c in counts.items()]
    sentences = []
    for size in network.BATCH_SIZE, SMALL_BATCH:
        fits, silverman, constant, capped = np.array([row[2:] for row in rows if row[0] == size]).sum(axis=0)
        sentences.append(
            f"In batches of {size}, of {fits:,} fits {silverman:,} fell back to Silverman, {constant:,} had zero "
            f"spread and {capped:,} were capped."
        )
    header = ["batch size", "data", "fits", "Silverman", "h = 1", "capped"]
    return " ".join(sentences), Table("safeguards", "How often each safeguard applied.", header, rows)


@claim("sec:kde-bandwidth", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth__isj_fit() -> tuple[str, Table]:
    """ISJ tracks the score distribution more closely than closed-form rules."""
    rng, x = np.random.default_rng(0), np.linspace(-8, 8, 1601)
    errors: dict[str, list[list[float]]] = {}
    for name, n, centre, std in ("normal", 64, 0, 1), ("normal", 256, 0, 1), ("bimodal", 256, 0.95, 0.31225):
        truth = (norm.pdf(x, -centre, std) + norm.pdf(x, centre, std)) / 2
        samples = rng.normal(centre * rng.choice([-1, 1], (100, n)), std)
        errors[f"{name}, n = {n}"] = [
            [0.01 * np.sum((fit(s, rule).pdf(x) - truth) ** 2) for rule in ("isj", "silverman")] for s in samples
        ]
    for dataset in DATASETS:
        # With no true density, score a fit to one half on the other. That is the squared error, less a constant.
        errors[f"{dataset}, held-out negatives"] = []
        for run in runs()[dataset, "AOC", False]:
            s = rng.permutation(run.negatives - run.negatives.mean()) / run.negatives.std()
            fits, grid = [fit(s[::2], rule) for rule in ("isj", "silverman")], np.arange(s.min() - 8, s.max() + 8, 2e-3)
            pair = [2e-3 * np.sum(own.pdf(grid) ** 2) - 2 * own.pdf(s[1::2]).mean() for own in fits]
            errors[f"{dataset}, held-out negatives"].append(pair)
    rows = [
        [name, *np.mean(pairs, axis=0), f"{sum(isj < other for isj, other in pairs)} of {len(pairs)}"]
        for name, pairs in errors.items()
    ]
    better = [name for name, isj, other, _ in rows if isj < other]
    caption = "Mean integrated squared error of the density (on real scores, less a constant). Lower is better."
    return (
        f"ISJ has the lower mean error in {len(better)} of {len(rows)} settings: {'; '.join(better)}.",
        Table("isj-fit", caption, ["scores", "ISJ", "Silverman", "ISJ better"], rows, digits=3),
    )
