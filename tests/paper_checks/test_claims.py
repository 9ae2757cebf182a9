import dataclasses
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from samples import ROOT, python
from scipy.special import expit

import rollref
from paper_checks.__main__ import main
from paper_checks.claims import labels, theory, wide_limit
from paper_checks.ledger import Outcome, Table
from paper_checks.reporting.latex import latex_table
from paper_checks.reporting.markdown import markdown_table
from rollref import equations
from rollref._families import bandwidth
from rollref._families.kde import KDEFit


@pytest.fixture
def claims(capsys):
    def run(*names):
        main([*names, "--json"])
        return {claim["id"]: claim for claim in json.loads(capsys.readouterr().out)}

    return run


def contradicted(found):
    return {name for name, claim in found.items() if claim["confirmed"] is False}


def alter_gradients(monkeypatch, change, losses=("aoc_loss", "tpr_at_fpr_loss", "fpr_at_tpr_loss")):
    for name in losses:

        def altered(*arguments, real=getattr(rollref, name), **options):  # noqa: B008
            result = real(*arguments, **options)
            return dataclasses.replace(result, grad=change(result.grad))

        monkeypatch.setattr(rollref, name, altered)


def test_the_command_passes_and_the_docs_are_current(tmp_path):
    run = python("-m", "paper_checks", "--json", "--out", tmp_path)
    assert run.returncode == 0, run.stderr
    claims = json.loads(run.stdout)
    assert len({claim["id"] for claim in claims}) == len(claims)
    assert sum(claim["confirmed"] is True for claim in claims) >= 100
    assert not [claim["id"] for claim in claims if claim["evidence"].startswith("Not run")]
    released = json.loads((ROOT / "tests/data/released_claims.json").read_text())
    assert set(released["ids"]) <= {claim["id"] for claim in claims}
    assert all(set(released["keys"]) <= claim.keys() for claim in claims)
    generated = (tmp_path / "claims.md").read_text()
    assert (ROOT / "docs/claims.md").read_text() == generated, (
        "run `python -m paper_checks --out out`, and copy claims.md"
    )
    assert r"$-1.82\times 10^{-98}$" in (tmp_path / "cex2-values.tex").read_text()
    if shutil.which("pdflatex"):
        inputs = "".join(rf"\input{{{path.name}}}" for path in sorted(tmp_path.glob("*.tex")))
        preamble = r"\documentclass[12pt]{report}\usepackage{booktabs,longtable}\setlength{\textwidth}{390pt}"
        command = [
            "pdflatex",
            "-halt-on-error",
            "-jobname=page",
            rf"{preamble}\begin{{document}}{inputs}\end{{document}}",
        ]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        assert "Overfull" not in log


@pytest.mark.exhaustive
def test_gradients_two_percent_off_contradict_every_proof(monkeypatch, claims):
    # Unevenly, since one proof is about a ratio of entries. Two more are about a fit's own derivatives.
    alter_gradients(monkeypatch, lambda grad: np.linspace(1.02, 1.04, grad.size).reshape(grad.shape) * grad)
    for real in KDEFit.rho, KDEFit.dv_ds:
        monkeypatch.setattr(KDEFit, real.__name__, lambda *given, real=real: 1.02 * real(*given))
    found = claims()
    strict = {name for name, claim in found.items() if claim["basis"] in ("proof", "enclosure")}
    assert {"tab:cex2-values", "eq:kde-grad-combined", "prop:gradient-balance"} | strict <= contradicted(found)


def test_nan_gradients_contradict_signs_and_normalisation(monkeypatch, capsys):
    alter_gradients(monkeypatch, lambda grad: grad * float("nan") if grad.size > 5 else grad)
    assert main(["obs:gradient-sign-correctness", "prop:normalization-invariance"]) == 1
    out, err = capsys.readouterr()
    named = re.findall(r"CONTRADICTED (\S+):", err)
    assert {"obs:gradient-sign-correctness", "prop:normalization-invariance"} <= set(named)
    total, *counts = map(int, re.findall(r": (\d+)", out.splitlines()[-1]))
    assert (counts[0], sum(counts)) == (len(named), total)


