"""Each export is run where it is meant to run, and must give the model's own probabilities."""

import ast
import functools
import json
import runpy
import sqlite3
import subprocess
import sys
import warnings

import duckdb
import numpy as np
import pandas
import pytest
import sqlglot
from pytest import approx

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
NASTY = 'it\'s "a"; -- \\ `b` {0} $1 %s\n/* é'
JOBS = ["clerk", "Self employed", "Ökonom", NASTY.replace("\n", " ")]


def table(rows, seed):
    random = np.random.default_rng(seed)
    frame = pandas.DataFrame(
        {
            "age": random.integers(18, 80, rows) * 1.0,
            NASTY: random.normal(size=rows),
            "income": np.exp(random.normal(3, 0.5, rows)),
            "year": random.integers(2000, 2020, rows),
            "job": random.choice(JOBS, rows),
            "town": [f"town {at}" for at in random.integers(0, 60, rows)],
            "rank": random.integers(1, 5, rows),
            "owns": random.random(rows) < 0.4,
            "sold": pandas.Timestamp("2019-01-01")
            + pandas.to_timedelta(random.integers(0, 1_200 * 24, rows), "h"),
        }
    )
    odds = np.sin(frame.age / 8) + frame[NASTY] * (frame.job == "clerk") * 2 + frame.owns
    odds += (frame.sold.dt.day_of_week > 4) + (frame.sold.dt.month < 3) + (frame.sold.dt.hour < 6)
    odds += (frame["rank"] == 2) - np.log(frame.income) + random.logistic(size=rows) + 1.5
    return frame.assign(y=np.where(odds > 0, "bad", "good"), three=np.digitize(odds, [-1, 1]))


CLEAN, MESSY = table(1_500, 0), table(1_500, 0)
MESSY.loc[:60, "age"] = np.nan
MESSY.loc[50:120, "income"] = -999
MESSY.loc[200, "income"] = 1e9
MESSY.loc[100:150, ["job", "sold"]] = None
MESSY.loc[300:320, "job"] = ["CLERK ", "\N{FULLWIDTH LATIN SMALL LETTER C}lerk", "ökonom"] * 7

NEW = table(60, 1).drop(columns=["y", "three"])
AWKWARD = NEW.copy()
AWKWARD.loc[:3, "age"] = [np.nan, -5, 300, 40]
AWKWARD.loc[3:7, "income"] = [np.nan, -999, 1e7, 0.01, 20]
AWKWARD.loc[8:9, NASTY] = [np.nan, 1e4]
AWKWARD.loc[10:21, "job"] = [
    *(None, "", "N/A", "pilot", " CLERK ", "clerk.", "self \t EMPLOYED", "ÖKONOM", "ökonom"),
    *("O\N{COMBINING DIAERESIS}konom", "\N{FULLWIDTH LATIN SMALL LETTER C}lerk", "clerk.."),
]
AWKWARD.loc[22:23, "town"] = [None, "elsewhere"]
AWKWARD.loc[24, "rank"] = 9
AWKWARD.loc[25:29, "sold"] = pandas.to_datetime(
    [None, "1960-02-29 23:00", "2020-02-29 00:00", "2021-12-31 23:59", "2100-03-01 06:00"]
)

BINARY = {"target": "y", "exclude": "three", "categorical": "rank"}
MANY = {"target": "three", "exclude": "y", "categorical": "rank"}
FORMULA = (
    "y ~ ns(age, df=4) + bs(income, df=5):C(rank) + poly(year, 3) + cut(age, [30, 50]) + job:owns"
    " + I(job > 'clerk'):log2(income) + where(age > 40, sqrt(age - 40), age % 7) + scale(year // 3)"
    " + I((age < 30) | ~owns) + clip(log1p(income) ** 2, 4, 9) + tanh(sin(age) * cos(year))"
    " + I(sign(age - 50) * abs(ceil(income) - floor(log10(age)))) + offset(exp(-income / 20))"
)
MODELS = {
    "straight": (MESSY, BINARY),
    "pairs": (MESSY, BINARY | {"pairs": [(NASTY, "job"), ("age", "income"), ("town", "sold")]}),
    "bins": (MESSY, BINARY | {"bins": True, "pairs": [("age", "job")], "base_rate": 0.02}),
    "many classes": (MESSY, MANY | {"curves": True}),
    "one against the rest": (MESSY, MANY | {"lam": 1, "multiclass": "ovr", "na_values": [-999]}),
    "polynomial": (CLEAN, BINARY | {"lam": 1, "degree": 4, "expand": ["year", "age"]}),
    "lasso": (CLEAN, BINARY | {"lam": 20, "l1_ratio": 1, "merge_levels": False}),
    "references": (CLEAN, BINARY | {"lam": 0, "positive": "good"}),
    "formula": (CLEAN, {"target": FORMULA, "lam": 1}),
    "smooth formula": (CLEAN, {"target": "y ~ s(log(income)) + s(age, by=job)"}),
}


