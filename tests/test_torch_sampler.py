"""The sampler in one process. It needs the `torch` extra."""

import json
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from samples import ROOT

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
        next(iter(told))
        told.sampler.set_epoch(epoch)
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
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("lengths", [[20] * 20, [*range(11, 31)]])
def test_short_epochs_see_nearly_every_sample_of_the_share(workers, ranks, lengths):
    torch.manual_seed(0)
    short = loader(workers, **({"num_replicas": 2, "rank": 1} if ranks == 2 else {}))
    seen = distinct(batch for length in lengths for batch in islice(short, length))
    assert seen > 9750 / ranks  # shuffle=True sees 9,890


@pytest.mark.parametrize("ranks", [1, 2])
def test_so_does_one_batch_from_each_new_iterator(ranks):
    torch.manual_seed(0)
    one = loader(**({"num_replicas": 2, "rank": 0} if ranks == 2 else {}))
    assert distinct(next(iter(one)) for _ in range(200)) > 8500 / ranks  # 1 - 0.99^200 of them is 8,660


def test_one_call_of_set_epoch_does_not_hold_later_short_epochs():
    (short := loader(seed=0)).batch_sampler.set_epoch(5)
    assert distinct(batch for _ in range(20) for batch in islice(short, 20)) > 9750


HISTORIES = st.lists(st.tuples(st.sampled_from(["pass", "set_epoch", "resume"]), st.integers(0, 9)), max_size=4)


def assert_a_whole_pass_covers_everything(labels, size, histories, workers):
    """Each rank first lives its own history: passes cut short after some batches, epochs named, and states reloaded."""
    passes = []
    for rank, history in enumerate(histories):
        torch.manual_seed(rank)
        seed = 42 + rank if len(history) % 2 else None
        own = StratifiedBatchSampler(labels, size, seed=seed, num_replicas=len(histories), rank=rank, ignore_index=-100)
        batches = torch.utils.data.DataLoader(
            range(labels.size), batch_sampler=own, num_workers=workers, collate_fn=list
        )
        for action, number in history:
            if action == "set_epoch":
                own.set_epoch(number)
                continue
            if action == "resume":
                own.load_state_dict(own.state_dict())
            list(islice(batches, 1 + number))
        passes.append(list(batches))
        assert len(passes[-1]) == len(own)
    batches = [batch for one in passes for batch in one]
    assert len(set(map(len, passes))) == 1
    assert {row for batch in batches for row in batch} == set(range(labels.size))
    assert all(set(labels[batch]) >= {0, 1} and len(set(batch)) == len(batches[0]) <= size for batch in batches)


@settings(max_examples=300)
@given(
    st.tuples(st.integers(1, 90), st.integers(1, 90), st.sampled_from([0, 0, 1, 7, 150])),
    st.integers(3, 40),
    st.lists(HISTORIES, min_size=2, max_size=5),
)
def test_one_whole_pass_of_each_rank_covers_every_sample(counts, size, histories):
    assert_a_whole_pass_covers_everything(np.repeat([0, 1, -100], counts), size, histories, workers=0)


@pytest.mark.filterwarnings("ignore")  # about forking
@settings(max_examples=5)
@given(st.lists(HISTORIES, min_size=2, max_size=2))
def test_and_with_workers_that_fetch_ahead(histories):
    peeking = [[("pass", 0), *histories[0]], histories[1]]
    assert_a_whole_pass_covers_everything(np.repeat([0, 1], [180, 20]), 10, peeking, workers=2)


def test_a_seed_for_each_rank_loses_no_sample():
    first, second = (loader(seed=42 + rank, num_replicas=2, rank=rank) for rank in (0, 1))
    assert distinct([*first, *second]) == MANY.size
    assert list(loader(seed=42, num_replicas=2, rank=0)) != list(loader(seed=43, num_replicas=2, rank=0))


def test_after_set_epoch_the_state_is_of_the_epoch_that_was_named():
    stopped, resumed, told = (sampler(seed=0) for _ in range(3))
    list(islice(stopped, 3))
    stopped.set_epoch(5)
    resumed.load_state_dict(stopped.state_dict())
    told.set_epoch(5)
    assert list(resumed) == list(told)


