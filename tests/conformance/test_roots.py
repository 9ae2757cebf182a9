"""ISJ's choice among several roots, and the other branches of the method, are each put to a port."""

import json

import numpy as np
import pytest
from faulty_ports.port import Port
from faulty_ports.register import HIDDEN, Fault
from KDEpy import bw_selection
from samples import ROOT, loss, thinned
from scipy.optimize import bisect

from rollref import KDE, conformance, equations
from rollref.equations.sheather_jones import isj_candidates


def smallest(function, top):
    t = 0.0
    for _ in range(200):  # xi rises with t, so iterating it reaches the nearest root
        t -= function(t)
    return t


def largest(function, top):
    for _ in range(200):
        top -= function(top)
    return top


def by_bisection(function, top):
    return bisect(function, 0, top, xtol=1e-16)


def solving(solver):
    """A port's rule: KDEpy's, with another solver in its bracket."""

    def root(function, distinct, args):
        top = 1e-5 * (distinct - 50)
        while function(top, *args) <= 0:
            top *= 2
        return solver(lambda t: function(t, *args), top)

    def rule(port, scores):
        if np.unique(scores).size <= 50:  # the smooth class
            return Port.rule(port, scores)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(bw_selection, "_root", root)
            return Port.rule(port, scores)

    return rule


@pytest.mark.parametrize(
    ("dtype", "keys"), thinned([(np.float32, None), (np.float64, HIDDEN), (np.float32, HIDDEN), (np.float64, None)], 4)
)
@pytest.mark.parametrize(
    ("solver", "batch"), [(smallest, "last-root"), (largest, "first-root"), (by_bisection, "first-root")]
)
def test_another_root_fails_at_the_bandwidths_by_name(solver, batch, dtype, keys):
    report = conformance.check(Fault({"rule": solving(solver)}).backend(keys, dtype), dtype, only="several-roots")
    assert len(report.failed) == 4 and all(batch in name for name in report.failed)
    assert report.stages["bandwidths"] == report.diagnoses["another ISJ root"] == report.failed


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("families", [None, [KDE("isj", ddof=1)]])
def test_kdepys_own_root_passes(dtype, families):
    report = conformance.check(Port(dtype).stages, dtype, only="several-roots", families=families)
    assert (len(report.passed), report.failed) == (8, [])


def test_assert_matches_names_it_on_rounded_normal_scores():
    labels = np.arange(1024) < 256
    batches = ((np.random.default_rng(seed).normal(size=1024) + 1.5 * labels).round(2) for seed in range(300))
    scores = next(s for s in batches if len(isj_candidates(s[labels] / s.std())) > 1)
    h0, h1 = loss(scores, labels, family=KDE("isj")).bandwidths
    other = max(np.multiply(isj_candidates(scores[labels] / scores.std()), scores.std()), key=lambda h: abs(h - h1))
    wrong = loss(scores, labels, family=KDE((h0, other)))
    with pytest.raises(AssertionError, match="Diagnosis: another ISJ root") as failure:
        conformance.assert_matches(scores, labels, wrong.loss, wrong.grad.astype(np.float32))
    assert "merges" not in str(failure.value)


# Branches that are not the thesis's, by their first line.
OURS = 'if isinstance(family, KDE) and family.bandwidth == "auto"', "if callable(", "for _ in range(_MOST_HALVINGS)"


@pytest.mark.exhaustive
def test_the_cases_take_every_branch_of_the_plain_method(tmp_path):
    coverage = pytest.importorskip("coverage")
    cases = [case for case in conformance.cases(max_scores=130) if case.rate or case.scores.size < 8]
    measure = coverage.Coverage(branch=True, include=str(ROOT / "rollref/equations/*"), data_file=None)
    with measure.collect():
        for case in cases:
            try:
                equations.loss_and_grad(case.scores, case.labels, case.objective, case.rate, family=case.family)
            except ValueError as error:
                assert "use rollref's losses" in str(error)
    measure.json_report(outfile=str(tmp_path / "coverage.json"))
    entered, missed = set(), []
    for path, file in json.loads((tmp_path / "coverage.json").read_text())["files"].items():
        lines = ["", *map(str.strip, (ROOT / path).read_text().splitlines())]
        for name, function in file["functions"].items():
            if name and function["executed_lines"]:
                entered.add(name)
                missed += [(lines[start], lines[max(end, 0)]) for start, end in function["missing_branches"]]
    assert {"isj_root", "silverman", "through_normaliser", "gaussian_gradient", "beta_gradient"} <= entered
    assert [(start, end) for start, end in missed if not (start.startswith(OURS) or end.startswith("raise"))] == []


def test_and_every_choice_within_a_line():
    """Branch coverage cannot see a min or a max."""
    seen = set()
    for case in conformance.cases(max_scores=2000, families=[KDE("isj")], objectives=["tpr_at_fpr"]):
        for k, fit in enumerate(loss(case.scores, case.labels, family=case.family).fits):
            own = case.scores[case.labels == k]
            seen.add((k, fit.rule, fit.capped))
            if fit.rule == "isj":
                seen.add((k, "padded by half the range", bool(np.ptp(own) > 12 * case.scores.std())))
                seen.add((k, "bracket", int(np.searchsorted([50, 1050], np.unique(own).size))))
    for k in 0, 1:
        assert {(k, "constant", False), (k, "silverman", False), *((k, "bracket", part) for part in range(3))} <= seen
        assert {(k, what, yes) for what in ("isj", "padded by half the range") for yes in (False, True)} <= seen
