"""How often training ends no better than chance at its rate: `python -m benchmarks.stalls`. Needs the `torch` extra."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import torch

import rollref.torch
from paper_checks.experiments.datasets import SOURCES, split
from paper_checks.experiments.metrics import auc

from .tables import Row, Table, parser_with_out, report

SEEDS, EPOCHS, BATCH_SIZE = 30, 30, 128
LOW_AUC = 0.6  # on the training data. The test sets are too small for this: some have three positives.
LOSSES: dict[str, Callable[..., torch.Tensor]] = {
    "tpr_at_fpr_loss(0.05)": partial(rollref.torch.tpr_at_fpr_loss, fpr=0.05),
    "ROLLLoss(fpr=0.05)": rollref.torch.ROLLLoss(fpr=0.05),
    "fpr_at_tpr_loss(0.95)": partial(rollref.torch.fpr_at_tpr_loss, tpr=0.95),
    "ROLLLoss(tpr=0.95)": rollref.torch.ROLLLoss(tpr=0.95),
}
CHANCE = 0.95  # each of those losses, for scores that say nothing


def trained(loss: Callable[..., torch.Tensor], dataset: str, seed: int) -> list[float]:
    """The training and the test AUC and the training loss, for 16 hidden ReLUs under Adam at 0.01."""
    torch.manual_seed(seed)
    parts = [(torch.tensor(part.x).float(), part.y) for part in split(dataset, [0.7], np.random.default_rng(seed))]
    x, y = parts[0]
    model = torch.nn.Sequential(torch.nn.Linear(x.shape[1], 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
    optimiser, sampler = torch.optim.Adam(model.parameters(), 0.01), rollref.torch.StratifiedBatchSampler(y, BATCH_SIZE)
    for _ in range(EPOCHS):
        for rows in sampler:
            optimiser.zero_grad()
            loss(model(x[rows]), y[rows]).backward()
            optimiser.step()
    return [*(auc(model(x).detach().numpy().ravel(), y) for x, y in parts), loss(model(x), y).item()]


if __name__ == "__main__":
    out, rows = parser_with_out(__doc__).parse_args().out, list[Row]()
    torch.set_num_threads(1)
    runs = list(product([dataset for group in SOURCES.values() for dataset in group], range(SEEDS)))
    for name, loss in LOSSES.items():
        training_auc, test_auc, last_loss = np.transpose([trained(loss, *run) for run in runs])
        counts = (last_loss >= CHANCE).sum(), (training_auc < LOW_AUC).sum()
        rows.append([f"`{name}`", *map(str, counts), test_auc.mean()])
    header = [f"Of {len(runs)} runs", "Stuck", f"Training AUC below {LOW_AUC}", "Mean test AUC"]
    report([Table("Stalls", header, rows)], out)
