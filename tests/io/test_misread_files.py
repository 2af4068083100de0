"""Files that are easily misread. Each gives the clean file's answer, or names the cause."""

import bz2
import datetime
import gzip
import io
import lzma
import pickle
import zipfile

import dask.dataframe
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet
from pytest import approx

import logitlab as ll
from oracles import line, tab

VALUES, LABELS = tab(15, 5, 5, 15)
FRAME = pd.DataFrame({"x": VALUES[:, 0].astype(int), "y": LABELS})
CLEAN = FRAME.to_csv(index=False)
ANSWER = approx([-1.098612, 2.197225], rel=1e-5)


def workbook(rows):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(list(row))
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("strays", [[299], [99, 199], [399]])
@pytest.mark.parametrize("layout", ["{x},{y},{note}", "{note},{x},{y}"])
@pytest.mark.parametrize("memory", [None, "100kB"])
def test_a_quote_that_never_closes(write, strays, layout, memory):
    rows = [
        layout.format(x=at % 7, y=at % 2, note='"' * (at in strays) + "fine" * 15)
        for at in range(400)
    ]
    path = write("\n".join([layout.format(x="x", y="y", note="note"), *rows]) + "\n")
    with pytest.raises(ll.InputError, match=f"line {strays[0] + 2}: a quote opens"):
        ll.fit(path, "y", lam=1, memory=memory)


def test_inch_marks_are_no_quotes(write):
    text = "x,y,note\n" + "".join(f'{x},{y},5" nail\n' for x, y in FRAME.to_numpy()) + '0,,"a\nb"\n'
    assert line(ll.fit(write(text), "y", lam=0, exclude="note")) == ANSWER


@pytest.mark.parametrize("levels", [("€", "£"), ("é", "Ã"), ("µ", "°"), ("Łódź", "北京")])
def test_valid_utf_8_is_utf_8(write, levels):
    model = ll.fit(FRAME.assign(x=np.take(levels, FRAME.x)), "y", lam=0)
    scored = model.predict_proba(write("x\n" + "\n".join(levels)))
    assert scored[:, 1] == approx([0.25, 0.75])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "note", ["a b c\nd e f\ng h i\nj k l", "a;b|c\n1, 2\n3, 4\n5, 6", "z" * 140_000]
)
def test_what_is_inside_quotes_has_no_say(write, separator, note):
    frame = FRAME.assign(note=[note] * 40 if len(note) < 100 else [note] + ["-"] * 39)
    path = write(frame.to_csv(index=False, sep=separator))
    assert line(ll.fit(path, "y", lam=0, exclude="note")) == ANSWER


def test_a_cell_of_megabytes(write):
    frame = FRAME.assign(note=["-"] * 30 + ["a, b\n" * 700_000] + ["-"] * 9)
    assert line(ll.fit(write(frame.to_csv(index=False)), "y", lam=0, exclude="note")) == ANSWER


def test_the_separator_can_be_given(write, run):
    path = write(CLEAN.replace(",", "^"))
    assert line(ll.fit(ll.File(path, separator="^"), "y", lam=0)) == ANSWER
    run("fit", path, "--target", "y", "--separator", "^", "-o", "m.logit")
    assert "75.00%" in run("evaluate", "m.logit", path, "--separator", "^").stdout
    assert (
        line(ll.fit(ll.File(write(CLEAN.replace(",", "\t")), separator="tab"), "y", lam=0))
        == ANSWER
    )
    with pytest.raises(ll.InputError, match="one character"):
        ll.File(path, separator="::")


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("", ["12:30", "13:45"]),
        ("10001", ["02134", "10002"]),
        ("7", ["0x1F", "31"]),
        ("", ["2024-01-02", "2024-03-04"]),
    ],
)
def test_late_cells_read_as_if_they_came_first(write, early, late):
    frame = pd.DataFrame({"c": [early] * 250 + late * 40, "y": np.arange(330) % 3 % 2})
    models = [
        ll.fit(write(rows.to_csv(index=False)), "y", lam=1, extremes="keep")
        for rows in (frame, frame[::-1])
    ]
    assert (models[0].terms, models[0].coef) == (models[1].terms, approx(models[1].coef))