@functools.cache
def fitted(name):
    data, options = MODELS[name]
    return ll.fit(data, **options)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def plain_rows(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def in_duckdb(query, frame):
    with duckdb.connect() as database:
        database.register("my rows", frame)
        return np.array(database.execute(query).fetchall(), float)


def in_sqlite(query, frame):
    database = sqlite3.connect(":memory:")
    frame.to_sql("my rows", database, index=False)
    found = np.array(database.execute(query).fetchall(), float)
    database.close()
    return found


def in_postgres(connection, query, frame):
    kinds = {"f": "double precision", "i": "integer", "b": "boolean", "M": "timestamp"}
    columns = (f"{quoted(name)} {kinds.get(frame[name].dtype.kind, 'text')}" for name in frame)
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f'CREATE TABLE "my rows" ({", ".join(columns)})')
        with cursor.copy('COPY "my rows" FROM STDIN') as copy:
            for row in plain_rows(frame):
                copy.write_row(row)
        return np.array(cursor.execute(query).fetchall(), float)


def in_onnx(path, frame):
    session, feed = pytest.importorskip("onnxruntime").InferenceSession(path), {}
    for one in session.get_inputs():
        column = frame[one.name]
        if column.dtype.kind == "M":
            column = (column - pandas.Timestamp(0)) / pandas.Timedelta(days=1)
        is_text = one.type == "tensor(string)"
        column = column.astype(object).fillna("").map(str) if is_text else column.astype(float)
        feed[one.name] = column.to_numpy()[:, None]
    return session.run(["probabilities"], feed)[0]


def in_python(path, frame):
    predict = runpy.run_path(path)["predict_proba"]

    def of(row):
        try:
            return predict(dict(zip(frame, row, strict=True)))
        except ValueError:
            return [np.nan, np.nan]

    return np.array(list(map(of, plain_rows(frame))))


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "onnx", "py"])
def exported(request, tmp_path):
    """A function that exports a model, and runs the export on some rows."""
    runners = {"duckdb": in_duckdb, "sqlite": in_sqlite, "onnx": in_onnx, "py": in_python}
    if (target := request.param) == "postgres":
        runners[target] = functools.partial(in_postgres, request.getfixturevalue("postgres"))

    def run(model, frame):
        if target in ("onnx", "py"):
            model.export(path := str(tmp_path / f"model.{target}"))
            return runners[target](path, frame)
        model.export(path := tmp_path / "model.sql", dialect=target, table="my rows")
        return runners[target](path.read_text(), frame)

    run.target = target
    return run


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_the_models_probabilities(exported, name):
    model = fitted(name)
    rows = AWKWARD.drop([1, 3, 4]) if "formula" in name else AWKWARD  # They have no logarithm.
    if MODELS[name][0] is CLEAN and exported.target != "py":
        rows = rows.drop(20)  # A database knows a full-width spelling only if training had it.
    assert exported(model, rows) == approx(model.predict_proba(rows), abs=1e-9, rel=0)


def test_a_row_that_the_model_refuses_has_no_result(exported):
    model = ll.fit(CLEAN, "y ~ s(age) + log(income) + job", lam=1, missing="error")
    rows = NEW[:5].copy()
    rows.loc[0, "age"], rows.loc[1, "age"] = np.nan, np.inf
    rows.loc[2, "income"], rows.loc[3, "job"] = 0.0, None
    for row in range(4):
        with pytest.raises(ll.InputError):
            model.predict_proba(rows[row : row + 1])
    found = exported(model, rows)
    assert np.isnan(found[:4]).all()
    assert found[4:] == approx(model.predict_proba(rows[4:]), abs=1e-9)


