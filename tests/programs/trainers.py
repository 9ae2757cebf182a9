"""Run by test_torch_ranks.py, once for each rank: `python trainers.py lightning|accelerate`. It prints what it saw."""

import json
import sys

import torch
from torch.utils.data import DataLoader, TensorDataset

from rollref.torch import ROLLLoss, StratifiedBatchSampler

torch.manual_seed(0)
labels = torch.arange(500) < 10
x, model, criterion = torch.randn(500, 3) + labels[:, None], torch.nn.Linear(3, 1), ROLLLoss(fpr=0.1)
loader = DataLoader(TensorDataset(torch.arange(500), x, labels), batch_sampler=StratifiedBatchSampler(labels, 64))
optimiser, passes, losses = torch.optim.Adam(model.parameters(), 0.05), [[], []], []


def step(model, batch, epoch):
    passes[epoch].append(batch[0].tolist())
    losses.append((loss := criterion(model(batch[1]), batch[2])).item())
    return loss


if sys.argv[1] == "lightning":
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return step(self.model, batch, self.current_epoch)

        def configure_optimizers(self):
            return optimiser

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    options = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "use_distributed_sampler": False}
    lightning.Trainer(max_epochs=2, **options, **quiet).fit(Module(), loader)
else:
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    model, optimiser, loader = accelerator.prepare(model, optimiser, loader)
    for epoch in range(2):
        for batch in loader:
            optimiser.zero_grad()
            accelerator.backward(step(model, batch, epoch))
            optimiser.step()
print(json.dumps({"length": len(loader), "passes": passes, "losses": losses}))
