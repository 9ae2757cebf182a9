"""The loss and the sampler in two processes, over gloo on loopback."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import ROOT

pytest.importorskip("torch")
pytestmark = [pytest.mark.exhaustive, pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback")]


def on_two_ranks(program, arguments, **environment):
    """Each rank's last line of output."""
    environment = os.environ | environment | {"GLOO_SOCKET_IFNAME": "lo", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    ranks = [
        subprocess.Popen(
            [sys.executable, ROOT / "tests/programs" / program, *arguments(rank)],
            env=environment | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        return [json.loads(rank.communicate(timeout=180)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


def assert_shared_out(found, samples, positives):
    for epoch in 0, 1:
        shares = [rank["passes"][epoch] for rank in found]
        assert [len(share) for share in shares] == [rank["length"] for rank in found] == [len(shares[0])] * 2
        assert sorted(row for share in shares for batch in share for row in batch) == list(range(samples))
        assert all(min(batch) < positives <= max(batch) for share in shares for batch in share)
    assert found[0]["passes"][0] != found[0]["passes"][1]


def test_ddp_has_one_processs_gradient(tmp_path):
    found = on_two_ranks("two_ranks.py", lambda rank: [rank, tmp_path / "store"])
    for rank in found:
        assert np.abs(rank["alone"]).min() > 1e-6
        assert_allclose([rank["no positive"], rank["empty"]], [rank["alone"]] * 2, rtol=1e-10)
        assert rank["error"].startswith("on rank 1")
    assert found[0]["validation"] == found[0]["alone"][0][0]
    assert_shared_out(found, 90, 12)


@pytest.mark.parametrize("trainer", ["lightning", "accelerate"])
def test_under_a_trainer(trainer):
    pytest.importorskip(trainer)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    found = on_two_ranks("trainers.py", lambda _: [trainer], MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    assert_shared_out(found, 500, 10)
    assert found[0]["losses"] == found[1]["losses"]
