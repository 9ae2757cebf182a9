"""Run by test_torch_ranks.py, once for each rank: `python two_ranks.py RANK STORE`. It prints what it found."""

import json
import sys

import torch
from torch import distributed

from rollref.torch import ROLLLoss, StratifiedBatchSampler

rank = int(sys.argv[1])
torch.manual_seed(0)
labels = torch.arange(90) < 12
x, model = torch.randn(90, 3).double() + labels[:, None], torch.nn.Linear(3, 1).double()
criteria = [ROLLLoss(), ROLLLoss(fpr=0.1), ROLLLoss(tpr=0.9)]


def step(module, criterion, rows):
    module.zero_grad()
    (loss := criterion(module(x[rows]), labels[rows])).backward()
    return [loss.item(), *model.weight.grad.ravel().tolist()]


found = {"alone": [step(model, criterion, slice(None)) for criterion in criteria]}
distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
shared = torch.nn.parallel.DistributedDataParallel(model)
for name, cut in ("no positive", 37), ("empty", 90):
    found[name] = [step(shared, criterion, slice(cut, None) if rank else slice(cut)) for criterion in criteria]
if rank == 0:  # without a gradient, nothing waits for the other rank
    with torch.no_grad():
        found["validation"] = criteria[0](model(x), labels).item()
try:
    criteria[0](model(x), labels[rank:])
except ValueError as error:
    found["error"] = str(error)

torch.manual_seed(rank)
sampler = StratifiedBatchSampler(labels, 20)
found |= {"length": len(sampler), "passes": [list(sampler), list(sampler)]}
print(json.dumps(found))
distributed.destroy_process_group()
