"""Run by test_torch_ranks.py, once for each rank: `python two_ranks.py RANK STORE`. It prints what it found."""

import json
import sys
from itertools import islice

import torch
from torch import distributed
from torch.fx.experimental.proxy_tensor import make_fx

from rollref.torch import ROLLLoss, StratifiedBatchSampler

rank = int(sys.argv[1])
torch.manual_seed(0)
labels = torch.arange(90) < 12
x, model = torch.randn(90, 3).double() + labels[:, None], torch.nn.Linear(3, 1).double()
criteria = [ROLLLoss(), ROLLLoss(fpr=0.1), ROLLLoss(tpr=0.9)]
own_rows = slice(rank, None, 2)


def step(module, criterion, rows):
    module.zero_grad()
    (loss := criterion(module(x[rows]), labels[rows])).backward()
    return [loss.item(), *model.weight.grad.ravel().tolist()]


def error_of(function):
    try:
        function()
    except (ValueError, RuntimeError) as error:
        return str(error)


found = {"alone": [step(model, criterion, slice(None)) for criterion in criteria]}
found["own rows"] = step(model, criteria[0], own_rows)
made_before_the_group = StratifiedBatchSampler(labels, 20)
distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)

# Independent models, tensor-parallel ranks and a pipeline's last stage are each alone in their data-parallel group.
groups = [distributed.new_group([each]) for each in range(2)]
found["own group"] = step(model, ROLLLoss(group=groups[rank]), own_rows)
found["other group"] = error_of(lambda: step(model, ROLLLoss(group=groups[1 - rank]), own_rows))
if rank == 0:  # none of these may wait for the other rank
    with torch.no_grad():
        found["validation"] = criteria[0](model(x), labels).item()
    found["not gathered"] = step(model, ROLLLoss(gather=False), own_rows)
    next(iter(StratifiedBatchSampler(labels, 20, num_replicas=2, rank=0)))

shared = torch.nn.parallel.DistributedDataParallel(model)
for name, cut in ("no positive", 37), ("empty", 90):
    found[name] = [step(shared, criterion, slice(cut, None) if rank else slice(cut)) for criterion in criteria]
found["named group"] = step(shared, ROLLLoss(group=distributed.new_group([0, 1])), own_rows)
found["error"] = error_of(lambda: criteria[0](model(x), labels[rank:]))
found["traced"] = error_of(lambda: make_fx(criteria[0])(model(x).detach().requires_grad_(), labels))

# Column 0 has positives on rank 0 alone, column 1 has none on either, and some labels are missing.
table = torch.stack([labels, torch.zeros(90), torch.arange(90) % 3 == 0], dim=1).double()
table[::7] = torch.nan
own, leaf = slice(37, None) if rank else slice(37), x.clone().requires_grad_()
(loss := ROLLLoss(fpr=0.1, ignore_index=torch.nan)(leaf[own], table[own])).backward()
found["columns"] = [loss.item(), *(leaf.grad[own] / 2).ravel().tolist()]  # DDP would divide by the 2 ranks
known, leaf.grad = ~table[:, 0].isnan(), None
(loss := sum(ROLLLoss(fpr=0.1, gather=False)(leaf[known, k], table[known, k]) for k in (0, 2)) / 2).backward()
found["loop over columns"] = [loss.item(), *leaf.grad[own].ravel().tolist()]
found["other widths"] = error_of(lambda: criteria[0](leaf[:, rank:], table[:, rank:]))

torch.manual_seed(rank)
found["refusals"] = [
    error_of(lambda: StratifiedBatchSampler(labels, 20)),
    error_of(lambda: list(made_before_the_group)),
]
found["unshared"] = list(StratifiedBatchSampler(labels, 20, num_replicas=1))
stopped, resumed = (StratifiedBatchSampler(labels, 16, num_replicas=2) for _ in range(2))
passes = [list(stopped), list(islice(stopped, 2))]
resumed.load_state_dict(stopped.state_dict())
resumed.set_epoch(1)
found |= {"length": len(resumed), "passes": [passes[0], passes[1] + list(resumed)]}


def uneven_steps():
    with shared.join(throw_on_early_termination=True):
        for _ in range(1 + rank):
            step(shared, criteria[0], own_rows)


found["join"] = error_of(uneven_steps)
print(json.dumps(found))
distributed.destroy_process_group()
