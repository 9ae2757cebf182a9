"""One run of `protocol_design`, with `rollref.torch`."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import rollref
import rollref.torch

from . import metrics, protocol_design as design
from .datasets import flipped, split
from .protocol_design import Arm
from .rivals import RIVALS, Rival, top_count
from .training import epochs

_SCHEDULE = rollref.StepSchedule(initial=32, factor=0.5, every=20)


class Run(NamedTuple):
    auc: float
    tpr: float
    best_epoch: int


def train(arm: Arm, dataset: str, seed: int, last_epoch: int) -> Run:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    training, validation, test = split(dataset, design.CUTS, rng)
    labels = flipped(training.y, arm.noise, rng)
    arrays = training.x, labels, validation.x, flipped(validation.y, arm.noise, rng), test.x
    x, y, validation_x, validation_y, test_x = (torch.tensor(array, dtype=torch.float32) for array in arrays)
    network = _network(x.shape[1])
    optimiser = torch.optim.RMSprop(network.parameters(), design.LEARNING_RATE)

    def take_step(rows: Any, epoch: int) -> None:
        optimiser.param_groups[0]["lr"] = design.LEARNING_RATE * 0.5 ** (epoch // design.HALVED_EVERY)
        optimiser.zero_grad()
        widen = _SCHEDULE(epoch) if arm.scheduled else 1.0
        _loss(arm, network.train()(x[rows]), y[rows], widen).backward()
        optimiser.step()

    best_loss, best_epoch, best_weights = math.inf, 0, copy.deepcopy(network.state_dict())
    for done in epochs(take_step, labels, design.BATCH_SIZE, rng):
        if done:
            with torch.no_grad():
                loss = _loss(arm, network.eval()(validation_x), validation_y, 1.0).item()
            if loss < best_loss:
                best_loss, best_epoch = loss, done
                best_weights = {name: value.clone() for name, value in network.state_dict().items()}
        if done in (last_epoch, best_epoch + design.PATIENCE):
            break
    network.load_state_dict(best_weights)
    scores = network.eval()(test_x).detach().numpy()
    return Run(metrics.auc(scores, test.y), metrics.tpr_at(design.FPR, scores, test.y), best_epoch)


def _network(width: int) -> nn.Module:
    hidden = [
        part for _ in range(design.LAYERS) for part in (nn.Linear(width, width), nn.ReLU(), nn.Dropout(design.DROPOUT))
    ]
    return nn.Sequential(*hidden, nn.Linear(width, 1), nn.Flatten(0))


def _loss(arm: Arm, scores: Tensor, labels: Tensor, widen: float) -> Tensor:
    if arm.objective in RIVALS:
        return rival_loss(RIVALS[arm.objective], scores[labels == 0], scores[labels == 1])
    if arm.module:
        return rollref.torch.ROLLLoss(fpr=design.FPR if arm.objective == design.POINT else None)(scores, labels)
    family = rollref.KDE("isj", widen=widen, gradient=arm.gradient)
    if arm.objective == design.AOC:
        return rollref.torch.aoc_loss(scores, labels, family=family)
    return rollref.torch.tpr_at_fpr_loss(scores, labels, design.FPR, family=family)


def rival_loss(rival: Rival, negatives: Tensor, positives: Tensor) -> Tensor:
    term = torch.sigmoid if rival.bounded else nn.functional.softplus
    if rival.top_only:
        negatives = negatives.topk(top_count(design.FPR, len(negatives))).values
    if rival.pairwise:
        return term(negatives[:, None] - positives).mean()
    return (term(negatives).mean() + term(-positives).mean()) / 2
