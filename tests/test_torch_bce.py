"""`ROLLWithLogitsLoss` where a `BCEWithLogitsLoss` was. It needs the `torch` extra."""

import pickle

import numpy as np
import pytest
from samples import normal

import rollref

torch = pytest.importorskip("torch")
from rollref.torch import ROLLWithLogitsLoss  # noqa: E402

SCORES, LABELS = (torch.tensor(each).double().reshape(-1, 3) for each in normal(30, 15))


def value_and_grad(criterion, scores=SCORES, labels=LABELS, **options):
    leaf = scores.clone().requires_grad_()
    (value := criterion(leaf, labels, **options)).backward()
    return value.detach(), leaf.grad


def assert_same(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=1e-13, atol=0)


@pytest.mark.parametrize("pos_weight", [None, 3.3, [0.2], [0, 2.5, 40], [[1, 2, 3]]])
@pytest.mark.parametrize("given", ["number", "tensor", "assigned"])
def test_with_no_roll_term_it_is_pytorchs_loss(pos_weight, given):
    tensor = None if pos_weight is None else torch.tensor(pos_weight, dtype=torch.float64)
    ours = ROLLWithLogitsLoss(
        roll_weight=torch.tensor(0.0), num_labels=3, pos_weight=tensor if given == "tensor" else 9
    )
    if given != "tensor":
        ours.pos_weight = pos_weight if given == "number" else tensor
    wanted = value_and_grad(torch.nn.BCEWithLogitsLoss(pos_weight=tensor))
    assert_same(value_and_grad(ours), wanted)
    assert_same(value_and_grad(pickle.loads(pickle.dumps(ours))), wanted)


def test_sample_weights_are_pytorchs_weight_with_their_sum_as_the_divisor():
    weights, pos_weight = torch.arange(15).double()[:, None], torch.tensor(2.0).double()
    theirs = torch.nn.BCEWithLogitsLoss(weights / weights.mean(), pos_weight=pos_weight)
    ours = ROLLWithLogitsLoss(roll_weight=0, num_labels=3, pos_weight=pos_weight)
    assert_same(value_and_grad(ours, sample_weight=weights), value_and_grad(theirs))


def test_a_checkpoint_of_pytorchs_loss_loads():
    theirs = torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor([1.0, 2, 3]).double())
    ours = ROLLWithLogitsLoss(roll_weight=0, num_labels=3, pos_weight=torch.ones(3)).double()
    ours.load_state_dict(theirs.state_dict())
    assert_same(value_and_grad(ours), value_and_grad(theirs))


@pytest.mark.parametrize("setting", [("reduction", "sum"), ("reduction", "none"), ("weight", torch.ones(3))])
def test_another_reduction_and_weight_are_refused_when_given_or_assigned(setting):
    criterion = ROLLWithLogitsLoss(weight=None, reduction="mean")
    for attempt in lambda: ROLLWithLogitsLoss(**dict([setting])), lambda: setattr(criterion, *setting):
        with pytest.raises(ValueError, match=f"{setting[0]}.*sample_weight"):
            attempt()
    assert (criterion.weight, criterion.reduction) == (None, "mean")


def test_a_pos_weight_that_overflows_the_gradient_is_named():
    with pytest.raises(ValueError, match=r"overflows torch\.float16; lower pos_weight"):
        value_and_grad(ROLLWithLogitsLoss(pos_weight=1e6), torch.zeros(2).half(), [0, 1])
    assert ROLLWithLogitsLoss(pos_weight=10)(torch.tensor([-3e38]), [1]) == torch.inf


@pytest.mark.filterwarnings("ignore")  # the compiler's own
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("bad", [torch.inf, -torch.inf, torch.nan])
def test_a_logit_that_is_not_finite_gives_nan_if_it_counts(bad, compiled, caplog):
    torch.compiler.reset()
    criterion, scores = ROLLWithLogitsLoss(ignore_index=-100), torch.tensor([0, 1, bad]).half()
    run = torch.compile(criterion, fullgraph=True, backend="aot_eager") if compiled else criterion
    assert all(each.isfinite().all() for each in value_and_grad(run, scores, torch.tensor([0, 1, -100])))
    assert "rollref" not in caplog.text
    assert all(each.isnan().all() for each in value_and_grad(run, scores, torch.tensor([0, 1, 1])))
    assert "scores[2] is" in caplog.text
    assert compiled or np.isnan(criterion.last.roll)
    with pytest.raises(ValueError, match="labels must be"):
        criterion(scores, [0, 1, 2])


def test_so_a_grad_scaler_skips_the_step():
    weight, scaler = torch.nn.Parameter(torch.ones(())), torch.amp.GradScaler("cpu", init_scale=8)
    optimiser, found = torch.optim.SGD([weight], 0.1), []
    for largest in 1e5, 1.0:
        optimiser.zero_grad()
        scaler.scale(ROLLWithLogitsLoss()((weight * torch.tensor([0, largest])).half(), [0, 1])).backward()
        scaler.step(optimiser)
        scaler.update()
        found.append(weight.item())
    assert found[0] == 1 < found[1]


@pytest.mark.parametrize("label", [torch.tensor(1.0), torch.ones(1)])
@pytest.mark.parametrize("weight", [None, torch.tensor(2.0), torch.ones(1)])
def test_the_logit_that_squeeze_leaves_of_a_batch_of_one(label, weight):
    logit = torch.tensor(0.3).double()
    found = value_and_grad(ROLLWithLogitsLoss(fpr=0.1, ignore_index=-100), logit, label, sample_weight=weight)
    assert_same(found, value_and_grad(torch.nn.BCEWithLogitsLoss(), logit, torch.tensor(1.0).double()))
    assert rollref.roll_with_logits(0.3, -100, ignore_index=-100).grad.shape == ()


@pytest.mark.filterwarnings("ignore")  # skorch's own
@pytest.mark.exhaustive
def test_skorch_fits_and_gives_probabilities():
    scores, labels = (np.float32(each) for each in normal(200, 100, gap=4))
    torch.manual_seed(0)
    options = {"criterion": ROLLWithLogitsLoss, "criterion__fpr": 0.1, "lr": 0.5, "iterator_train__shuffle": True}
    net = pytest.importorskip("skorch").NeuralNetBinaryClassifier(torch.nn.Linear(1, 1), verbose=0, **options)
    found = net.fit(scores[:, None], labels).predict_proba(scores[:, None])
    assert found.shape == (300, 2) and np.allclose(found.sum(axis=1), 1) and found.min() >= 0
    assert (found.argmax(axis=1) == labels).mean() > 0.9
