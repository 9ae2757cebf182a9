"""Exported cases, results files and the command."""

import json
import sys

import pytest
from backends import digest, scaled
from samples import EXAMPLE, ROOT

from rollref import KDE, conformance
from rollref.conformance._cases.suite import STORED


def test_another_language_gets_the_same_cases(cli, tmp_path):
    path, declared = (
        tmp_path / "cases.json",
        ["--family", "KDE('silverman', ddof=1)", "--objective", "fpr_at_tpr", "--seed", 3, "--max-scores", 40],
    )
    assert cli("export", path, *declared)[0] == 0
    wanted = conformance.cases(families=[KDE("silverman", ddof=1)], objectives=["fpr_at_tpr"], seed=3, max_scores=40)
    assert digest(conformance.cases(path)) == digest(wanted)
    exported = json.loads(path.read_text())
    entries = [{"id": case["id"], **case["expected"]} for case in exported["cases"]]
    entries[5]["grad"] = [-entry for entry in entries[5]["grad"]]
    path.write_text(
        json.dumps({"format": "rollref-results", "version": 2, "suite": exported["suite"], "results": entries})
    )
    status, out, _ = cli("check", "--results", path, "--json")
    assert (status, json.loads(out)["failed"]) == (1, [wanted[5].id])


@pytest.mark.exhaustive
def test_a_program_that_writes_version_1_over_a_new_export_is_judged_on_all_of_it(tmp_path):
    entries = [{"id": case.id, "skip": "no"} for case in conformance.cases()]
    (path := tmp_path / "r.json").write_text(
        json.dumps({"format": "rollref-results", "version": 1, "results": entries})
    )
    assert len(conformance.check_results(path).skipped) == len(entries)


@pytest.fixture
def results(cli, tmp_path):
    """A version 1 file of right answers, and a way to check it."""
    path = tmp_path / "results.json"
    entries = [{"id": case["id"], **case["expected"]} for case in json.loads(STORED.read_text())["cases"][:221]]
    document = {"format": "rollref-results", "version": 1, "dtype": "float64", "results": entries}

    def check(*options):
        path.write_text(json.dumps(document))
        return cli("check", "--results", path, *options)

    return document, check


def test_results_files_set_the_exit_status(results):
    document, check = results
    document["results"][0] = {"id": "kde/overlap/aoc", "skip": "no AOC yet"}
    status, out, _ = check()
    assert (status, out.splitlines()[0]) == (0, "OK (float64, strict): 220 passed, 0 failed, 0 undecided, 1 declined")
    assert "no AOC yet" in out
    document["results"][1]["grad"][0] = None
    document["results"][2]["error"] = "kernel launch failed"
    status, out, _ = check()
    assert status == 1
    assert "2 failed" in out
    assert "kernel launch failed" in out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.update(version=7), "version 7, newer"),
        (lambda d: d.update(version=2, suite={"max_scores": 8}, results=[]), "lacks cases"),
        (lambda d: d.update(suite={"families": [{"name": "t"}]}), "one of kde, gaussian, beta, beta-logits; got 't'"),
        (
            lambda d: d.update(version=3) or d["results"][0].update(bandwidth=1),
            "'bandwidth'; did you mean 'bandwidths'",
        ),
        (lambda d: d.update(suite={"families": ["pinned"] * 33}), "limit of 32"),
        (lambda d: d.update(results=[{}] * 10**6), "limit of 1,000,000 keys"),
        (lambda d: d["results"][0].update(grad=json.loads("[0," * 300 + "0" + "]" * 300)), "limit of 16 levels"),
        (lambda d: d.pop("version"), "version None"),
        (lambda d: d.update(format="rollref-cases"), "has format 'rollref-cases'"),
        (lambda d: d.update(dtype="half"), "'half'"),
        (lambda d: d.update(results={}), "no list 'results'"),
        (lambda d: d["results"].pop(0), "lacks cases; to pass one over, give it a \"skip\": 'kde/overlap/aoc'"),
        (lambda d: d["results"].append({"id": "mine"}), "from the exported file: 'mine'"),
        (lambda d: d["results"].append(d["results"][0]), "'kde/overlap/aoc' 2 times"),
        (lambda d: d["results"][0].pop("grad"), "\"error\": 'kde/overlap/aoc'"),
        (lambda d: d["results"].insert(1, 7), "results[1] must be an object"),
    ],
)
def test_a_malformed_results_file_is_named(results, spoil, message):
    document, check = results
    spoil(document)
    status, _, err = check()
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


def test_a_case_without_its_labels_is_named(tmp_path):
    conformance.export(path := tmp_path / "cases.json", max_scores=4, generated=False)
    path.write_text(path.read_text().replace('"labels"', '"label"'))
    with pytest.raises(ValueError, match="is malformed: it lacks 'labels'"):
        conformance.cases(path)


def test_a_file_that_is_not_json_is_named(cli):
    assert "yeast3_logits.csv is not valid JSON" in cli("check", "--results", EXAMPLE)[2]


