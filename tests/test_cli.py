import json

import numpy as np
import pytest
from samples import EXAMPLE, ROOT, loss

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
        ("--bandwidth 0.5", ("aoc",), KDE(0.5)),
        ("--family gaussian", ("aoc",), Gaussian()),
        ("--family beta-logits", ("aoc",), Beta(logits=True)),
    ],
)
def test_json_has_full_precision(cli, options, objective, family):
    status, out, _ = cli("loss", EXAMPLE, "--json", *options.split())
    want = loss(*BATCH, *objective, family=family)
    assert status == 0
    assert json.loads(out) == {
        "loss": want.loss,
        "grad": want.grad.tolist(),
        "thresholds": want.thresholds.tolist(),
        "bandwidths": want.bandwidths and list(want.bandwidths),
    }


def test_fallbacks_and_the_cap_are_shown(cli, tmp_path):
    (path := tmp_path / "few.csv").write_text("score,label\n0,0\n1e-9,0\n5,1\n")
    _, negatives, positives = cli("loss", path, "--bandwidth", "silverman")[1].splitlines()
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
    assert cli("export", link, "--family", "gaussian", "--objective", "aoc")[0] == 0
    assert link.is_symlink()
    assert json.loads((tmp_path / "real.json").read_text())["version"] == 2
    assert len(list(tmp_path.iterdir())) == 2
