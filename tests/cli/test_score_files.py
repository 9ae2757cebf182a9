import csv
import gzip
import io
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal
from samples import thinned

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
        "score,label,site\r\n-0.5,0,Z\xfcrich\r\n1.25,1,Gen\xe8ve\r\n2,0,Bern\r\n".encode("cp1252"),
        "id,score,label\n#1,-0.5,0\n#2,1.25,1\n#3,2,0\n",
        'tag,score,label\n"#a",-0.5,0\n"b\n# c",1.25,1\nd,2,0\n',
        "2026,3\n" + CLEAN,
        "Model A: score and label by patient\n\n" + CLEAN,
        ',label,note,score\n0,0,a,-0.5\n1,1,"b, c\nd",1.25\n2,0,,2\n',
        '"score","label"\n"-5e-1","FALSE"\n"1.25","True"\n"2","false"',
        "score,label\n-.5,-1\n+1.25,+1\n2.,-1.0\n",
        "score,label,note\n-0.5,0,\n1.25,1,x\n2,0,\n",
        "score\tlabel\t\n-0.5\t0\t1\n1.25\t1\t0\n2\t0\t1\n",  # the last column has no name
        'score,label,note\n-0.5,0,,\n1.25,1,"x,y",, \n2,0,\n',
        "score,label\n-0.5,0,\n1.25,1\n \n2,0,,",
        'note, score, label\n"a, b", "-0.5", "0"\n"say ""hi""", 1.25, 1\nc, 2, 0\n',
        "# score label\n-5.0e-01 0.0e+00\n1.25e+00 1.0e+00\n2.0e+00 0.0e+00\n",
        '"score","label"\n"1",-0.5,0\n"2",1.25,1\n"3",2,0\n',
        '"score" "label"\n"a b" -0.5 0\n"2" 1.25 1\n"3" 2 0\n',
        "  id source  label score\n utt0 -  0 -0.5 \nutt1 - 1\t1.25\nutt2 - 0 2\n",
        "The score and label of each id\nRun 3 of 5\nid score label\na -0.5 0\nb 1.25 1\nc 2 0\n",
        'text\tscore\tlabel\n"Fine" she said\t-0.5\t0\n5" disk\t1.25\t1\nshe said "no"\t2\t0\n',
        'text,score,label\n"Costs 1, or\n\nmore, or less, in all",-0.5,0\n\u4e2d #,1.25,1\n,2,0\n',
        '"score"\t"sex"\t"label"\t"note"\n"1"\t-0.5\t1\t0\t\n"2"\t1.25\t0\t1\t\n"3"\t2\t1\t0\t\n',  # R, with na=""
        '"score" "note" "label"\n"1" -0.5  0\n"2" 1.25  1\n"3" 2  0\n',
        " score label\n0 -0.5 0\n1 1.25 1\n2 2.0 0\n",  # pandas' to_csv(sep=" ")
        " score note label\n0 -0.5  0\n1 1.25  1\n2 2.0  0\n",
        "   score  label\n0  -0.50      0\n1   1.25      1\n2   2.00      0\n",  # and its to_string()
        " score  label\n -0.50      0\n  1.25      1\n  2.00      0\n",
        pytest.param(f"score,label,note\n-0.5,0,{'x' * 200_000}\n1.25,1,\n2,0,\n", id="a long cell"),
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
        (CLEAN + "3,2\n", "row 5: label is '2'.*--positive"),
        (CLEAN + "3,-1\n", "row 5: label is '-1', a third class"),
        (CLEAN + "3,NA\n", "row 5: label is 'NA'; fill"),
        (CLEAN + "#3,1\n", "row 5: score is '#3'"),
        ("-0.5,0\nscore,label\n1.25,1\n2,0\n", "row 1 could be data, but lies above the header in row 2"),
        ("id,score,label\n1,-0.5,0\n2,1.25,1\n#3,-9999,1\n", "row 4 starts with a comment mark and row 2 does not"),
        pytest.param("id,score,label\n// 0,1,1\n" + "1,1,0\n" * 40_000, "row 2 starts with a comment", id="mark first"),
        pytest.param("id,score,label\n" + "1,1,0\n" * 40_000 + " %2,1,1", "row 40002 starts with a", id="mark last"),
        (CLEAN + CLEAN, "row 5: score is 'score'"),
        ("0.5,1\n0.2,0\n", "no header, add a first line.*'score,label'"),
        ("score label\n1 0.5 1\n", "row 2: .*give every column a name"),
        ('a,b,score,label\n\n"x\ny","x\n\ny",1,0\n,,,\nx,y,1e999,1\n', "row 8: score is '1e999'"),
        pytest.param(CLEAN + "1,0\n\n" * 40_000 + "x,1", "row 80005: score is 'x'", id="in a later block"),
        (CLEAN + "\\N,1\n", r"row 5: score is '\\N', which"),
        (CLEAN + "3,\\N\n", r"row 5: label is '\\N'; fill"),
        (CLEAN + "1_0,1\n", "row 5: score is '1_0'"),
        ("score\tsex\tlabel\tnote\n1\t-0.5\t1\t0\t\n2\t1.25\t0\t1\t\n", "may start with a row name"),
        ("   score note  label\n0   -0.5           0\n1   1.25           1\n", "row 2: the header has 4 cells"),
        (CLEAN + "3,yes\n", "row 5: label is 'yes'"),
        ('score,label,note\n1,0,"open\n2,1,x\n', "row 2: it opens a quotation mark"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_doubtful_files_name_the_row_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("separator", "\t,; ")
@pytest.mark.parametrize("opens", range(3))
@pytest.mark.parametrize("closes", [None, *range(3)])
@pytest.mark.parametrize("span", [1, 19])
def test_stray_quotation_marks_never_swallow_rows(read, separator, opens, closes, span):
    rows = [["word", str(k / 7), "word", str(k % 2), "word"] for k in range(40)]
    rows[3][2 * opens] = '"open'
    if closes is not None:
        rows[3 + span][2 * closes] = 'shut"'
    with pytest.raises(ValueError, match=r"row 5: .*quotation mark"):
        read("".join(separator.join(row) + "\n" for row in [["a", "score", "b", "label", "c"], *rows]))


def test_scores_keep_every_bit(read):
    scores = np.random.default_rng(0).normal(size=20_000) * 10.0 ** np.arange(-100, 100).repeat(100)
    assert_array_equal(read("score,label\n" + "".join(f"{s!r},1\n" for s in scores.tolist())).scores, scores)


def test_positive_names_the_label(read, tmp_path):
    words = "score,label\n-0.5,benign\n1.25, Fraud\n2,Benign\n"
    assert_clean(read(words, positive="fraud"))
    assert_clean(read("score,label\n-0.5,1\n1.25,2.0\n2,1\n", positive="2"))
    for text, positive, message in [
        (words, "fruad", "--positive is 'fruad', but label holds only 'benign' and 'Fraud'"),
        (words + "3,unsure\n", "Fraud", "row 5: label is 'unsure', a third class"),
        ('score,label\n1,yes\n2,"no\n3,yes\n', "yes", "row 3: it opens a quotation mark"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(text, positive=positive)
    for labels, positive in (["a", "b", "a"], "B"), ([1, 2, 1], "2"), ([1.0, 2.0, 1.0], "2"):
        np.savez(path := tmp_path / "batch.npz", score=[-0.5, 1.25, 2], label=labels)
        assert_clean(read_scores(path, positive=positive))
        with pytest.raises(ValueError, match="--positive"):
            read_scores(path)


def test_gzip(tmp_path):
    (path := tmp_path / "scores.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(read_scores(path))
    for content in path.read_bytes()[:-6], CLEAN.encode():
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"scores\.csv\.gz: "):
            read_scores(path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_npz_gives_the_right_scores_or_a_message(tmp_path, save):
    save(path := tmp_path / "batch.npz", score=[-0.5, 1.25, 2], label=[0, 1, 0])
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ (1, 12, 255)[at % 3]]) + whole[at + 1 :])
        try:
            assert_clean(read_scores(path))
        except ValueError:
            refused += 1
    assert refused > len(whole) / 2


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


def test_a_quoted_cell_may_run_past_a_block(read, monkeypatch):
    monkeypatch.setattr("rollref._cli.score_files._BLOCK", 7)
    text = "score,label,note\n" + "".join(f'{k},{k % 2},"first\nsecond"\n' for k in range(200))
    assert_array_equal(read(text).scores, np.arange(200))
    with pytest.raises(ValueError, match="row 402: score is 'x'"):
        read(text + "x,1,a\n")


def random_table(rng):
    """Other columns that could pass for scores or labels, with some or all of their cells empty."""
    n = int(rng.choice([4, 30, 130]))
    columns = {"score": rng.normal(size=n).round(3).tolist(), "label": rng.permutation(np.arange(n) % 2).tolist()}
    fillers = {"sex": [0, 1], "age": [31.5, 47.25, 8.0], "note": ["ok", "a b", "x,y", 'say "no"'], "site": ["a", "b"]}
    for name in rng.permutation(list(fillers))[: rng.integers(4)]:
        empty = rng.choice([0, 0.3, 1])
        columns[str(name)] = [
            "" if rng.random() < empty else fillers[name][at] for at in rng.integers(len(fillers[name]), size=n)
        ]
    return {str(name): columns[name] for name in rng.permutation(list(columns))}


def by_csv(table, separator, quoting, row_names, rng):
    """Row names get no heading, as R writes them, or an empty one."""
    text, names = io.StringIO(), [str(k + 1) for k in range(len(table["score"]))]
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["", *table] if row_names and rng.random() < 0.3 else table)
    writer.writerows(zip(names, *table.values(), strict=True) if row_names else zip(*table.values(), strict=True))
    return text.getvalue()