def test_a_results_file_of_version_1_still_opens():
    report = conformance.check_results(ROOT / "tests/data/results-v1.json", only="^kde/two-each")
    assert (report.dtype, len(report.passed), len(report.skipped)) == ("float32", 2, 2)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_an_earlier_file_is_judged_on_its_own_cases_and_told_what_it_lacks(results, version):
    document, check = results
    document |= {"version": version, "suite": {"generated": False}}
    status, out, err = check("--json", "--only", "^kde-isj/")
    if version == 4:
        assert (status, "later than the cases that it answers" in err, '"version": 3' in err) == (2, True, True)
    else:
        assert (status, len(json.loads(out)["passed"])) == (0, 8)
        assert "ISJ with several roots" in json.loads(out)["untested"]
        document["results"].append({"id": "kde-isj/last-root-positives/aoc", "error": "a later case"})
        assert check("--only", "^kde-isj/")[0] == 1


def test_the_command_runs_a_python_backend(cli):
    assert (
        cli("check", "examples.numpy_backend:staged_backend", "--dtype", "float64", "--only", "^kde/two-each")[0] == 0
    )
    assert cli("check", "backends:decline", "--only", "wide")[0] == 1


def test_results_carry_bandwidths_and_older_versions_may_have_keys_of_their_own(results):
    document, check = results
    document["results"][0] |= {"bandwidths": [1, 1], "milliseconds": 3, "threshold": 0}
    report = json.loads(check("--json", "--only", "^kde/overlap")[1])
    assert report["stages"]["bandwidths"] == report["failed"] == ["kde/overlap/aoc"]
    assert [warning.split("'")[1] for warning in report["warnings"]] == ["threshold"]


def test_a_report_keeps_the_fields_of_version_1():
    report = json.loads(conformance.check(scaled(2), only="^kde/wide").to_json())
    fields = "ok dtype profile passed failed skipped undecided messages diagnoses advice untested needs simplest"
    assert (report["format"], report["version"]) == ("rollref-report", 1)
    assert set(fields.split()) < report.keys()


@pytest.mark.exhaustive
def test_a_small_export_can_be_checked_in(tmp_path):
    assert conformance.export(path := tmp_path / "cases.json", max_scores=1024) >= 700
    assert path.stat().st_size <= 5e6


def test_a_log_shows_progress_and_the_counts_before_the_diagnosis(cli, monkeypatch):
    logged_before = []
    monkeypatch.setattr("rollref.conformance._run._LOG_EVERY", 0)
    monkeypatch.setattr("rollref.conformance._run.place", lambda *_: logged_before.append(sys.stderr.getvalue()))
    assert cli("check", "backends:doubled", "--only", "^kde/wide")[0] == 1
    assert "asked 2 of 4 cases, 2 failed" in logged_before[0]
    assert "0 passed, 4 failed, 0 undecided" in logged_before[0]


@pytest.mark.parametrize(("version", "status"), [(1, 1), (2, 1), (3, 2)])
def test_a_skip_cannot_hide_an_answer(results, version, status):
    document, check = results
    document |= {"version": version, "suite": {"generated": False}}
    document["results"][0] |= {"loss": 0.9, "skip": "false"}
    document["results"][1] |= {"skip": False}
    document["results"][2] |= {"loss": None, "grad": None, "skip": "no"}
    found, out, err = check("--only", "^kde/overlap")
    assert found == status
    assert "1 failed, 0 undecided, 1 declined" in out or err.endswith("leave one out: 'kde/overlap/aoc'\n")


@pytest.mark.parametrize(
    ("code", "status"), [("raise SystemExit(0)", 2), ("def backend(case): raise SystemExit(0)", 1)]
)
def test_a_backend_that_exits_is_not_green(cli, tmp_path, monkeypatch, code, status):
    (tmp_path / f"exits{status}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    found, out, err = cli("check", f"exits{status}:backend", "--only", "^kde/wide", "--stored-only")
    assert (found, "SystemExit" in out + err) == (status, True)


def test_expected_failures(results):
    document, check = results
    document["results"][0]["loss"] = 0.9
    options = "--only", "^kde/overlap", "--expected-failure", "overlap/aoc"
    status, out, _ = check(*options, "--json")
    assert (status, json.loads(out)["failed"], json.loads(out)["expected_failures"]) == (0, [], ["kde/overlap/aoc"])
    status, out, _ = check(*options, "--expected-failure", "tpr_at")
    assert (status, "No failure matches the expected failure 'tpr_at'" in out) == (1, True)
    report = conformance.check(scaled(2), only="^kde/wide", generated=False, expected_failures=["aoc"])
    assert (report.ok, len(report.failed), report.expected_failures) == (False, 3, ["kde/wide/aoc"])


@pytest.mark.parametrize("key", ["skip", "error", "suite"])
def test_a_files_text_cannot_command_the_terminal(results, key):
    document, check = results
    if key == "suite":
        document["suite"] = {"families": [{"name": "kde", "\x1b[2J": 1}]}
    else:
        document["results"][0] = {"id": "kde/overlap/aoc", key: "\x1b[2J\rOK"}
    text = "".join(check("--only", "^kde/overlap")[1:])
    assert r"\x1b[2J" in text
    assert not {"\x1b", "\r"} & set(text)