@pytest.mark.parametrize(
    ("label", "applies"),
    [
        ("prop:normalization-invariance", lambda rule, scale, choice: rule == "silverman" and scale != 1),
        ("sec:kde-bandwidth", lambda rule, scale, choice: rule == "isj" and choice.rule == "silverman"),
    ],
    ids=["Silverman, only when normalising", "ISJ's fallback"],
)
def test_a_wrong_bandwidth_contradicts_its_claim(monkeypatch, claims, label, applies):
    def doubled(rule, scores, own, scale, real=bandwidth.choose):
        choice = real(rule, scores, own, scale)
        return choice._replace(h=2 * choice.h) if applies(rule, scale, choice) else choice

    monkeypatch.setattr(bandwidth, "choose", doubled)
    assert contradicted(claims(label))


def test_dropping_isjs_adaptive_term_contradicts_the_general_formula(monkeypatch, claims):
    def dropped(choice, scores, own, real=bandwidth.log_gradient):
        return (0 * scores, 0.0) if choice.root else real(choice, scores, own)

    monkeypatch.setattr(bandwidth, "log_gradient", dropped)
    assert contradicted(claims("sec:bandwidth-freeze-general"))


def one_less(found, objective, family):
    return 1 - found[0], *found[1:]


def beta_flipped(found, objective, family):
    return found[0], [-entry if isinstance(family, rollref.Beta) else entry for entry in found[1]], found[2]


@pytest.mark.parametrize("spoil", [one_less, beta_flipped, "the wrong rate"])
def test_a_wrong_loss_and_grad_contradicts_a_claim(monkeypatch, claims, spoil):
    def wrong(scores, labels, objective, rate, *, family, real=equations.loss_and_grad):
        if spoil == "the wrong rate":
            return real(scores, labels, objective, 1 - np.array(rate), family=family)
        return spoil(real(scores, labels, objective, rate, family=family), objective, family)

    monkeypatch.setattr(equations, "loss_and_grad", wrong)
    assert contradicted(claims("eq:roll-fpr-at-tpr/assembled"))


@pytest.mark.exhaustive
def test_each_labelled_function_is_tied_to_its_equation(monkeypatch, claims):
    """Every function whose docstring's first line has an equation's label, made 0.1% wrong."""
    labelled = {
        name: re.findall(r"\((eq:[\w-]+)", (getattr(equations, name).__doc__ or "").split("\n")[0])
        for name in equations.__all__
    }
    assert sum(map(bool, labelled.values())) > 20
    for name, (label,) in ((name, found) for name, found in labelled.items() if found):

        def wrong(*given, real=getattr(equations, name)):  # noqa: B008
            found = real(*given)
            return tuple(1.001 * part for part in found) if isinstance(found, tuple) else 1.001 * found

        with monkeypatch.context() as patch:
            patch.setattr(equations, name, wrong)
            assert contradicted(claims(f"{label}/function")), name


def test_without_the_extras_proofs_are_not_run(monkeypatch, claims):
    for name in "sympy", "flint":
        monkeypatch.setitem(sys.modules, name, None)
    found = {claim["basis"]: claim["confirmed"] for claim in claims("eq:cex2-full", "tab:cex2-values").values()}
    assert (found.pop("proof"), found.pop("enclosure"), set(found.values())) == (None, None, {True})


def test_labels_select_claims(claims, monkeypatch, capsys):
    monkeypatch.setattr("paper_checks.__main__.run", lambda item, slow: Outcome(item, None, ""))
    assert sorted(claims("S7", "S6")) == ["S6", "S7"]
    assert "prop:gradient-balance/proof" in claims("eq:grad-balance")
    assert all(claims(target) for targets in labels.COVERED_BY.values() for target in targets)
    with pytest.raises(SystemExit, match="2"):
        main(["tab:cex2"])
    assert "try tab:cex2-values" in capsys.readouterr().err


