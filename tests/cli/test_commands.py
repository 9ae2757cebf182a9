import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from samples import EXAMPLE, ROOT, loss, normal, python
from scipy.special import expit

import rollref
from rollref import KDE, Beta, Gaussian

BATCH = np.loadtxt(EXAMPLE, delimiter=",", skiprows=1).T


@pytest.mark.parametrize(
    ("options", "objective", "family"),
    [
        ("", ("aoc",), KDE()),
        (
            "--fpr 0.05 --bandwidth silverman --gradient adaptive",
            ("tpr_at_fpr", 0.05),
            KDE("silverman", gradient="adaptive"),
        ),
        ("--tpr 0.9 --tpr 0.8 --bandwidth 0.2,0.3", ("fpr_at_tpr", [0.9, 0.8]), KDE((0.2, 0.3))),
        ("--exact-aoc", ("exact_aoc",), KDE()),
        ("--bandwidth 0.5", ("aoc",), KDE(0.5)),
        ("--family gaussian", ("aoc",), Gaussian()),
        ("--family beta-logits", ("aoc",), Beta(logits=True)),
    ],
)
def test_json_has_full_precision(cli, options, objective, family):
    status, out, _ = cli("loss", EXAMPLE, "--json", *options.split())
    want = loss(*BATCH, *objective, family=family)
    assert status == 0
    found = json.loads(out)
    assert found.pop("columns") == {"score": "score", "label": "label"}
    assert found.pop("metric").keys() == {"name", "fitted", "own"}
    assert found == {
        "loss": want.loss,
        "grad": want.grad.tolist(),
        "thresholds": want.thresholds.tolist(),
        "bandwidths": want.bandwidths and list(want.bandwidths),
    }


def test_fallbacks_and_the_cap_are_shown(cli, tmp_path):
    (path := tmp_path / "few.csv").write_text("score,label\n0,0\n1e-9,0\n5,1\n")
    negatives, positives = cli("loss", path, "--bandwidth", "silverman")[1].splitlines()[1:3]
    assert "(silverman, capped)" in negatives
    assert "(fallback to constant)" in positives


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "required"),
        ("loss", "FILE --example is required"),
        ("loss absent.csv", "absent.csv: No such file"),
        ("loss .", "directory"),
        ("loss --example --fpr 5", "fpr must lie"),
        ("loss --example --fpr x", "invalid float"),
        ("loss --example --fpr 0.1 --tpr 0.9", "not allowed"),
        ("loss --example --bandwidth scott", "'isj', 'silverman'"),
        ("loss --example --bandwidth 0", "positive"),
        ("loss --example --family gaussian --bandwidth 1", "belong to --family kde"),
        ("loss --example --family beta", "beta-logits"),
        ("plot --example --out README.md", "README.md"),
        ("export absent/cases.json --family beta --objective aoc", "absent/cases.json: No such file"),
        ("check nowhere:backend", "No module named 'nowhere'"),
        ("check json:loads --family scott", "--family must be kde, gaussian"),
        ("check json:loads --family KDE(ddof=3)", "ddof must be"),
        ("check json:loads --family KDE(open('x'))", "--family must be"),
        ("check json:loads --seed -1", "seed must be"),
        ("check results.json", "--results"),
        ("check json:loads --only nothing", "no case"),
    ],
)
def test_a_mistake_gives_one_line(cli, monkeypatch, arguments, cause):
    monkeypatch.chdir(ROOT)
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_export_writes_through_a_link_and_leaves_nothing_else(cli, tmp_path):
    (link := tmp_path / "link.json").symlink_to(tmp_path / "real.json")
    assert cli("export", link, "--family", "gaussian", "--objective", "aoc", "--stored-only")[0] == 0
    assert link.is_symlink()
    assert json.loads((tmp_path / "real.json").read_text())["version"] == 5
    assert len(list(tmp_path.iterdir())) == 2


def saved(folder, scores, labels):
    np.savetxt(path := folder / "scores.txt", np.c_[scores, labels], header="Scores Label")
    return path