def test_a_workbooks_numbers_are_not_parsed_again(write):
    rows = [("x", "choice", "y"), *((1.125 + x, "1,2", y) for x, y in FRAME.to_numpy().tolist())]
    model = ll.fit(write(workbook(rows)), "y", lam=0, exclude="choice")
    assert model.predict_proba({"x": [1.125, 2.125]})[:, 1] == approx([0.25, 0.75])
    rows[8] = ("#REF!", "1,2", 0)
    with pytest.raises(ll.InputError, match=r"column 'x', row 8 \(line 9\): '#REF!'"):
        ll.fit(write(workbook(rows)), "y")


def test_a_sheet_with_typed_and_untyped_labels(write):
    rows = [
        ("x", "y"),
        *([x, str(y) if at % 2 else y] for at, (x, y) in enumerate(FRAME.to_numpy().tolist())),
    ]
    model = ll.fit(write(workbook(rows)), "y", lam=0)
    assert (model.classes.tolist(), line(model)) == ([0, 1], ANSWER)


def measured():
    random = np.random.default_rng(0)
    dose = random.uniform(2, 15, 400).round(1)
    return pd.DataFrame({"dose": dose, "y": dose - 8 + 2 * random.logistic(size=400) > 0})


@pytest.mark.parametrize("spelling", ["{} mg", "{}kg", "{} mmol/L", "{} °C", "EUR {}"])
def test_a_constant_unit_is_dropped(spelling, tmp_path):
    frame = measured()
    written = frame.assign(dose=frame.dose.map(spelling.format))
    ll.fit(written, "y", lam=0).save(tmp_path / "m.logit")
    model, plain = ll.load(tmp_path / "m.logit"), ll.fit(frame, "y", lam=0)
    assert model.predict_proba(written) == approx(plain.predict_proba(frame))
    assert model.predict_proba(frame) == approx(plain.predict_proba(frame))
    with pytest.raises(ll.InputError, match="'5 lb' is not a number"):
        model.predict({"dose": ["5 lb"]})


@pytest.mark.parametrize("cell", ["<2", "#NULL!", "not done", "> 15.0"])
@pytest.mark.parametrize("rows", [8, 64, 280])
def test_worse_data_gets_no_less_protection(cell, rows):
    frame = measured().astype({"dose": str})
    frame.loc[5 : 4 + rows, "dose"] = cell
    with pytest.raises(ll.InputError, match=f"row index 5: '{cell}' is not a number"):
        ll.fit(frame, "y")


def test_mixed_units_are_refused():
    frame = measured()
    frame["dose"] = [f"{dose} {'g' if at % 5 == 4 else 'mg'}" for at, dose in enumerate(frame.dose)]
    with pytest.raises(ll.InputError, match=r"row index 4: '.* g' is not a number"):
        ll.fit(frame, "y")


@pytest.mark.parametrize(
    "levels",
    [["1", "2", "3", "4+"], [*map(str, range(1, 23)), "X", "Y"], ["36 months", "60 months"]],
)
def test_levels_that_are_partly_numbers_stay_levels(levels):
    frame = pd.DataFrame({"c": np.resize(levels, 480), "y": np.arange(480) % 7 % 2})
    assert len(ll.fit(frame, "y", lam=1).terms) == len(levels)


WORDS = FRAME.replace({"x": {0: "a", 1: "b"}, "y": {0: "no", 1: "yes"}}).to_csv(index=False)
NUMBERED = "id,x,y\n" + "".join(f"{at},{x},{y}\n" for at, (x, y) in enumerate(FRAME.to_numpy()))


@pytest.mark.parametrize(
    "text",
    [
        WORDS.replace("\n", "\nWhich group are you in?,Did you buy?\n", 1),
        CLEAN.replace("\n", "\nWhich group?,Did you buy?\n", 1),
        WORDS.replace("\nb,no\n", "\nx,y\nb,no\n", 1),
        NUMBERED + "Total,20,20\n",
        NUMBERED + ",,\nSum,20,20\nMean,0.5,0.5\n",
        CLEAN + "20,20\n",
    ],
)
@pytest.mark.parametrize("as_workbook", [False, True])
def test_headings_and_totals_are_no_class(write, text, as_workbook):
    rows = (
        [float(c) if c[:1].isdigit() else c for c in row.split(",")] for row in text.splitlines()
    )
    model = ll.fit(write(workbook(rows) if as_workbook else text), "y", lam=0)
    assert line(model) == ANSWER
    assert "is a heading or a total" in str(model)