def test_text_stays_text():
    table = Table("t", "5% & more", ["a_b|c"], [["{x}"]])
    assert r"5\% \& more" in latex_table(table)
    assert r"a\_b$|$c" in latex_table(table)
    assert r"a_b\|c" in markdown_table(table)


@pytest.mark.parametrize(
    ("target", "wrong", "name"),
    [
        ("rollref.equations.kde.CAP", 1000, "sec:kde-bandwidth/function"),
        (
            "rollref.equations.kde.capped_sharpness",
            lambda h, widen: min(1 / h, 1e4) * widen,
            "sec:kde-bandwidth/function",
        ),
        (
            "rollref.equations.parametric.gaussian_dtau_ds",
            lambda z, s, ddof, real=equations.gaussian_dtau_ds: real(z, s, 0),
            "appendix:gauss-grad/function",
        ),
        (
            "rollref.StepSchedule.__call__",
            lambda _, epoch: 32 * 0.5 ** (epoch // 20),
            "sec:kde-bandwidth-scaling/taper",
        ),
    ],
)
def test_a_wrong_setting_contradicts_its_claim(monkeypatch, claims, target, wrong, name):
    monkeypatch.setattr(target, wrong)
    assert contradicted(claims(name)) == {name}


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("cdf_bound", lambda n, delta, h: theory.sampling_error(n, delta)),
        ("sampling_error", lambda n, delta: np.sqrt(np.log(2 / delta) / (2 * n))),
        ("aoc_bound", lambda e0, e1: (e0 + e1) / 2),
        ("true_aoc", lambda gap, real=theory.true_aoc: real(gap) + 0.1 * (gap > 0)),
        ("true_aoc", lambda gap, real=theory.true_aoc: real(gap) - 0.1 * (gap > 0)),
    ],
    ids=[
        "no smoothing term",
        "one class's delta",
        "the AOC's bound halved",
        "a true AOC too high",
        "a true AOC too low",
    ],
)
@pytest.mark.exhaustive
def test_a_wrong_bound_contradicts_consistency(monkeypatch, claims, name, wrong):
    monkeypatch.setattr(theory, name, wrong)
    assert contradicted(claims("S8")) == {"S8"}


@pytest.mark.parametrize("scaled", [["aoc_loss"], ["exact_aoc_loss"], ["aoc_loss", "exact_aoc_loss"]], ids=str)
@pytest.mark.exhaustive
def test_a_scaled_gradient_contradicts_the_quadratures_error(monkeypatch, claims, scaled):
    alter_gradients(monkeypatch, lambda grad: 0.9 * grad, scaled)
    assert contradicted(claims("S11")) == {"S11"}


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("limit", lambda log_odds, fixed, measured, sigmoid=expit: sigmoid(log_odds * measured / fixed)),
        ("limit", lambda log_odds, fixed, measured, sigmoid=expit: sigmoid(log_odds)),
        ("next_term", lambda leading, gap, measured: -leading * gap / measured),
    ],
    ids=["h0 and h1 swapped", "a limit of 1 - alpha", "a wrong slope"],
)
def test_a_wrong_wide_limit_contradicts_its_check_and_its_proof(monkeypatch, claims, name, wrong):
    monkeypatch.setattr(wide_limit, name, wrong)
    assert contradicted(claims("S13")) == {"S13", "S13/proof"}


def test_a_wrong_split_of_the_correction_contradicts_s13(monkeypatch, claims):
    right = wide_limit.correction

    def with_the_right_sum(result):
        parts = right(result)
        return parts._replace(ratio=0.99 * parts.ratio, width=parts.width + 0.01 * parts.ratio)

    monkeypatch.setattr(wide_limit, "correction", with_the_right_sum)
    monkeypatch.setattr(wide_limit, "_across_the_weights", lambda widen, fpr=0.05: [widen if fpr < 0.5 else 1, 1])
    assert contradicted(claims("S13")) == {"S13"}
