"""The sampler in one process. It needs the `torch` extra."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

torch = pytest.importorskip("torch")
from rollref.torch import StratifiedBatchSampler  # noqa: E402

LABELS = np.arange(110) % 5 == 0


def sampler(**options):
    return StratifiedBatchSampler(torch.tensor(LABELS), 16, **options)


def test_it_follows_pytorchs_seed_and_moves_on():
    passes = []
    for seed in 0, 0, 1:
        loader = torch.utils.data.DataLoader(range(LABELS.size), batch_sampler=sampler(), collate_fn=list)
        torch.manual_seed(seed)
        passes.append([list(loader), list(loader)])
    assert passes[0] == passes[1] != passes[2]
    first, second = passes[0]
    assert first != second
    assert len(first) == len(loader) == 7
    assert sorted(row for batch in first for row in batch) == list(range(LABELS.size))
    assert {type(row) for row in next(iter(sampler()))} == {int}


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    running, told = sampler(seed=3), sampler(seed=3)
    passes = [list(running), list(islice(running, len(running))), list(running)]  # the second is never exhausted
    for epoch in 2, 0, 1, 1:
        torch.manual_seed(epoch)
        told.sampler.set_epoch(epoch)
        next(iter(told))  # a peek does not use up the epoch that was asked for
        assert list(told) == passes[epoch]
    assert len(set(map(str, passes))) == 3
    assert list(sampler(seed=4)) not in passes  # as it would be if seed and epoch were added


MANY = np.arange(10_000) % 10 == 0


def loader(workers=0, **options):
    batches = StratifiedBatchSampler(MANY, 100, **options)
    return torch.utils.data.DataLoader(range(MANY.size), batch_sampler=batches, num_workers=workers, collate_fn=list)


def distinct(batches):
    return len({row for batch in batches for row in batch})


WORKERS = pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.exhaustive)])


@pytest.mark.filterwarnings("ignore")  # about forking
@WORKERS
@pytest.mark.parametrize("options", [{}, {"num_replicas": 2, "rank": 1}])
@pytest.mark.parametrize("lengths", [[20] * 20, [*range(11, 31)]])
def test_short_epochs_see_nearly_every_sample(workers, options, lengths):
    torch.manual_seed(0)
    short = loader(workers, **options)
    assert distinct(batch for length in lengths for batch in islice(short, length)) > 9750  # shuffle=True sees 9,890


@pytest.mark.parametrize("options", [{}, {"num_replicas": 2, "rank": 0}])
def test_so_does_one_batch_from_each_new_iterator(options):
    torch.manual_seed(0)
    one = loader(**options)
    assert distinct(next(iter(one)) for _ in range(200)) > 8500  # 1 - 0.99^200 of them is 8,660


def test_one_call_of_set_epoch_does_not_hold_later_short_epochs():
    (short := loader(seed=0)).batch_sampler.set_epoch(5)
    assert distinct(batch for _ in range(20) for batch in islice(short, 20)) > 9750


@pytest.mark.filterwarnings("ignore")
@WORKERS
@pytest.mark.parametrize("length", [20, None])
@pytest.mark.parametrize("peek_before", range(3))
def test_a_peek_by_one_rank_leaves_the_ranks_in_step(workers, length, peek_before):
    peeking, steady, other = (loader(workers, num_replicas=2, rank=rank) for rank in (0, 0, 1))
    for epoch in range(4):
        if epoch == peek_before:
            next(iter(peeking))
        own = list(islice(peeking, length))
        assert own == list(islice(steady, length))
        assert distinct([*own, *islice(other, length)]) == 2 * 100 * len(own)


def test_a_sampler_that_is_rebuilt_reshuffles_unless_it_is_told_the_epoch():
    def first_batches(epoch=None):
        rebuilt = loader()
        if epoch is not None:
            rebuilt.batch_sampler.set_epoch(epoch)
        return list(islice(rebuilt, 20))

    torch.manual_seed(0)
    assert distinct(batch for _ in range(20) for batch in first_batches()) > 9750
    assert first_batches(3) == first_batches(3) != first_batches(4)


def test_short_epochs_resume_in_a_group():
    stopped, resumed = (StratifiedBatchSampler(MANY, 100, num_replicas=2, rank=0) for _ in range(2))
    list(islice(stopped, 20))
    list(islice(running := iter(stopped), 5))
    resumed.load_state_dict(stopped.state_dict())
    assert [*islice(resumed, 15), *islice(resumed, 20)] == [*islice(running, 15), *islice(stopped, 20)]


@settings(max_examples=200)
@given(st.integers(1, 90), st.integers(1, 90), st.integers(2, 40), st.integers(2, 5))
def test_ranks_share_every_sample_in_batches_of_one_length(n0, n1, size, ranks):
    labels = np.repeat([0, 1], [n0, n1])
    shares = [list(StratifiedBatchSampler(labels, size, num_replicas=ranks, rank=rank)) for rank in range(ranks)]
    batches = [batch for share in shares for batch in share]
    assert len(set(map(len, shares))) == 1
    assert {row for batch in batches for row in batch} == set(range(n0 + n1))
    assert all(set(labels[batch]) == {0, 1} and len(set(batch)) == len(batches[0]) <= size for batch in batches)


@pytest.mark.parametrize("taken", [0, 3, 7, 8])
def test_a_state_resumes_under_another_seed(taken):
    whole, stopped = sampler(), sampler()
    torch.manual_seed(0)
    wanted = [*whole, *whole, *whole]
    torch.manual_seed(0)
    seen = [*stopped, *islice(stopped, taken)]
    torch.manual_seed(1)
    (resumed := sampler()).load_state_dict(stopped.state_dict())
    assert [*seen, *resumed, *resumed][:21] == wanted


@pytest.mark.filterwarnings("ignore")  # torchdata's own
@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("taken", [3, 6, 7])
def test_torchdata_resumes(workers, taken):
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    stopped, resumed = (stateful(range(110), batch_sampler=sampler(seed=0), num_workers=workers) for _ in range(2))
    seen = [*stopped, *islice(stopped, taken)]
    resumed.load_state_dict(stopped.state_dict())
    whole = sampler(seed=0)
    assert [batch.tolist() for batch in [*seen, *resumed, *resumed]] == [*whole, *whole, *whole]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sampler(rank=1), "rank must be below num_replicas"),
        (lambda: sampler(num_replicas=2, rank=2), "rank must be below num_replicas"),
        (lambda: list(sampler(num_replicas=2)), "give rank too"),
        (lambda: sampler(num_replicas=0), "num_replicas must be"),
        (lambda: sampler(seed=0.5), "seed must be"),
        (lambda: sampler().set_epoch(-1), "epoch must be"),
        (lambda: sampler(num_replicas=2).load_state_dict(sampler().state_dict() | {"yielded": 1}), "pass of 7 batches"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