def test_levels_that_differ_only_in_case_stay_apart(exported):
    random = np.random.default_rng(0)
    frame = pandas.DataFrame({"gene": random.choice(["AA", "Aa", "aa"], 200)})
    model = ll.fit(frame, 1 * ((frame.gene == "Aa") ^ (random.random(200) < 0.2)), lam=1)
    rows = pandas.DataFrame({"gene": ["AA", "Aa", "aa", "aA", " Aa ", None]})
    assert len(model.terms) == 3
    assert exported(model, rows) == approx(model.predict_proba(rows), abs=1e-9)


@pytest.mark.parametrize(
    "levels",
    [
        ["Ankara", "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}zmir", "ΣΑΣ"],
        np.float32([0.1, 0.2, 0.3]),
        pandas.to_datetime(["2020-01-01 00:00", "2020-02-01 00:00", "2020-03-01 00:00"]),
    ],
)
def test_levels_that_a_database_writes_in_its_own_way(exported, levels):
    frame = pandas.DataFrame({"level": np.tile(levels, 20)})
    model = ll.fit(frame, [0, 1, 1] * 10 + [0, 0, 1] * 10, categorical="level", lam=1)
    rows, wanted = frame[:3], model.predict_proba(frame[:3])
    assert len(set(wanted[:, 0])) == 3
    assert model.predict_proba(rows.to_dict("records")) == approx(wanted)
    assert exported(model, rows.astype(str) if exported.target == "onnx" else rows) == approx(
        wanted
    )


def test_formatted_cells_and_names_that_differ_in_case(tmp_path):
    model = ll.fit(CLEAN.assign(age=[f"${one}" for one in CLEAN.age]), "y ~ age + income", lam=1)
    with pytest.warns(ll.FitWarning, match="SQL cannot read 'age' as"):
        model.export(tmp_path / "a.sql")
    model = ll.fit(CLEAN[["age", "income"]].set_axis(["a", "A"], axis=1), CLEAN.y, lam=1)
    with pytest.raises(ll.InputError, match="cannot tell the columns 'a', 'A' apart"):
        model.export(tmp_path / "a.sql")


def test_a_wide_matrix_and_a_large_category(exported):
    random = np.random.default_rng(0)
    values = random.normal(size=(1_500, 300))
    frame = pandas.DataFrame(values, columns=[f"x{at + 1}" for at in range(300)])
    model = ll.fit(values, values[:, :3].argmax(axis=1), lam=10)
    assert exported(model, frame[:5]) == approx(model.predict_proba(values[:5]), abs=1e-9)
    frame = pandas.DataFrame({"code": [f"c{at % 1_200}" for at in range(3_600)]})
    model = ll.fit(frame, random.integers(0, 2, 3_600), lam=1)
    assert exported(model, frame[::50]) == approx(model.predict_proba(frame[::50]), abs=1e-9)


def test_columns_that_are_text_in_the_database(exported):
    if exported.target == "onnx":
        pytest.skip("ONNX's inputs have types")
    model, rows = fitted("pairs"), NEW[:4].astype(str)
    rows["age"] = ["NA", " 41 ", "", "3.5e1"]
    rows["owns"] = ["Yes", "false", "null", "1"]
    rows["sold"] = ["2020-05-03", "2020-05-03T01:02:03.500", "2020-05-03 01:00:00+09:00", "n/a"]
    assert exported(model, rows) == approx(model.predict_proba(rows), abs=1e-9)
    rows.loc[0, "sold"] = "03/05/2020"  # It could be in March or in May.
    assert np.isnan(exported(model, rows)[0]).all()


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "spark"])
def test_the_other_dialects_mean_the_same(dialect, tmp_path):
    """No such server is at hand, so sqlglot reads the query, and DuckDB runs what it understood."""
    columns = ["age", "income", "job", "town", "owns", "y"]
    model = ll.fit(MESSY[columns], "y", pairs=[("age", "job")])
    model.export(tmp_path / "model.sql", dialect=dialect, table="my rows")
    (query,) = sqlglot.transpile((tmp_path / "model.sql").read_text(), dialect, "duckdb")
    assert in_duckdb(query, AWKWARD) == approx(model.predict_proba(AWKWARD), abs=1e-9)


def test_the_query_keeps_columns_and_names_its_results(tmp_path):
    fitted("straight").export(tmp_path / "model.sql", table="main.loans", keep=["id", NASTY])
    with duckdb.connect() as database:
        database.from_df(NEW.assign(id=range(60))).create("loans")
        found = database.execute((tmp_path / "model.sql").read_text()).df()
    assert list(found) == ["id", NASTY, "p_bad", "p_good"]
    assert found.id.tolist() == list(range(60))


