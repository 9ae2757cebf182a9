import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollref import StepSchedule, stratified_batches


def test_the_schedule_halves_down_to_one():
    assert [StepSchedule()(epoch) for epoch in (0, 19, 20, 99, 100, 120, 10**9)] == [32, 32, 16, 2, 1, 1, 1]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: StepSchedule(initial=0), "initial"),
        (lambda: StepSchedule(factor=2), "factor"),
        (lambda: StepSchedule(every=0.5), "every"),
        (lambda: StepSchedule()(-1), "epoch"),
        (lambda: stratified_batches([0, 1], 1), "batch_size"),
        (lambda: stratified_batches([0, 0], 2), "labels"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=f"^{name}"):
        call()


@settings(max_examples=200)
@given(st.integers(1, 120), st.integers(1, 120), st.integers(2, 70))
def test_an_epoch_covers_every_sample_with_both_classes_in_each_batch(n0, n1, size):
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1], [n0, n1]))
    epoch = stratified_batches(labels, size, rng=1)
    assert all(set(labels[rows]) == {0, 1} and len(set(rows)) == len(rows) <= size for rows in epoch)
    uses = np.bincount(np.concatenate(epoch), minlength=labels.size)
    for k, n in enumerate((n0, n1)):
        assert uses[labels == k].min() >= 1
        assert uses[labels == k].sum() == max(n, len(epoch))
        assert np.ptp([np.sum(labels[rows] == k) for rows in epoch]) <= 1


def test_a_seed_repeats_and_a_generator_moves_on():
    labels, rng = np.arange(50) % 5 == 0, np.random.default_rng(3)
    first, again, second = (np.concatenate(stratified_batches(labels, 8, rng=r)).tolist() for r in (rng, 3, rng))
    assert first == again != second