def by_pandas(table, separator, quoting, row_names, rng):
    frame = pytest.importorskip("pandas").DataFrame(table)
    if rng.random() < 0.2:
        return frame.to_string(index=row_names)
    return frame.to_csv(sep=separator, quoting=quoting, index=row_names, index_label=rng.choice([None, False]))


@pytest.mark.parametrize("write", [by_csv, by_pandas])
@pytest.mark.parametrize("seed", thinned(range(10), 10))
def test_any_way_of_writing_a_table_gives_its_scores_or_names_the_cause(read, write, seed):
    rng, were_read = np.random.default_rng(seed), 0
    for _ in range(200):
        table, separator = random_table(rng), str(rng.choice(list(",;\t| ")))
        quoting = int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]))
        text = write(table, separator, quoting, bool(rng.integers(2)), rng)
        try:
            found = read(text)
        except ValueError as error:
            assert re.search("give every column a name|no cell can be empty or hold a space", str(error)), (error, text)
        else:
            assert (found.scores.tolist(), found.labels.tolist()) == (table["score"], table["label"]), text
            were_read += 1
    assert were_read > 150


def test_labels_that_differ_only_in_undecodable_bytes_stay_apart(read):
    with pytest.raises(ValueError, match="a third class"):
        read("score,label\n1,yes\n2,n\xe9\n3,n\xe8\n".encode("cp1252"), positive="yes")