def test_a_rare_class_on_the_last_line_stays(write):
    assert ll.fit(write(WORDS + "a,maybe\n"), "y", lam=1).classes.tolist() == ["maybe", "no", "yes"]


@pytest.mark.parametrize("top", ["1,2", "0,1", "A,B", "Inputs,Outcome"])
@pytest.mark.parametrize("as_workbook", [False, True])
def test_names_on_the_second_line(write, top, as_workbook):
    text = f"{top}\n{CLEAN}"
    rows = ([int(c) if c.isdigit() else c for c in row.split(",")] for row in text.splitlines())
    path = write(workbook(rows) if as_workbook else text)
    assert line(ll.fit(path, "y", lam=0)) == ANSWER
    assert not top[0].isdigit() or line(ll.fit(path, "last", lam=0)) == ANSWER


def born(first=1940, last=2000):
    random = np.random.default_rng(0)
    days = random.integers(0, (last - first + 1) * 365, 400)
    moments = pd.Timestamp(first, 1, 1) + pd.to_timedelta(days, "D")
    return pd.DataFrame({"born": moments, "y": days / 4_000 - 3 + random.logistic(size=400) > 0})


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%y",
        "%d-%b-%y",
        "%d%b%Y",
        "%d%b%y",
        "%d%b%Y:%H:%M:%S",
        "%Y-%m-%d 04:00:00 EDT",
        "%Y-%m-%d 09:00:00 +0100",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%A %dth %B %Y",
    ],
)
def test_dates(spelling, tmp_path):
    frame = born()
    written = frame.assign(born=frame.born.dt.strftime(spelling))
    frame["born"] += pd.Timedelta(hours=8 * ("00:00 " in spelling))
    ll.fit(written, "y", lam=0).save(tmp_path / "m.logit")
    model, plain = ll.load(tmp_path / "m.logit"), ll.fit(frame, "y", lam=0)
    assert line(model) == approx(line(plain))
    assert model.predict_proba(written[:3]) == approx(plain.predict_proba(frame[:3]))


def test_two_digit_years_that_fill_a_century_are_asked_about():
    frame = born(1915, 2020)
    with pytest.raises(ll.InputError, match="Write them with four"):
        ll.fit(frame.assign(born=frame.born.dt.strftime("%d/%m/%y")), "y")


@pytest.mark.parametrize("name", ["zip", "ZIP code", "home_postcode", "branch_code"])
def test_postal_codes_are_a_category(write, name):
    frame = pd.DataFrame({name: np.resize([10001, 30301, 60601, 73301, 94105], 200)})
    frame["y"] = np.arange(200) % 3 % 2
    for data in (frame, write(frame.to_csv(index=False))):
        assert ll.fit(data, "y", lam=1).terms[:2] == [f"{name}=10001", f"{name}=30301"]


@pytest.mark.parametrize("memory", [None, "100kB"])
def test_na_among_short_codes_is_a_level(write, memory):
    frame = pd.concat([FRAME.assign(x=np.where(FRAME.x, "NA", "EU"))] * 200).sort_values("x")[::-1]
    model = ll.fit(write(frame.to_csv(index=False)), "y", lam=0, memory=memory)
    assert (model.terms, line(model)) == (["x=NA"], ANSWER)
    assert model.predict_proba(write("x\nNA\n"))[0, 1] == approx(0.75)
    path = write(frame.to_csv(index=False))
    labelled = ll.fit(path, "x", lam=0, memory=memory)
    assert labelled.evaluate(path).counts.tolist() == [4_000, 4_000]


def test_the_user_can_say_what_na_is(write):
    words = FRAME.assign(x=np.where(FRAME.x, "NA", "Europe"))
    assert line(ll.fit(words, "y", lam=0, not_missing="NA")) == ANSWER
    codes = words.replace("Europe", "EU")
    assert ll.fit(codes, "y", lam=1, na_values="NA").terms == ["x=EU", "x=(missing)"]
    from_r = codes.assign(z=["NA", *range(39)])  # its numbers show that NA is its blank
    assert "x=(missing)" in ll.fit(write(from_r.to_csv(index=False)), "y", lam=1).terms


