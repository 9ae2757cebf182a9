"""Run by test_torch_ranks.py, once for each rank: `python two_ranks.py RANK STORE`. It prints what it found."""

import json
import sys
from itertools import islice

import torch
from torch import distributed
from torch.fx.experimental.proxy_tensor import make_fx

from rollref import roll_loss, roll_with_logits
from rollref.torch import ROLLLoss, ROLLWithLogitsLoss, StratifiedBatchSampler

rank = int(sys.argv[1])
torch.manual_seed(0)
labels = torch.arange(90) < 12
x, model = torch.randn(90, 3).double() + labels[:, None], torch.nn.Linear(3, 1).double()
criteria = [ROLLLoss(), ROLLLoss(fpr=0.1), ROLLLoss(tpr=0.9), ROLLWithLogitsLoss(), ROLLWithLogitsLoss(fpr=0.1)]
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
traced_before_the_group = [make_fx(criteria[0])(x[:, 0].clone().requires_grad_(), labels)]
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
(loss := ROLLLoss(fpr=0.1, ignore_index=torch.nan, num_labels=3)(leaf[own], table[own])).backward()
found["columns"] = [loss.item(), *(leaf.grad[own] / 2).ravel().tolist()]  # DDP would divide by the 2 ranks
known, leaf.grad = ~table[:, 0].isnan(), None
(loss := sum(ROLLLoss(fpr=0.1, gather=False)(leaf[known, k], table[known, k]) for k in (0, 2)) / 2).backward()
found["loop over columns"] = [loss.item(), *leaf.grad[own].ravel().tolist()]
found["other widths"] = error_of(lambda: ROLLLoss(num_labels=3 - rank)(leaf[:, rank:], table[:, rank:]))

# Under weights: on both ranks, with rank 1's all 0, and on rank 0 alone. Then one rank's logit overflows.
weighted, weights = ROLLWithLogitsLoss(fpr=0.1, pos_weight=3), torch.rand(90).double() ** 3
found["weighted"], found["weighted, alone"] = [], []
for of_rank_1 in weights[37:], 0 * weights[37:], None:
    shared.zero_grad()
    (loss := weighted(shared(x[own]), labels[own], sample_weight=of_rank_1 if rank else weights[:37])).backward()
    found["weighted"].append([loss.item(), *model.weight.grad.ravel().tolist()])
    all_weights = torch.cat([weights[:37], torch.ones(53) if of_rank_1 is None else of_rank_1])
    core = roll_with_logits(model(x).detach()[:, 0], labels, fpr=0.1, pos_weight=3, sample_weight=all_weights)
    found["weighted, alone"].append([core.loss, *core.grad @ x.numpy()])
found["bad weights"] = [
    error_of(lambda bad=bad: weighted(model(x), labels, sample_weight=bad if rank else weights))
    for bad in (weights[1:], -weights)
]
overflown = torch.tensor([0.0, torch.inf if rank else 1.0], requires_grad=True)
(loss := weighted(overflown, [0, 1])).backward()
found["overflown"] = [loss.item(), *overflown.grad.tolist()]


def mapped(criterion, transform):
    """This rank's gradient for two batches of scores, x's first two columns, over the number of ranks."""
    scores, one = x[own, :2].T, lambda scores: criterion(scores, labels[own])
    if transform == "vmap of grad":
        return torch.func.vmap(torch.func.grad(one))(scores) / 2
    if transform == "grad of vmap":
        return torch.func.grad(lambda scores: torch.func.vmap(one)(scores).sum())(scores) / 2
    scores = scores.clone().requires_grad_()
    torch.compiler.reset()
    run = torch.compile(one, backend="aot_eager") if transform == "compile" else None
    (sum(map(run, scores)) if run else torch.func.vmap(one)(scores).sum()).backward()
    return scores.grad / 2


for name, core, criterion in ("alone", roll_loss, criteria[1]), ("logits", roll_with_logits, criteria[4]):
    transforms = "vmap", "vmap of grad", "grad of vmap", "compile"
    found[f"mapped, {name}"] = [mapped(criterion, transform).tolist() for transform in transforms]
    found[f"unmapped, {name}"] = [core(x[:, k], labels, fpr=0.1).grad[own].tolist() for k in range(2)]

without_gradient = x[:, 0].clone(), labels
graphs = [
    torch.export.export(criteria[0], without_gradient).module(),
    make_fx(criteria[4])(*without_gradient),
    torch.jit.trace(criteria[0], without_gradient),
    *traced_before_the_group,
]
found["graphs"] = [error_of(lambda g=g: g(x[:, 0].clone().requires_grad_(), labels).backward()) for g in graphs]
found["graphs"].append(error_of(lambda: torch.jit.trace(criteria[0], (x[:, 0].clone().requires_grad_(), labels))))
found["graph's value"] = [graphs[0](*without_gradient).item(), roll_loss(*without_gradient).loss]

# Rank 0 peeks twice with workers, and rank 1 cuts a pass short.
sampler = StratifiedBatchSampler(labels, 8, num_replicas=2, rank=rank)
loader = torch.utils.data.DataLoader(range(90), batch_sampler=sampler, num_workers=2, collate_fn=list)
for taken in [4] if rank else [1, 1]:
    list(islice(loader, taken))
found["after peeks"] = {"length": len(loader), "passes": [list(loader), list(loader)]}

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