@pytest.mark.parametrize(
    ("options", "own"),
    [
        ("", 13 / 16),  # 12 pairs in order, and 2 tied
        ("--exact-aoc", 13 / 16),
        ("--fpr 0.1", 0.6),  # along the tie at 3, from (0, 1/2) to (1/4, 3/4)
        ("--fpr 0.25", 0.75),
        ("--fpr 0.625 --fpr 0.75", (0.875 + 1) / 2),
        ("--tpr 0.5", 0),
        ("--tpr 0.75", 0.25),
        ("--tpr 0.875", 0.625),
    ],
)
def test_the_scores_own_rates(cli, tmp_path, options, own):
    path = saved(tmp_path, [0, 1, 2, 3, 1, 3, 4, 5], [0] * 4 + [1] * 4)
    assert json.loads(cli("loss", path, "--json", *options.split())[1])["metric"]["own"] == pytest.approx(own)


def test_a_fit_far_from_the_scores_is_pointed_out(cli, tmp_path):
    scores, labels = normal(400, 100, gap=2)
    out = cli("loss", saved(tmp_path, scores, labels))[1]
    assert "columns: 'Scores' and 'Label'" in out
    assert "far apart" not in out
    scores[0] = -9999
    out = cli("loss", saved(tmp_path, scores, labels))[1]
    assert f"{np.mean(scores[400:, None] > scores[:400]):.6g} of the scores themselves" in out
    assert "far apart" not in out
    assert "(not isj: unresolved)" in out
    assert "far apart" in cli("loss", saved(tmp_path, scores, labels), "--bandwidth", "isj")[1]


@pytest.mark.parametrize(
    ("scores", "options"),
    [
        (np.random.default_rng(0).chisquare(3, 5000) * np.repeat([1, 30], [4500, 500]), ["--tpr", 0.99]),
        (expit(5 * normal(4500, 500, gap=3)[0] - 5), ["--fpr", 0.002]),
        (expit(10 * normal(4500, 500, gap=2)[0] - 15), ["--exact-aoc"]),
        (np.exp(normal(4500, 500, gap=9)[0]), ["--tpr", 0.9999]),  # a twentieth of a score, and classes wholly apart
    ],
)
def test_the_default_needs_no_note_where_isj_does(cli, tmp_path, scores, options):
    path = saved(tmp_path, scores, np.repeat([0, 1], [4500, 500]))
    assert "far apart" not in cli("loss", path, *options)[1]
    assert "far apart" in cli("loss", path, *options, "--bandwidth", "isj")[1]


def test_the_note_fires_at_a_low_rate(cli, tmp_path):
    scores, labels = normal(2000, 500, gap=4)
    assert "far apart" not in cli("loss", saved(tmp_path, scores, labels), "--tpr", 0.9, "--family", "gaussian")[1]
    scores[:300] += 6  # a heavy tail, which a Gaussian misses
    assert "far apart" in cli("loss", saved(tmp_path, scores, labels), "--tpr", 0.5, "--family", "gaussian")[1]


def test_the_version(cli):
    assert cli("--version")[:2] == (0, f"rollref {rollref.__version__}\n")


def test_ctrl_c_ends_it_quietly(cli, monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("rollref._cli.commands.evaluate", interrupted)
    try:
        assert cli("loss", "--example") == (130, "", "")
    except KeyboardInterrupt:
        pytest.fail("it was not caught")


def test_standard_input():
    run = subprocess.run(
        [sys.executable, "-m", "rollref", "loss", "-"], input=EXAMPLE.read_bytes(), capture_output=True
    )
    assert (run.stderr, run.stdout.splitlines()[0]) == (b"", b"AOC loss: 0.0301368")


@pytest.mark.exhaustive
def test_plot_under_a_notebooks_backend_and_a_narrow_encoding(tmp_path):
    settings = {"MPLBACKEND": "module://matplotlib_inline.backend_inline", "PYTHONIOENCODING": "ascii"}
    for backend in settings["MPLBACKEND"], "inline":
        run = python(
            "-m", "rollref", "plot", "--example", "--out", tmp_path / "\xe9", **settings | {"MPLBACKEND": backend}
        )
        assert (run.returncode, run.stderr, run.stdout.count("\\xe9")) == (0, "", 3)
    assert len(list((tmp_path / "\xe9").iterdir())) == 3


@pytest.mark.parametrize("errors", ["strict", "surrogateescape"])  # Python uses the second in the C locale
def test_a_users_text_is_escaped_where_the_output_cannot_encode_it(tmp_path, errors):
    path = tmp_path / "scores.csv"
    path.write_text("score,label\n1,non\n2,\xe9lu\n0,non\n3,\xe9lu\n", encoding="utf-8")
    run = python("-m", "rollref", "loss", path, "--positive", "\xe9lu", PYTHONIOENCODING=f"ascii:{errors}")
    assert (run.returncode, run.stderr) == (0, "")
    assert "\\xe9lu" in run.stdout


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_progress_shows_on_a_terminal_alone(cli, monkeypatch):
    import termios

    from rollref._cli import progress

    monkeypatch.setattr(progress, "_DELAY", 0)
    assert cli("loss", "--example")[2] == ""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with open(ours, "rb", buffering=0) as screen, open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        assert cli("loss", "--example")[0] == 0
        print("end", file=terminal, flush=True)
        shown = b""
        while b"end" not in shown:
            shown += screen.read(4096)
    assert b"reading" in shown and b"computing" in shown


def test_a_ctrl_c_that_is_swallowed_comes_again(cli, monkeypatch, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))

    def compiling(*arguments, **options):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        for _ in range(500):
            time.sleep(0.01)
        went_on.append(True)

    went_on = []
    monkeypatch.setattr("rollref._cli.interrupts._AGAIN_AFTER", 0.01)
    monkeypatch.setattr("rollref._cli.commands.evaluate", compiling)
    assert (cli("loss", "--example"), went_on) == ((130, "", ""), [])


