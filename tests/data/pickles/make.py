"""Write one release's pickles, with the answers that it gave: `python make.py torch|sklearn FOLDER`, in its checkout.

The .pkl files were written under the oldest NumPy and scikit-learn that we allow, so that all releases can read them.
"""

import inspect
import json
import pickle
import sys
from itertools import islice
from pathlib import Path

import numpy as np

sys.path.insert(0, ".")
import rollref

kind, folder, release = sys.argv[1], Path(sys.argv[2]), rollref.__version__
labels = np.arange(60) % 3 == 0
x = np.sin(np.arange(120).reshape(60, 2) ** 2) + labels[:, None]
stored = {"x": x.tolist(), "labels": labels.tolist()}

if kind == "torch":
    import torch

    from rollref.torch import ROLLLoss, StratifiedBatchSampler

    torch.manual_seed(0)
    losses = [ROLLLoss(), ROLLLoss(fpr=0.1, family=rollref.KDE("isj", widen=2))]
    losses += [ROLLLoss(tpr=[0.8, 0.9], family=rollref.Gaussian(1)), ROLLLoss(family=rollref.Beta(logits=True))]
    options = {"gather": False, "ignore_index": -100, "num_labels": 1}
    options = {name: value for name, value in options.items() if name in inspect.signature(ROLLLoss).parameters}
    losses.append(ROLLLoss(fpr=0.25, **options))
    if release == "0.7.0":
        with_logits = rollref.torch.ROLLWithLogitsLoss
        losses += [with_logits(), with_logits(tpr=0.9, roll_weight=3, bandwidth=0.25, **options)]
    model = torch.nn.ModuleDict({"line": torch.nn.Linear(2, 1).double(), "losses": torch.nn.ModuleList(losses)})
    values = [loss(model["line"](torch.tensor(x)), labels[:, None]).item() for loss in losses]
    stored |= {"model": model, "values": values, "reprs": list(map(repr, losses))}
    torch.save(stored, folder / f"losses-{release}.pt")

if kind == "torch" and release < "0.7.0":
    list(islice(sampler := StratifiedBatchSampler(labels, 8), 2))
    (folder / f"sampler-{release}.pkl").write_bytes(pickle.dumps(sampler))

if kind == "torch" and release == "0.7.0":
    marks = np.where(np.arange(60) % 7 == 0, np.nan, labels)
    samplers = [StratifiedBatchSampler(marks, 8, ignore_index=np.nan, seed=3), StratifiedBatchSampler(labels, 2)]
    samplers.append(StratifiedBatchSampler(labels, 7, num_replicas=2, rank=1))
    for sampler in samplers:
        list(islice(sampler, 2))
    content = pickle.dumps(samplers)
    (folder / f"samplers-{release}.pkl").write_bytes(pickle.dumps((content, [list(each) for each in samplers])))

    states = []
    for options in {}, {"num_replicas": 2, "rank": 0}, {"num_replicas": 2, "rank": 1}:
        sampler = StratifiedBatchSampler(np.arange(30) % 5 == 0, 5, seed=7, **options)
        sampler.set_epoch(1)
        seen = [next(running := iter(sampler))]
        states.append({"options": options, "state": sampler.state_dict(), "seen": seen, "rest": list(running)})
    (folder.parent / f"sampler-states-{release}.json").write_text("[\n" + ",\n".join(map(json.dumps, states)) + "\n]\n")

if kind == "sklearn":
    from rollref.sklearn import ROLLClassifier, fpr_at_tpr_scorer, tpr_at_fpr_scorer

    names, scorers = np.where(labels, "spam", "ham"), [tpr_at_fpr_scorer(0.1), fpr_at_tpr_scorer(0.9)]
    model = ROLLClassifier(fpr=0.1, C=2.0).fit(x, names)
    stored |= {"names": names.tolist(), "model": model, "scorers": scorers, "unfitted": ROLLClassifier(tpr=0.8)}
    stored |= {"scores": model.decision_function(x).tolist(), "predictions": model.predict(x).tolist()}
    stored["values"] = [scorer(model, x, names) for scorer in scorers]
    (folder / f"classifier-{release}.pkl").write_bytes(pickle.dumps(stored))