def test_a_pass_that_goes_on_after_set_epoch_is_the_one_that_is_saved():
    """As under Lightning, whose workers begin a pass before it names the epoch."""
    stopped, resumed = sampler(seed=0), sampler(seed=0)
    seen = [next(running := iter(stopped))]
    stopped.set_epoch(0)
    seen += islice(running, 2)
    resumed.load_state_dict(stopped.state_dict())
    assert [*seen, *resumed] == list(sampler(seed=0))


def test_ranks_share_no_sample_unless_they_must():
    first, second = (loader(num_replicas=2, rank=rank) for rank in (0, 1))
    next(iter(first)), next(iter(first))
    assert distinct([*islice(first, 20), *islice(second, 20)]) == 4000
    assert list(first) != list(first)


def test_every_pass_moves_the_epoch_on_and_set_epoch_names_the_next():
    steady, peeking = sampler(seed=0), sampler(seed=0)
    passes = [list(steady) for _ in range(7)]
    peeking.set_epoch(2)
    next(older := iter(peeking))
    assert list(peeking) == passes[3]
    peeking.set_epoch(6)
    assert list(older) == passes[2][1:]
    assert list(peeking) == passes[6]


@pytest.mark.parametrize("named_first", [False, True])
def test_the_seed_follows_pytorchs_and_never_changes(named_first):
    seeds = []
    for manual_seed in 0, 0, 1:
        torch.manual_seed(manual_seed)
        one = sampler()
        if named_first:
            one.set_epoch(0)
        first = list(one)
        seeds.append(one.state_dict()["seed"])
        torch.manual_seed(99)
        one.set_epoch(0)
        assert (list(one), one.state_dict()["seed"]) == (first, seeds[-1])
    assert seeds[0] == seeds[1] != seeds[2]


def resumed_from_old(saved):
    """What is left of the pass, with a save and a load after its first batch."""
    first, second = (StratifiedBatchSampler(np.arange(30) % 5 == 0, 5, **saved["options"]) for _ in range(2))
    first.load_state_dict(saved["state"])
    first.set_epoch(1)
    taken = [next(iter(first))]
    second.load_state_dict(first.state_dict())
    return [*taken, *second]


@pytest.mark.parametrize("release", ["0.6.0", "0.7.0"])
def test_an_old_state_finishes_its_pass_on_one_rank_and_starts_it_again_on_two(release):
    alone, *ranks = json.loads((ROOT / f"tests/data/sampler-states-{release}.json").read_text())
    assert resumed_from_old(alone) == alone["rest"]
    assert sorted(row for saved in ranks for batch in resumed_from_old(saved) for row in batch) == list(range(30))


@settings(max_examples=200)
@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 90), st.integers(3, 20))
def test_ignored_rows_are_dealt_once_and_count_as_neither_class(n0, n1, ignored, size):
    labels = np.repeat([0, 1, np.nan], [n0, n1, ignored])
    batches = list(StratifiedBatchSampler(labels, size, ignore_index=np.nan, seed=0))
    counts = np.bincount(np.concatenate(batches), minlength=labels.size)
    assert counts.min() == counts[n0 + n1 :].max() == 1
    assert all(set(labels[batch]) >= {0, 1} and len(batch) <= size for batch in batches)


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
        (lambda: StratifiedBatchSampler([0, 1, -100], 4), "ignore_index"),
        (lambda: StratifiedBatchSampler([0, 1, -100], 2, ignore_index=-100), "batch_size must be a whole number, 3"),
        (lambda: StratifiedBatchSampler([0, 0, -100], 4, ignore_index=-100), "no positive sample"),
        (lambda: sampler(seed=0.5), "seed must be"),
        (lambda: sampler().set_epoch(-1), "epoch must be"),
        (lambda: sampler(num_replicas=2).load_state_dict(sampler().state_dict() | {"yielded": 1}), "pass of 7 batches"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_with_ignored_labels_the_least_batch_size_is_named_as_three():
    with pytest.raises(ValueError, match="3 or more; got 1"):
        StratifiedBatchSampler([0, 1, -100], 1, ignore_index=-100)
