"""A file as people really save it gives the same model as a clean one, or a clear message."""

import gzip
import struct

import numpy as np
import pytest
from pytest import approx

import logitlab as ll
from oracles import line, simulate

VALUES, LABELS = simulate(0, 60, 2)
VALUES = (VALUES * [1, 900] + [0, 5000]).round(2)
EXPECTED = line(ll.fit(VALUES, LABELS, lam=1))
ROWS = [f"{a},{b},{y}" for (a, b), y in zip(VALUES, LABELS, strict=True)]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "größe,b,y\n" + BODY


def each_line(change, text=CLEAN):
    return "".join(change(row) + "\n" for row in text.splitlines())


def german(text):
    return text.replace(",", ";").replace(".", ",")


GROUPED = "".join(f'{a},"{b:,}",{y}\n' for (a, b), y in zip(VALUES, LABELS, strict=True))
FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "no last newline": CLEAN.strip(),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": each_line(lambda row: "".join(cell.rjust(12) for cell in row.split(",")) + " "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda row: '"' + row.replace(",", '", "') + '"'),
    "decimal commas": german(CLEAN),
    "decimal commas, no header": german(BODY),
    "decimal commas and spaces": german(BODY).replace(";", " "),
    "thousands": GROUPED,
    "title": "Results for spring\n\n" + CLEAN,
    "title with commas": "Results, spring 2024\nExported by,the office,\n,,\n" + CLEAN,
    "title, no header": "|1x3 Cross validator\n" + BODY,
    "numpy header": "# " + CLEAN,
    "pandas header": "0,1,2\n" + BODY,
    "empty rows": "\n" + CLEAN.replace(ROWS[9], f"\n  \n,,\n{ROWS[9]}") + "\n,,\n\n",
    "last separator": each_line(lambda row: row + ","),
    "last separator, not in the header": "größe,b,y\n" + each_line(lambda row: row + ",", BODY),
    "R's row names": "größe,b,y\n" + "".join(f'"{n}",{row}\n' for n, row in enumerate(ROWS, 1)),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark, no header": BODY.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "currency": each_line(lambda row: "$" + row, BODY),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(write, form):
    model = ll.fit(write(FORMS[form]), "last", lam=1)
    assert line(model) == approx(EXPECTED)
    assert model.classes.tolist() == [0, 1]
    assert model.terms[0] in ("größe", "x1", "0")
    assert ("a title" in str(model)) == form.startswith("title")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,y\n", "no rows"),
        ("a,a,y\n" + BODY, "more than one column named 'a'"),
        (CLEAN.replace(ROWS[30], "1,2"), "line 32: it has 2 cells"),
        (CLEAN + "1,2,3,4\n", "line 62: it has 4 cells"),
        ("1.5,0\n" + BODY, "line 1: it has 2 cells"),
        (CLEAN.replace(ROWS[30], "\n1,oops,0"), r"column 'b', row 31 \(line 33\): 'oops'"),
        ("oops,2.5,1\n" + BODY, r"row 1 \(line 1\): 'oops'"),
        ("a;y\n1,234;0\n2,345;1\n", "'1,234' could be a decimal mark"),
        ("a;b;y\n" + "1,5;2.5;0\n2,5;3.5;1\n1,5;4;1\n" * 9, "'b', row 1.*'2.5' is not a number"),
        (gzip.compress(CLEAN.encode())[:-20], "incomplete gzip"),
        (bytes(range(256)) * 9, "neither text nor"),
    ],
)
def test_refusals(write, content, message):
    with pytest.raises(ll.InputError, match=f"data.csv.*{message}"):
        ll.fit(write(content), "last", lam=1)


def test_what_the_file_cannot_say(write):
    path = write("1;2\n1,234;0\n2,345;1\n1,999;1\n2,000;0\n")
    model = ll.fit(ll.File(path, names=["a", "y"], header=True, decimal=","), "y", lam=0)
    assert model.terms == ["a"]
    assert model.coef == approx(ll.fit([1.234, 2.345, 1.999, 2], [0, 1, 1, 0], lam=0).coef)


def test_the_training_file_settles_the_decimal_mark(write):
    model = ll.fit(write(german(CLEAN)), "y", lam=1)
    assert model.predict_proba(write("größe;b\n1,250;4.500\n")) == approx(
        model.predict_proba([1.25, 4500])
    )