def test_the_python_file_needs_only_the_standard_library(tmp_path):
    notes = np.random.default_rng(0).choice(["Late again!", "paid on time", "遅い 😀"], 1_500)
    data = CLEAN.assign(note=notes, sold=CLEAN.sold.dt.strftime("%d/%m/%Y"))
    data["income"] = [f"{one:.2f} kg" for one in data.income]
    model = ll.fit(data, **BINARY, text="note", threshold=0.3, lam=1)
    model.export(tmp_path / "model.py")
    tree = ast.parse((tmp_path / "model.py").read_text(), feature_version=(3, 11))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    sources = {getattr(node, "module", node.names[0].name).split(".")[0] for node in imports}
    assert sources <= sys.stdlib_module_names
    rows = data[:40].assign(age="$1,200.50", note=[None, "LATE, on time 遅 late again"] * 20)
    script = (
        "import json, sys; sys.path.insert(0, '.'); import model; rows = json.load(sys.stdin);"
        "print(json.dumps([[*map(f, rows)] for f in (model.predict_proba, model.predict)]))"
    )
    options = {"input": rows.to_json(orient="records", double_precision=15), "cwd": tmp_path}
    printed = subprocess.check_output([sys.executable, "-IS", "-c", script], text=True, **options)
    probabilities, classes = json.loads(printed)
    assert np.array(probabilities) == approx(model.predict_proba(rows), abs=1e-9)
    assert classes == model.predict(rows).tolist()


@pytest.mark.parametrize(
    ("options", "name", "settings", "message"),
    [
        ({"target": "y", "text": "job"}, "a.sql", {}, "SQL cannot split 'job' into words"),
        ({"target": "y", "text": "job"}, "a.onnx", {}, "ONNX cannot split 'job' into words"),
        ({"target": "y ~ I(job == town)"}, "a.py", {}, "'I\\(job == town\\)' cannot be exported"),
        ({"target": "y ~ age"}, "a.pmml", {}, "as .sql, .onnx or .py"),
        ({"target": "y ~ age"}, "a.sql", {"dialect": "oracle"}, "one of duckdb"),
        ({"target": "y ~ age"}, "a.onnx", {"table": "t"}, "are for a .sql file"),
        ({"target": "y ~ age"}, "a.sql", {"keep": "p_bad"}, "already gives"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(options, name, settings, message, tmp_path):
    model = ll.fit(CLEAN.assign(town=CLEAN.job[::-1].to_numpy()), lam=1, **options)
    with pytest.raises(ll.InputError, match=message):
        model.export(tmp_path / name, **settings)
    assert not list(tmp_path.iterdir())


def outcome(predict, data):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return predict(data), [str(one.message) for one in caught]
        except ll.InputError as error:
            return np.zeros(0), [str(error)]


@pytest.mark.parametrize("name", MODELS)
def test_one_record_is_scored_and_warned_of_as_a_table_is(name):
    model = fitted(name)
    records = AWKWARD[:32].to_dict("records")
    for change in ({"age": "old"}, {"age": np.inf}, {"age": "40"}, {"sold": 5}, {"owns": "no"}):
        records.append(records[31] | change)
    for record in records:
        columns = {name: [cell] for name, cell in record.items()}
        (ours, said), (wanted, due) = (
            outcome(model.predict_proba, one) for one in (record, columns)
        )
        assert ours == approx(wanted, abs=1e-9)
        assert said == due
    assert model._scorer(records[31]) is not None


def test_the_forms_of_a_record():
    model, row = fitted("many classes"), NEW.iloc[3]
    for method in (model.predict_proba, model.predict_log_proba, model.decision_function):
        wanted = method(NEW[3:4])
        for form in (row, row.to_dict(), [row.to_dict()], row.to_dict() | {"tags": [1, 2]}):
            assert method(form).shape == wanted.shape
            assert method(form) == approx(wanted)
    assert model.predict(row.to_dict()).tolist() == model.predict(NEW[3:4]).tolist()
    assert model.predict_proba(NEW.to_dict("records")) == approx(model.predict_proba(NEW))
    with pytest.raises(ll.InputError, match="lacks the model's column 'age'"):
        model.predict_proba(row.drop("age").to_dict())
