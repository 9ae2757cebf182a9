import dataclasses
import json
import re

import numpy as np
import pytest
from samples import ROOT, assert_near, differences, python

import rollref
from paper_checks import empirical, network, report
from paper_checks.__main__ import main
from paper_checks.ledger import Table


def test_the_command_passes_and_the_docs_are_current(tmp_path):
    run = python("-m", "paper_checks", "--json", "--out", tmp_path)
    assert run.returncode == 0, run.stderr
    claims = json.loads(run.stdout)
    assert len({claim["id"] for claim in claims}) == len(claims)
    assert sum(claim["confirmed"] is True for claim in claims) >= 57
    generated = (tmp_path / "claims.md").read_text()
    assert (ROOT / "docs/claims.md").read_text() == generated, (
        "run `python -m paper_checks --out out`, and copy claims.md"
    )
    assert re.search(r"\| delta \|.*?\n\n", generated + "\n", re.DOTALL)[0] in (ROOT / "README.md").read_text()
    assert r"$-1.82\times 10^{-98}$" in (tmp_path / "cex2-values.tex").read_text()


def test_gradients_two_percent_off_are_caught(monkeypatch, capsys):
    for name in "aoc_loss", "tpr_at_fpr_loss", "fpr_at_tpr_loss":

        def scaled(*arguments, real=getattr(rollref, name), **options):  # noqa: B008
            result = real(*arguments, **options)
            return dataclasses.replace(result, grad=1.02 * result.grad)

        monkeypatch.setattr(rollref, name, scaled)
    assert main([]) == 1
    named = re.findall(r"CONTRADICTED (\S+):", capsys.readouterr().err)
    assert {"tab:cex2-values", "eq:kde-grad-combined", "prop:gradient-balance", "eq:roll-aoc-gradient"} < set(named)


def test_labels_select_claims(capsys):
    assert main(["fig:roll-aoc-roc", "S7", "--json"]) == 0
    assert [claim["label"] for claim in json.loads(capsys.readouterr().out)] == ["fig:roll-aoc-roc"] * 2 + ["S7"]
    with pytest.raises(SystemExit, match="2"):
        main(["tab:cex2"])
    assert "try tab:cex2-values" in capsys.readouterr().err


def test_text_stays_text():
    table = Table("t", "5% & more", ["a_b|c"], [["{x}"]])
    assert r"5\% \& more" in report.latex_table(table)
    assert r"a\_b$|$c" in report.latex_table(table)
    assert r"a_b\|c" in report.markdown_table(table)


def test_the_networks_backward_pass():
    rng = np.random.default_rng(0)
    x, pull, weights = rng.normal(size=(5, 3)), rng.normal(size=5), [rng.normal(size=s) for s in ((3, 4), 4, 4, 1)]
    for k, grad in enumerate(network.backward(weights, x, network.forward(weights, x)[1], pull)):

        def output(flat, k=k):
            return pull @ network.forward([*weights[:k], flat.reshape(weights[k].shape), *weights[k + 1 :]], x)[0]

        assert_near(grad.ravel(), differences(output, weights[k].ravel(), 1e-6), rel=1e-7)


def test_the_slow_experiments_in_miniature(monkeypatch, capsys):
    for module, name, value in (empirical, "SEEDS", 4), (empirical, "DATASETS", ["wisconsin"]), (network, "EPOCHS", 12):
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(network, "EARLY", 2)
    assert main(["--slow", "--json", "sec:kde-bandwidth-scaling/stalls", "sec:kde-bandwidth"]) == 0
    empirical.runs.cache_clear()
    tables = {claim["id"]: claim["table"] for claim in json.loads(capsys.readouterr().out) if claim["table"]}
    assert len(tables) == 3
    assert all(row[5] > 0.8 for row in tables["sec:kde-bandwidth-scaling/stalls"]["rows"])  # the test AUC