def test_an_index_is_no_input(tmp_path):
    frame = pd.concat([FRAME] * 3, ignore_index=True).sort_values("y", ignore_index=True)
    rows = dask.dataframe.from_pandas(frame, 2)
    rows.map_partitions(lambda part: part[part.index % 3 > 0]).to_parquet(tmp_path / "dask")
    assert ll.fit(tmp_path / "dask", "y", lam=1).terms == ["x"]
    frame.set_axis(pd.Index(frame.index**2, name="visit")).to_parquet(tmp_path / "named.parquet")
    assert ll.fit(tmp_path / "named.parquet", "y", lam=1).terms == ["x"]
    assert ll.fit(tmp_path / "named.parquet", "y ~ visit", lam=1).terms == ["visit"]


@pytest.mark.parametrize(
    "pattern", ["", "*/*.parquet", "g=*/*.parquet", "g=[ab]/p*", "**/*.parquet"]
)
def test_folders_that_name_a_column(tmp_path, pattern):
    for level, rows in zip("ab", (FRAME[:20], FRAME[20:]), strict=True):
        (tmp_path / f"g={level}").mkdir()
        rows[["y"]].to_parquet(tmp_path / f"g={level}" / "part.parquet")
    assert line(ll.fit(tmp_path / pattern, "y", lam=0)) == ANSWER


@pytest.mark.parametrize("memory", [None, "100kB"])
def test_int96_timestamps(tmp_path, memory):
    moments = datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)
    table = pa.table({"x": [moments[x] for x in FRAME.x] * 50, "y": [*LABELS] * 50})
    parquet.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    model = ll.fit(tmp_path / "t.parquet", "y", lam=0, memory=memory)
    assert model.coef * (moments[1] - moments[0]).days == approx([2.197225], rel=1e-4)


def test_libsvm_as_java_writes_it(write):
    text = "".join(f"{y}.0 1:{x}.0E-4 2:1.0\n" for x, y in FRAME.to_numpy()[::-1])
    assert ll.fit(write(text), lam=0).coef == approx([21_972.25, 0], rel=1e-5)


def zipped(content, names=("table.csv", "__MACOSX/._table.csv")):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize(
    "pack",
    [zipped, gzip.compress, bz2.compress, lzma.compress, lambda b: pa.compress(b, "zstd", True)],
)
def test_packed_files(write, pack):
    packed = pack(CLEAN.encode())
    assert line(ll.fit(write(packed), "y", lam=0)) == ANSWER
    assert line(ll.fit(write(packed).parent, "y", lam=0)) == ANSWER
    with pytest.raises(ll.InputError, match="damaged or incomplete"):
        ll.fit(write(packed[:-25]), "y")


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_stata(path, write_index=False),
        lambda frame, path: frame.to_stata(path, write_index=False, version=118),
        pyreadstat.write_sav,
        pyreadstat.write_xport,
        pd.DataFrame.to_feather,
        pd.DataFrame.to_orc,
    ],
)
def test_other_programs_files(tmp_path, save):
    save(FRAME, str(tmp_path / "data"))
    model = ll.fit(tmp_path / "data", "y", lam=0)
    assert (line(model), model.classes.tolist()) == (ANSWER, [0, 1])


def test_value_labels_are_levels_in_their_order(tmp_path):
    names = {"x": {0: "none", 1: "high"}, "y": {0: "well", 1: "ill"}}
    pyreadstat.write_sav(FRAME, str(tmp_path / "data.sav"), variable_value_labels=names)
    model = ll.fit(tmp_path / "data.sav", "y", lam=0)
    assert (model.terms, model.positive, line(model)) == (["x=high"], "ill", ANSWER)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([1, 2]), "a Python pickle"),
        (gzip.compress(b"X\n\0\0\0\x03\0\x04", mtime=0), "an R data file"),
        (b"SQLite format 3\0\x10", "a SQLite database"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        (b"%PDF-1.7\n", "a PDF document"),
        (b"<!DOCTYPE html>\n<table>", "a web page"),
        (b"% iris\n@RELATION iris\n", "a Weka ARFF file"),
        (zipped(CLEAN, ["a.csv", "b.csv"]), "holds 2 files: 'a.csv', 'b.csv'"),
    ],
)
def test_other_formats_are_named(write, content, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(write(content), "y")


@pytest.mark.parametrize("spelling", ["{0} Q{1}", "{0}q{1}", "Q{1}-{0}"])
def test_quarters_are_dates(spelling):
    frame = FRAME.assign(x=[spelling.format(2024, 1 + 2 * x) for x in FRAME.x])
    frame.loc[40] = ".", 0
    assert ll.fit(frame, "y", lam=0).coef * 182 == approx([2.197225], rel=1e-5)


def column_file(write, cells):
    return write(pd.DataFrame({"c": cells, "y": np.arange(len(cells)) % 3 % 2}).to_csv(index=False))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{at / 10}K" if at > 9 else at * 100 for at in range(1, 41)],
        [f"{at / 10} H" if at % 6 == 0 else at / 10 for at in range(400)],
        [f"see note {at % 70}" if at % 10 == 0 else at / 10 for at in range(400)],
    ],
)
def test_numbers_mixed_with_other_things_are_refused(write, cells):
    with pytest.raises(ll.InputError, match="is not a number"):
        ll.fit(column_file(write, cells), "y", lam=1)


