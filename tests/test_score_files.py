import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rollref._cli.score_files import read_scores

CLEAN = "score,label\n-0.5,0\n1.25,1\n2,0\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, *names, **options):
        (path := tmp_path / "scores.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_scores(path, *names, **options)

    return from_text


def assert_clean(found):
    assert_array_equal(found[0], [-0.5, 1.25, 2])
    assert_array_equal(found[1] == 1, [False, True, False])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,\n")),
        *(CLEAN.replace(",", separator) for separator in ("\t", ";", ", ", " , ", "|", " ")),
        CLEAN.replace("score,label", " Score , LABELS"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "# " + CLEAN,
        "Model A: score and label by patient\n\n" + CLEAN,
        ',label,note,score\n0,0,a,-0.5\n1,1,"b, c\nd",1.25\n2,0,,2\n',
        '"score","label"\n"-5e-1","FALSE"\n"1.25","True"\n"2","false"',
        "score,label\n-.5,-1\n+1.25,+1\n2.,-1.0\n",
        "score,label,note\n-0.5,0,\n1.25,1,x\n2,0,\n",
    ],
)
def test_ordinary_files_give_the_clean_result(read, text):
    assert_clean(read(text))


def test_options_settle_names_and_decimal_commas(read):
    assert_clean(read("y;P(hit)\n0;-0,5\n1;1,25\n0;2\n", "p(hit)", "y", decimal_comma=True))
    with pytest.raises(ValueError, match=r"row 2.*with a point"):
        read(CLEAN, decimal_comma=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("score,label\n", "no rows"),
        ("p,y\n1,0\n", "first row is 'p,y'.*--score-column"),
        ("score,label,Score\n1,0,2\n", "2 columns are named 'score'"),
        ("title\nscore;label\n1;0\n1,234;1\n", "row 4: score is '1,234'.*--decimal-comma"),
        ("score,label\n0,1,0\n", "row 2: .*this row has 3.*decimal commas"),
        (CLEAN + ",1\n", "row 5: score is empty"),
        (CLEAN + "3,\n", "row 5: label is empty"),
        (CLEAN + "3\n", "row 5: .*this row has 1$"),
        (CLEAN + "NaN,1\n", "row 5: score is 'NaN'"),
        (CLEAN + "3,2\n", "row 5: label is '2'"),
        (CLEAN + "3,yes\n", "row 5: label is 'yes'"),
        ('score,label,note\n1,0,"open\n2,1,x\n', "row 3"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_doubtful_files_name_the_row_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_npz(tmp_path):
    np.savez(path := tmp_path / "batch.npz", scores=[-0.5, 1.25, 2], label=[False, True, False])
    assert_clean(read_scores(path))
    with pytest.raises(ValueError, match=r"its arrays are \['scores', 'label'\]"):
        read_scores(path, "logit")
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="not a zip file"):
        read_scores(path)


def test_files_past_the_limit_are_refused_before_they_are_parsed(read, tmp_path, monkeypatch):
    monkeypatch.setattr("rollref._cli.score_files.MAX_SCORES", 10)
    with pytest.raises(ValueError, match="limit of 10 rows"):
        read("not even a header\n" * 100)
    np.savez_compressed(path := tmp_path / "big.npz", score=np.zeros(1000), label=np.zeros(1000))
    with pytest.raises(ValueError, match="limit of 10 scores"):
        read_scores(path)