FEW_CASES = "--stored-only", "--max-scores", "4"


def test_a_file_of_another_kind_is_never_replaced(cli, tmp_path):
    for name, command in (
        ("scores.csv", ["export", tmp_path / "scores.csv"]),
        ("roc_aoc.png", ["plot", "--example", "--out", tmp_path]),
    ):
        (tmp_path / name).write_text("score,label\n")
        status, _, err = cli(*command)
        assert (status, (tmp_path / name).read_text()) == (2, "score,label\n")
        assert f"{name} exists" in err
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes and /dev/stdout")
def test_an_export_keeps_a_files_mode_a_log_and_a_pipes_json(cli, tmp_path):
    (path := tmp_path / "cases.json").touch(mode=0o600)
    for _ in range(2):
        assert (cli("export", path, *FEW_CASES)[0], path.stat().st_mode & 0o777) == (0, 0o600)
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stdout:
        subprocess.run(
            [sys.executable, "-m", "rollref", "export", "/dev/stdout", *FEW_CASES], stdout=stdout, check=True
        )
    assert log.read_text() == "earlier\n" + path.read_text()


@pytest.mark.parametrize("name", ["scores.npy", "scores.json", "scores.JSONL"])
def test_another_kind_of_file_is_told_the_two_kinds_and_a_line_that_works(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    scores, labels = normal(30, 10)
    if name.endswith("npy"):
        np.save(name, np.c_[scores, labels])
    else:
        (tmp_path / name).write_text(json.dumps({"score": scores.tolist(), "label": labels.tolist()}))
    status, _, err = cli("loss", name)
    assert (status, "text table" in err, "UTF-8" in err, "first line" in err) == (2, True, False, False)
    exec(err[err.index("np.savez") :], {"np": np, "scores": scores, "labels": labels})
    assert json.loads(cli("loss", "scores.npz", "--json")[1])["loss"] == rollref.aoc_loss(scores, labels).loss


def test_an_output_may_have_as_long_a_name_as_the_system_allows(cli, tmp_path):
    assert cli("export", path := tmp_path / ("x" * 250 + ".json"), "--stored-only", "--max-scores", 4)[0] == 0
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("platform", "error", "status"),
    [
        ("linux", "BrokenPipeError()", 141),
        ("win32", "OSError(errno.EINVAL, 'Invalid argument')", 141),
        ("win32", "OSError(errno.EINVAL, 'Invalid argument', 'a?.csv')", 2),
        ("linux", "OSError(errno.EINVAL, 'Invalid argument')", 2),
    ],
)
def test_a_closed_pipe_ends_it_quietly(platform, error, status):
    code = f"""
import errno, sys
from rollref._cli import commands, main
def loss(args):
    sys.platform = {platform!r}
    raise {error}
commands.loss = loss
sys.exit(main(["loss", "--example"]))
"""
    run = python("-c", code)
    assert (run.returncode, bool(run.stderr)) == (status, status == 2)