@pytest.mark.parametrize(
    "spelling", ["{} years old", "{} mm Hg", "{} mL/min/1.73m2", "${}M", '{}"']
)
def test_longer_units(write, spelling):
    assert ll.fit(
        column_file(write, [spelling.format(18 + at % 60) for at in range(300)]), "y", lam=1
    ).terms == ["c"]


@pytest.mark.parametrize("spelling", ["ICD 250.{}", "{}q", "{}A", "{} Feb"])
def test_codes_have_no_unit(write, spelling):
    assert (
        len(
            ll.fit(
                column_file(write, [spelling.format(1 + at % 20) for at in range(300)]), "y", lam=1
            ).terms
        )
        == 20
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "%y-%m-%d",
        "%a %b %d %H:%M:%S UTC %Y",
        "%c",
        "%Y/%m/%d 01:00:00 AM GMT+1",
        "%B %d, %Y at 12:00 AM",
    ],
)
def test_more_dates(spelling):
    frame = born(2015, 2023)
    written = frame.assign(born=frame.born.dt.strftime(spelling))
    assert line(ll.fit(written, "y", lam=0)) == approx(line(ll.fit(frame, "y", lam=0)))


def test_years_of_two_digits_and_of_four():
    model = ll.fit(born().assign(born=lambda rows: rows.born.dt.strftime("%d/%m/%y")), "y", lam=0)
    short, long = model.decision_function({"born": ["15/06/45", "15/06/1945"]})
    assert short == long


@pytest.mark.parametrize("memory", [None, "100kB"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("\n", "\nHow much?,Buy?\n", 1),
        lambda text: text + "Total,4000\n",
        lambda text: text + "4000,4000\n",
    ],
)
def test_headings_and_totals_in_each_file_of_a_folder(write, spoil, memory):
    for name in "ab":
        path = write(spoil(pd.concat([FRAME] * 200).to_csv(index=False)), f"{name}.csv")
    model = ll.fit(path.parent, "y", lam=0, memory=memory)
    assert (line(model), model.evaluate(path).rows) == (ANSWER, 8_000)


@pytest.mark.parametrize(("last", "classes"), [("A,Yes", 2), ("c,maybe", 3)])
def test_a_last_line_that_is_merely_unusual_stays(write, last, classes):
    model = ll.fit(write(f"{WORDS}{last}\n"), "y", lam=1)
    assert (model.scores["train"].rows, len(model.classes)) == (41, classes)


def test_a_spreadsheets_error_is_no_class(write):
    with pytest.raises(ll.InputError, match=r"row 41 \(line 42\): '#DIV/0!'"):
        ll.fit(write(CLEAN + "1,#DIV/0!\n" * 6), "y")


def test_value_labels_are_read_as_in_training(tmp_path):
    def saved(values, names):
        frame = pd.DataFrame({"q": values, "y": np.arange(len(values)) % 3 % 2})
        pyreadstat.write_sav(frame, str(tmp_path / "q.sav"), variable_value_labels={"q": names})
        return tmp_path / "q.sav"

    every, ends = {1: "a", 2: "b", 3: "c"}, {1: "low", 3: "high"}
    by_label, by_code = (ll.fit(saved([1, 2, 3, 3] * 9, one), "y", lam=1) for one in (every, ends))
    with pytest.warns(ll.FitWarning, match=r"'6' \(1 row\)"):
        assert by_label.predict_proba(saved([2, 6], every))[0] == approx(
            by_label.predict_proba(["b"])[0]
        )
    assert by_code.predict_proba(saved([1, 3], ends)) == approx(by_code.predict_proba([1, 3]))


def test_json_by_column(write):
    assert line(ll.fit(write(FRAME.to_json()), "y", lam=0)) == ANSWER