@settings(max_examples=200)
@given(
    rows=st.lists(
        st.tuples(st.sampled_from(["", "", "", "#"]), st.integers(-99, 99), st.integers(0, 1)), min_size=1, max_size=8
    ),
    others=st.lists(
        st.tuples(st.integers(0, 9), st.sampled_from(["", " ", "Results of run 3", "# made today"])), max_size=3
    ),
    header_at=st.sampled_from([0, 0, 0, 1, 2, 5]),
    separator=st.sampled_from(",;\t "),
    order=st.permutations([1, 2]),
)
def test_every_line_is_read_or_is_no_row_or_is_named(read, rows, others, header_at, separator, order):
    def line(*cells):
        return separator.join(str(cells[at]) for at in (0, *order))

    lines = [line(f"{mark}u{at}", score / 4, label) for at, (mark, score, label) in enumerate(rows)]
    lines.insert(header_at, line("id", "score", "label"))
    for at, text in others:
        lines.insert(at, text)
    try:
        found = read("\n".join(lines))
    except ValueError as error:
        named = re.search(r"row (\d+)", str(error))
        assert lines[int(named[1]) - 1].strip()
        assert header_at or len({mark for mark, *_ in rows}) > 1 or any(text.strip() for _, text in others)
    else:
        assert list(zip(4 * found.scores, found.labels, strict=True)) == [row[1:] for row in rows]
        assert len({mark for mark, *_ in rows}) == 1


@pytest.mark.parametrize(("kind", "shape"), [("|i1", (3 * 10**8,)), ("|V0", (10**12,)), ("<f8", (10**12, 0))])
def test_an_npz_is_refused_by_its_headers(tmp_path, kind, shape):
    with zipfile.ZipFile(path := tmp_path / "big.npz", "w") as archive:
        for name in "score.npy", "label.npy":
            with archive.open(name, "w") as member:
                np.lib.format.write_array_header_1_0(member, {"descr": kind, "fortran_order": False, "shape": shape})
    with pytest.raises(ValueError, match="limit of 100,000,000 scores"):
        read_scores(path)


@pytest.mark.parametrize("ending", [b"\n", b"\r"])
def test_a_gz_of_too_many_lines_is_refused_before_it_is_parsed(tmp_path, monkeypatch, ending):
    monkeypatch.setattr("rollref._cli.score_files.MAX_SCORES", 1000)
    (path := tmp_path / "blank.gz").write_bytes(gzip.compress(b"no header" + 2000 * ending))
    with pytest.raises(ValueError, match="limit of 1,000 rows"):
        read_scores(path)
