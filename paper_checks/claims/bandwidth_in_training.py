"""The claims of sec:kde-bandwidth that only training can speak to. They run with --slow, and report what they find."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
from scipy.stats import norm

from ..batches import fit
from ..experiments.safeguard_runs import OBJECTIVES, Run, train
from ..experiments.workers import run_all
from ..judging import require
from ..ledger import EMPIRICAL, EXPERIMENT, Table, claim

SEEDS, BATCH_SIZE, SMALL_BATCH, EPOCHS = 12, 64, 16, 120
DATASETS = ("glass2", "wisconsin", "yeast3")
METHODS: list[tuple[str, bool]] = [("cross-entropy", False), *product(OBJECTIVES, (False, True))]


@cache
def runs() -> dict[tuple[str, str, bool], list[Run]]:
    """Every seed's run, by data set, objective and whether the scheduler is on."""
    settings = [(dataset, *method) for dataset, method in product(DATASETS, METHODS)]
    jobs = [(*setting, seed, BATCH_SIZE, EPOCHS) for setting in settings for seed in range(SEEDS)]
    found = run_all(train, jobs, "scheduler")
    return {setting: found[k * SEEDS : (k + 1) * SEEDS] for k, setting in enumerate(settings)}


def stalled(run: Run) -> bool:
    """After the early epochs, the training AUC has closed less than a tenth of its distance to 1."""
    return run.early_auc - run.first_auc < 0.1 * (1 - run.first_auc)


@claim("sec:kde-bandwidth-scaling", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth_scaling__stalls() -> tuple[str, Table]:
    """Without the bandwidth scheduler, training stalls more often near its start."""
    rows, stalls = [], Counter[bool]()
    for (dataset, objective, scheduled), group in runs().items():
        count, tests = sum(map(stalled, group)), [run.test_auc for run in group]
        require(np.mean(tests) > 0.5, f"{objective} learns something on {dataset}")
        if objective in OBJECTIVES:
            stalls[scheduled] += count
        early = np.mean([run.early_auc for run in group])
        rows.append([dataset, objective, "yes" if scheduled else "no", count, early, np.mean(tests), np.std(tests)])
    each = len(OBJECTIVES) * len(DATASETS) * SEEDS
    header = ["data", "objective", "scheduler", "stalls", f"train AUC, epoch {EPOCHS // 6}", "test AUC", "its std"]
    return (
        f"Of {each} runs each, {stalls[False]} stalled without it and {stalls[True]} with it.",
        Table("training", f"Training, means over {SEEDS} seeds.", header, rows, digits=3),
    )


@claim("sec:kde-bandwidth", EMPIRICAL, EXPERIMENT, slow=True)
def sec_kde_bandwidth__safeguards_in_training() -> tuple[str, Table]:
    """In training, zero spread does not arise, and the cap is essentially never reached."""
    counts = {key: Counter[str]() for key in product((BATCH_SIZE, SMALL_BATCH), DATASETS)}
    for (dataset, *_), group in runs().items():
        for run in group:
            counts[BATCH_SIZE, dataset].update(run.fits)
    jobs = [(dataset, "AOC", False, seed, SMALL_BATCH, EPOCHS) for dataset in DATASETS for seed in range(SEEDS // 4)]
    for job, run in zip(jobs, run_all(train, jobs, "small batches"), strict=True):
        counts[SMALL_BATCH, job[0]].update(run.fits)
    rows = [[*key, c["all"], c["fallback"] - c["constant"], c["constant"], c["capped"]] for key, c in counts.items()]
    sentences = []
    for size in BATCH_SIZE, SMALL_BATCH:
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