def test_decimal_commas_that_start_late(write):
    values = [*range(300), *(np.arange(300) + 0.25)]
    text = "".join(f"{value};{at % 3 // 2}\n" for at, value in enumerate(values)).replace(".", ",")
    expected = ll.fit(values, np.arange(600) % 3 // 2, lam=1)
    assert line(ll.fit(write(text), "last", lam=1)) == approx(line(expected))


def test_a_first_row_that_says_first_is_no_header(write):
    text = "".join(f"{y},{a},First\n" for a, y in zip(VALUES[:, 0], LABELS, strict=True))
    assert ll.fit(write(text), "first", lam=1).scores["train"].rows == 60


def test_a_type_holds_for_the_whole_file(write):
    whole_numbers = "".join(f"{row % 7},{row % 2}\n" for row in range(300_000))
    model = ll.fit(write("a,y\n" + whole_numbers + "1e6,1\n0.5,0\n"), "y", lam=1, extremes="keep")
    values, labels = np.arange(300_000) % 7, np.arange(300_000) % 2
    assert model.coef == approx(
        ll.fit([*values, 1e6, 0.5], [*labels, 1, 0], lam=1, extremes="keep").coef
    )


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (("007", "010"), ["007", "010"]),
        (("-1", "+1"), ["-1", "+1"]),
        (("0.0", "1.0"), [0.0, 1.0]),
        (("FALSE", "TRUE"), ["FALSE", "TRUE"]),
        (("None", "Severe"), ["None", "Severe"]),
    ],
)
def test_labels_come_back_as_written(write, written, classes):
    path = write(
        "a,y\n" + "".join(f"{a},{written[y]}\n" for a, y in zip(VALUES[:, 0], LABELS, strict=True))
    )
    model = ll.fit(path, "y", lam=1)
    assert list(map(repr, model.classes.tolist())) == list(map(repr, classes))
    assert model.evaluate(path).accuracy == model.scores["train"].accuracy


@pytest.mark.parametrize("heading", ["", "label\n"])
def test_labels_in_their_own_file(write, heading):
    values = write(each_line(lambda row: row[:-2], BODY))
    labels = write(heading + "".join(f"{label}\n" for label in LABELS), "labels.txt")
    assert line(ll.fit(values, str(labels), lam=1)) == approx(EXPECTED)


def test_columns_are_found_at_prediction(write):
    expected = ll.fit(VALUES, LABELS, lam=1).predict_proba(VALUES)
    named, unnamed = (ll.fit(write(text), "last", lam=1) for text in (CLEAN, BODY))
    shuffled = "id,B,größe\n" + "".join(f"r{a},{b},{a}\n" for a, b in VALUES)
    assert named.predict_proba(write(shuffled)) == approx(expected)
    for text in (CLEAN, BODY, each_line(lambda row: row[:-2], BODY)):
        assert named.predict_proba(write(text)) == approx(expected)
        assert unnamed.predict_proba(write(text)) == approx(expected)
    with pytest.raises(ll.InputError, match="lacks the model's column 'größe'"):
        named.predict(write(shuffled.replace("größe", "size")))


def idx(array, code):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize(("dtype", "code"), [("u1", 8), (">i2", 11), (">f4", 13)])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx(write, dtype, code, pack):
    images = np.random.default_rng(0).integers(0, 256, (60, 3, 2))
    files = (
        write(pack(idx(images.astype(dtype), code))),
        write(pack(idx(LABELS.astype("u1"), 8)), "y"),
    )
    assert line(ll.fit(*files, lam=1)) == approx(line(ll.fit(images.reshape(60, 6), LABELS, lam=1)))


@pytest.mark.parametrize("length", [6, 20, -1])
def test_truncated_idx(write, length):
    with pytest.raises(ll.InputError, match="IDX"):
        ll.fit(write(idx(np.ones((60, 3, 2), "u1"), 8)[:length]), LABELS, lam=1)


def test_a_dash_among_numeric_labels_is_no_class(tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n-,-\n1,0\n2,1\n3,0\n4,1\n")
    model = ll.fit(path, "y", lam=1)
    assert (model.classes.tolist(), model.terms) == ([0, 1], ["x"])
    assert "Left out 1 row with no label." in model.notes
    path.write_text("x,y\n1,-\n2,+\n3,-\n4,+\n")
    assert ll.fit(path, "y", lam=1).classes.tolist() == ["+", "-"]


@pytest.mark.parametrize(("separator", "cell"), [(",", 'a, "b"'), (" ", "a  b")])
def test_spaces_inside_a_quoted_cell_are_kept(write, separator, cell):
    quoted = '"' + cell.replace('"', '""') + '"'
    other = '"c"'
    lines = [f"{at % 7}{separator} {quoted if at % 2 else other}\n" for at in range(40)]
    model = ll.fit(write(f"x{separator}y\n" + "".join(lines)), "y", lam=1, merge_levels=False)
    assert model.classes.tolist() == [cell, "c"]
