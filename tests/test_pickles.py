"""What users pickled opens whole, from real files of each release. What they pickle now names nothing private."""

import copy
import pickle
import pickletools
import re
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import FAMILIES, ROOT, python

import rollref

STORED = ROOT / "tests/data/pickles"
RELEASES = ["0.4.0", "0.5.0", "0.6.0", "0.7.0"]
LABELS = np.arange(60) % 3 == 0


def again(value):
    """After checking that its pickle has none of our private modules or attributes."""
    content = pickle.dumps(value)
    words = {word for _, word, _ in pickletools.genops(content) if isinstance(word, str)}
    assert [word for word in words if re.search(r"^rollref.*\._|^_(loss|rate|family|strata|next|seed)$", word)] == []
    return pickle.loads(content)


@pytest.mark.parametrize("release", RELEASES)
def test_a_saved_model_opens_and_its_losses_give_their_values(release):
    torch = pytest.importorskip("torch")
    stored = torch.load(STORED / f"losses-{release}.pt", weights_only=False)
    batch = stored["model"]["line"](torch.tensor(stored["x"], dtype=torch.float64)), LABELS[:, None]
    for losses in stored["model"]["losses"], again(stored["model"]["losses"]):
        assert_allclose([loss(*batch).item() for loss in losses], stored["values"], rtol=1e-12)
        assert list(map(repr, losses)) == stored["reprs"]
        assert losses.state_dict() == {}


@pytest.mark.exhaustive
@pytest.mark.parametrize("release", RELEASES)
def test_also_in_a_process_that_has_not_imported_rollref(release):
    pytest.importorskip("torch")
    run = python("-c", f"import torch; torch.load({str(STORED / f'losses-{release}.pt')!r}, weights_only=False)")
    assert run.returncode == 0, run.stderr


def test_a_saved_sampler_gives_the_batches_that_were_to_come():
    pytest.importorskip("torch")
    content, batches = pickle.loads((STORED / "samplers-0.7.0.pkl").read_bytes())
    assert [list(sampler) for sampler in pickle.loads(content)] == batches


@pytest.mark.parametrize("release", RELEASES[:-1])
def test_an_earlier_sampler_starts_its_pass_again(release):
    pytest.importorskip("torch")
    batches = list(pickle.loads((STORED / f"sampler-{release}.pkl").read_bytes()))
    assert sorted(row for batch in batches for row in batch) == list(range(60))
    assert len(batches) == 8 and all(len(set(LABELS[batch])) == 2 for batch in batches)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")  # scikit-learn's remark on its own version
def test_a_saved_classifier_predicts_as_it_did_and_its_scorers_score():
    pytest.importorskip("sklearn")
    stored = pickle.loads((STORED / "classifier-0.7.0.pkl").read_bytes())
    x, names = stored["x"], stored["names"]
    for model in stored["model"], again(stored["model"]):
        assert_allclose(model.decision_function(x), stored["scores"], rtol=1e-13)
        assert model.predict(x).tolist() == stored["predictions"]
        assert [scorer(model, x, names) for scorer in stored["scorers"]] == stored["values"]
        assert (model.fpr, model.C, model.cv) == (0.1, 2, 5)
        assert model.fit(x, names).score(x, names) > 0.7
    assert stored["unfitted"].fit(x, LABELS).score(x, LABELS) > 0.6


@pytest.mark.parametrize("value", [*FAMILIES.values(), rollref.Custom(np.mean), rollref.StepSchedule(8)])
def test_a_family_or_a_schedule_pickles_by_its_public_name(value):
    assert again(value) == value


def test_a_scorer_pickles_by_its_public_name():
    pytest.importorskip("sklearn")
    from rollref.sklearn import fpr_at_tpr_scorer, tpr_at_fpr_scorer

    assert repr(again(tpr_at_fpr_scorer(0.1))) == "tpr_at_fpr_scorer(0.1)"
    assert repr(again(fpr_at_tpr_scorer(0.9, "spam"))) == "fpr_at_tpr_scorer(0.9, pos_label='spam')"


def test_a_loss_keeps_what_pytorch_and_its_user_gave_it():
    torch = pytest.importorskip("torch")
    from rollref.torch import ROLLLoss, ROLLWithLogitsLoss

    for loss in ROLLLoss(tpr=[0.8, 0.9], ignore_index=np.nan), ROLLWithLogitsLoss(fpr=0.1, roll_weight=0, gather=False):
        loss.eval().register_buffer("extra", torch.ones(1))
        loss.note = "a user's own"
        for other in again(loss), copy.deepcopy(loss):
            assert (repr(other), other.training, other.extra, other.note) == (repr(loss), False, 1, loss.note)


@pytest.mark.parametrize("options", [{}, {"seed": 3}, {"num_replicas": 2, "rank": 1}])
@pytest.mark.parametrize("taken", [0, 2])
def test_a_sampler_goes_on_from_where_it_was(options, taken):
    torch = pytest.importorskip("torch")
    from rollref.torch import StratifiedBatchSampler

    sampler = StratifiedBatchSampler(np.where(np.arange(60) % 7, LABELS, np.nan), 8, ignore_index=np.nan, **options)
    list(islice(sampler, taken))
    passes = []
    for each in again(sampler), sampler:
        torch.manual_seed(0)
        passes.append([*each, *each])
    assert passes[0] == passes[1]
