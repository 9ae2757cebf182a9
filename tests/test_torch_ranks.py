"""The loss and the sampler in two processes, over gloo on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import ROOT, assert_near, python

pytest.importorskip("torch")
pytestmark = [pytest.mark.exhaustive, pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback")]


def on_two_ranks(program, arguments, **environment):
    """Each rank's last line of output."""
    environment = os.environ | environment | {"GLOO_SOCKET_IFNAME": "lo", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    ranks = [
        subprocess.Popen(
            [sys.executable, ROOT / "tests/programs" / program, *arguments(rank)],
            env=environment | {"RANK": rank, "LOCAL_RANK": rank, "PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        return [json.loads(rank.communicate(timeout=300)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


def assert_shared_out(found, samples, positives):
    for epoch in 0, 1:
        shares = [rank["passes"][epoch] for rank in found]
        assert [len(share) for share in shares] == [rank["length"] for rank in found] == [len(shares[0])] * 2
        rows = [row for share in shares for batch in share for row in batch]
        assert set(rows) == set(range(samples))
        assert len(rows) < samples + 2 * len(shares[0])  # at most one reused in a batch
        assert len({len(batch) for share in shares for batch in share}) == 1
        assert all(min(batch) < positives <= max(batch) for share in shares for batch in share)
    assert found[0]["passes"][0] != found[0]["passes"][1]


@pytest.fixture(scope="module")
def ddp(tmp_path_factory):
    store = tmp_path_factory.mktemp("ranks") / "store"
    return on_two_ranks("two_ranks.py", lambda rank: [rank, store])


def test_ddp_has_one_processs_gradient(ddp):
    for rank in ddp:
        assert np.abs(rank["alone"]).min() > 1e-6
        assert_allclose([rank["no positive"], rank["empty"]], [rank["alone"]] * 2, rtol=1e-10, equal_nan=False)
        assert_allclose(rank["named group"], rank["alone"][0], rtol=1e-10, equal_nan=False)
        assert rank["error"].startswith("on rank 1")
        assert "exhausted" in rank["join"]


def test_several_labels_equal_a_loop_over_the_whole_groups_columns(ddp):
    for rank in ddp:
        assert_allclose(rank["columns"], rank["loop over columns"], rtol=1e-12, equal_nan=False)
        assert "different numbers of columns: [3, 2]" in rank["other widths"]


def test_weights_are_gathered_also_when_one_ranks_are_all_zero(ddp):
    for rank in ddp:
        assert_allclose(rank["weighted"], rank["weighted, alone"], rtol=1e-10, equal_nan=False)
        assert rank["bad weights"][0].startswith("on rank 1") and "not negative" in rank["bad weights"][1]


def test_one_ranks_overflow_is_nan_on_every_rank(ddp):
    assert np.isnan([rank["overflown"] for rank in ddp]).all()


def test_the_gathering_refuses_to_be_traced(ddp):
    for rank in ddp:
        assert all("cannot hold the gathering" in message for message in [rank["traced"], *rank["graphs"]])
        assert rank["graph's value"][0] == rank["graph's value"][1]  # scores without a gradient are never gathered


@pytest.mark.parametrize("loss", ["alone", "logits"])
def test_vmap_and_compile_gather(ddp, loss):
    for rank in ddp:
        assert_allclose(rank[f"mapped, {loss}"], 4 * [rank[f"unmapped, {loss}"]], rtol=1e-12, equal_nan=False)


def test_the_ranks_cover_every_sample_after_unequal_peeks(ddp):
    assert_shared_out([rank["after peeks"] for rank in ddp], 90, 12)


def test_ranks_that_share_no_batch_are_not_pooled(ddp):
    assert ddp[0]["own rows"] != ddp[1]["own rows"]
    assert [rank["own group"] for rank in ddp] == [rank["own rows"] for rank in ddp]
    assert ddp[0]["not gathered"] == ddp[0]["own rows"]
    assert ddp[0]["validation"] == ddp[0]["alone"][0][0]
    assert all("not in the loss's group" in rank["other group"] for rank in ddp)


def test_the_sampler_is_told_who_shares_and_resumes(ddp):
    assert all("num_replicas=1" in message for rank in ddp for message in rank["refusals"])
    assert ddp[0]["unshared"] == ddp[1]["unshared"]  # as tensor-parallel ranks need, though their seeds differ
    assert_shared_out(ddp, 90, 12)


@pytest.mark.parametrize("trainer", ["lightning", "accelerate", "dispatch", "transformers", "transformers_sampler"])
def test_a_trainer_that_is_stopped_and_resumed(trainer, tmp_path):
    for needed in "accelerate" if trainer == "dispatch" else trainer.partition("_")[0], "torchdata":
        if not find_spec(needed):
            pytest.skip(f"needs {needed}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    found = on_two_ranks("trainers.py", lambda _: [trainer, tmp_path], MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    if trainer == "transformers":  # the example keeps the Trainer's own loader
        for epoch in 0, 1:
            assert {row for rank in found for batch in rank["passes"][epoch] for row in batch} == set(range(500))
    else:
        assert_shared_out(found, 500, 20)
    for rank in found:
        assert np.abs(rank["wanted"]).max() > 1e-3
        assert_near(rank["first"], rank["wanted"], rel=1e-6)


@pytest.mark.skipif(not find_spec("transformers"), reason="needs transformers")
def test_the_trainers_example_runs():
    run = python("-m", "examples.transformers_trainer")
    assert run.returncode == 0, run.stderr
    assert float(re.search(r"'train_loss': '?([\d.]+)", run.stdout)[1]) < 0.5  # chance is 1.33
