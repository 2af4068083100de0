"""One model from memory, from streamed files and from Dask."""

import gzip
import json
import os
import tempfile

import dask
import dask.array
import dask.dataframe
import numpy as np
import pandas
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from pytest import approx
from sklearn.datasets import dump_svmlight_file

import logitlab as ll
from oracles import minimum, objective, simulate

SMALL = {"memory": "1MB"}


def table(rows=6_000, seed=0):
    random = np.random.default_rng(seed)
    frame = pandas.DataFrame(
        {"x": random.normal(50, 9, rows).round(4), "z": random.normal(size=rows).round(4)}
    )
    frame["kind"] = random.choice(["a", "b", "c, d", 'say "e"\nnow'], rows)
    odds = 0.1 * (frame.x - 50) + (frame.kind == "b") + random.logistic(size=rows)
    frame["y"], frame["three"] = np.where(odds > 0.5, "yes", "no"), np.digitize(odds, [-1, 1])
    frame["w"] = random.integers(0, 4, rows)
    frame.loc[random.random(rows) < 0.05, "z"] = np.nan
    frame.loc[rows - 30 :, "kind"] = "late"
    return frame


FRAME = table()
INPUTS = {"include": ["x", "z", "kind"]}


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sorted by class, with a level that only the last file has."""
    root, ordered = tmp_path_factory.mktemp("rows"), FRAME.sort_values("y", kind="stable")
    parts = [
        ordered[ordered.kind != "late"][:2_000],
        ordered[ordered.kind != "late"][2_000:],
        ordered[ordered.kind == "late"],
    ]
    for kind in ("csv", "parquet"):
        (root / kind).mkdir()
        (root / kind / "_SUCCESS").write_text("")
        for number, part in enumerate(parts):
            getattr(part, f"to_{kind}")(root / kind / f"part-{number}.{kind}", index=False)
    return root


@pytest.fixture(params=["csv", "parquet", "dask"])
def source(request, folder, monkeypatch):
    """The sample is made small, so that it misses things."""
    monkeypatch.setattr("logitlab.dataset.opening._LEAST_SAMPLE", 100)
    monkeypatch.setattr("logitlab.dataset.opening._SAMPLE_BYTES", 15_000)
    if request.param != "dask":
        yield folder / request.param
        return
    with dask.config.set(scheduler=request.getfixturevalue("client")):
        yield dask.dataframe.from_pandas(FRAME, npartitions=3)


def assert_same(streamed, held):
    assert (streamed.status, streamed.terms) == ("converged", held.terms)
    assert streamed.classes.tolist() == held.classes.tolist()
    assert streamed.history[-1] == approx(held.history[-1], rel=1e-7)
    with pytest.warns(ll.FitWarning, match="Blank cells"):
        chances = [
            one.predict_proba(FRAME.assign(x=FRAME.x.mask(FRAME.w == 3)))
            for one in (streamed, held)
        ]
    assert chances[0] == approx(chances[1], abs=2e-3)
    assert np.array_equal(streamed.coef == 0, held.coef == 0)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("y", {"lam": 5}),
        ("y", {"lam": 30, "l1_ratio": 1}),
        ("three", {"lam": 5, "weights": "w"}),
        ("three", {"lam": 30, "l1_ratio": 0.5, "groups": "columns"}),
        ("three", {"lam": 5, "multiclass": "ovr", "class_weight": "balanced"}),
        (
            "three",
            {"lam": 5, "classes": [0, 2], "degree": 2, "standardize": "shared", "offset": "w"},
        ),
        ("y", {"lam": 5, "degree": 3, "intercept": False, "positive": "no", "missing": "drop"}),
    ],
)
def test_the_same_model(source, target, options):
    streamed, held = (
        ll.fit(data, target, **INPUTS, **options, **more)
        for data, more in ((source, SMALL), (FRAME, {}))
    )
    assert any(note.startswith("Streamed 6,000 rows") for note in streamed.notes)
    assert_same(streamed, held)


@pytest.mark.parametrize("target", ["y ~ x + z + kind", "three ~ np.log(x) * kind"])
def test_the_same_errors_and_scores(source, target):
    streamed, held = ll.fit(source, target, lam=0, **SMALL), ll.fit(FRAME, target, lam=0)
    for options in ({}, {"covariance": "robust"}):
        assert streamed.summary(**options).se == approx(
            held.summary(**options).se, rel=1e-5, nan_ok=True
        )
    assert str(streamed).splitlines()[1] == str(held).splitlines()[1]  # the rows used and dropped
    for ours, theirs in ((streamed.scores["train"], held.scores["train"]),):
        assert np.array_equal(ours.confusion, theirs.confusion)
        assert (ours.log_loss, ours.brier) == approx((theirs.log_loss, theirs.brier))
        assert abs(ours.auc - theirs.auc) <= 1.5 * float(ours.notes[0].split()[-5])
        assert ours.calibration == approx(theirs.calibration, rel=0.05)


def assert_same_choice(streamed, held):
    """Equal scores for every candidate show that the same rows were held out."""
    scores = [
        [(trial.lam, trial.score, trial.error) for trial in one.trials] for one in (streamed, held)
    ]
    assert np.array(scores[0]) == approx(np.array(scores[1]), abs=2e-4)
    assert streamed.lam == held.lam
    for part, metrics in held.scores.items():
        assert streamed.scores[part].counts.tolist() == metrics.counts.tolist()
        assert streamed.scores[part].log_loss == approx(metrics.log_loss, abs=2e-4)
    assert [note for note in streamed.notes if not note.startswith("Streamed")] == held.notes


def in_memory(source):
    return source.compute() if hasattr(source, "compute") else source


@pytest.mark.parametrize(
    "options",
    [
        {"cv": 3, "seed": 2, "class_weight": "balanced", "weights": "w"},
        {"split": (0.6, 0.2, 0.2), "missing": "drop"},
        {"split": (0.8, 0.2), "cv": 2, "threshold": "f1"},
        {"cv": 2, "group_by": "three", "include": ["x", "z"], "target": "kind"},
    ],
)
def test_the_same_folds_and_choice(source, options):
    options = INPUTS | {"target": "y", "lam": [3e3, 1]} | options
    streamed, held = ll.fit(source, **options, **SMALL), ll.fit(in_memory(source), **options)
    assert_same_choice(streamed, held)
    assert streamed.threshold == approx(held.threshold, abs=1e-3)


def awkward(kind):
    frame = FRAME[["x", "z", "kind", "y"]].assign(patient=np.arange(6_000) // 4)
    if kind == "copies":
        frame = pandas.concat([frame[:4_000], frame[:2_000]]).drop(columns="patient")
    if kind == "subjects with copies":
        frame.loc[5_000:5_099, ["x", "z", "kind", "y"]] = frame.iloc[:100, :4].to_numpy()
    if kind == "a wild cell":
        frame.loc[np.flatnonzero(frame.y == "no")[5], "x"] = 1e7
        frame["y"] = frame.y.mask(frame.x < 1e6, np.where(frame.x > 50, "yes", "no"))
    return frame


@pytest.mark.parametrize(
    ("kind", "options", "note"),
    [
        ("copies", {}, "Copies of a row are held out together: 2,000"),
        ("subjects with copies", {"split": (0.8, 0.2)}, "Copies of a row"),
        ("subjects", {}, "Rows with the same 'patient'"),
        ("subjects", {"ordered": True, "group_by": "patient"}, "in row order, keeping groups"),
        ("a wild cell", {"lam": "auto"}, "Gave no weight to 1 row"),
    ],
)
def test_the_same_rows_stay_together(kind, options, note, tmp_path):
    awkward(kind).to_parquet(path := tmp_path / "d.parquet", index=False)
    options = {"lam": [300, 1], "cv": 2} | options
    streamed, held = ll.fit(path, "y", **options, memory="200kB"), ll.fit(path, "y", **options)
    assert any(note in one for one in held.notes)
    assert_same_choice(streamed, held)


def test_large_data_gets_the_same_validation_part(tmp_path):
    values, labels = simulate(0, 300_000, 2)
    pandas.DataFrame(values).add_prefix("c").assign(y=labels).to_parquet(path := tmp_path / "d.pq")
    assert_same_choice(*(ll.fit(path, "y", lam=[3e4, 1], memory=size) for size in ("9MB", None)))


def test_streamed_powers_of_a_year_are_as_exact_as_in_memory(tmp_path):
    frame = FRAME[["y"]].assign(year=2_000 + FRAME.x.round() - 50)
    frame.to_parquet(path := tmp_path / "d.parquet")
    streamed, held = (ll.fit(path, "y", lam=0, degree=5, memory=size) for size in ("100kB", None))
    assert streamed.notes[0].startswith("Streamed")
    assert streamed.predict_proba(frame) == approx(held.predict_proba(frame), abs=1e-5)


@pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
def test_evaluate_and_predict_stream_too(folder, run, tmp_path):
    model = ll.fit(FRAME, "y", lam=1, **INPUTS)
    model.save(tmp_path / "m")
    expected, found = model.evaluate(FRAME), model.evaluate(folder / "csv", **SMALL)
    assert (found.log_loss, found.auc) == approx((expected.log_loss, expected.auc), abs=1e-4)
    assert "bins" in found.notes[-1]
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(FRAME.to_csv(index=False).encode()))
    for name, read in (("p.csv", pandas.read_csv), ("p.parquet", pandas.read_parquet)):
        done = run("predict", "m", "d.csv.gz", "--memory", "1MB", "--keep", "kind", "-o", name)
        assert read(tmp_path / name).p_yes.to_numpy() == approx(model.predict_proba(FRAME)[:, 1])
        assert read(tmp_path / name).kind.tolist() == FRAME.kind.tolist()
        assert 1 < len(done.stderr.splitlines()) <= 6


def test_a_small_folder_or_glob_is_simply_one_table(folder, tmp_path):
    held = ll.fit(FRAME, "y", lam=1, **INPUTS)
    FRAME.to_parquet(tmp_path / "by_kind", partition_cols="kind")
    for data in (folder / "csv", str(folder / "parquet" / "*.parquet"), tmp_path / "by_kind"):
        model = ll.fit(data, "y", lam=1, **INPUTS)
        assert dict(zip(model.terms, model.coef, strict=True)) == approx(
            dict(zip(held.terms, held.coef, strict=True)), abs=1e-5
        )
        assert not any(note.startswith("Streamed") for note in model.notes)


@pytest.mark.parametrize("budget", [{}, SMALL])
def test_files_without_rows_and_empty_rows_are_passed_over(tmp_path, budget):
    FRAME.head(0).to_csv(tmp_path / "0.csv", index=False)
    (tmp_path / "1.csv").touch()
    with pytest.raises(ll.InputError, match="no rows"):
        ll.fit(tmp_path, "y", **budget)
    empty = "," * (FRAME.shape[1] - 1) + "\n"
    (tmp_path / "2.csv").write_text(FRAME.to_csv(index=False) + empty * 20_000)
    model = ll.fit(tmp_path, "y", lam=1, **INPUTS, **budget)
    assert model.scores["train"].log_loss == approx(
        ll.fit(FRAME, "y", lam=1, **INPUTS).scores["train"].log_loss, abs=1e-6
    )


def test_a_fit_takes_a_handful_of_passes(tmp_path, monkeypatch):
    values, labels = simulate(0, 400_000, 6)
    pandas.DataFrame(values).add_prefix("c").assign(y=labels).to_parquet(tmp_path / "d.parquet")
    seen = []
    with ll.progress_to(seen.append):
        model = ll.fit(tmp_path / "d.parquet", "y", lam=1, memory="20MB")
    assert model.coef == approx(ll.fit(values, labels, lam=1).coef, abs=1e-4)
    assert 4 <= max(int(line.split()[1]) for line in seen if line.startswith("pass")) <= 8


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("kind", "sort", 1), "part-2.csv has other columns"),
        (lambda text: text + "1,2\n", r"part-2.csv, line 2002: it has 2 cells"),
        (
            lambda text: text + "oops,1,a,no,1,1\n",
            r"part-2.csv, column 'x', row 2001 \(line 2002\): 'oops'",
        ),
    ],
)
def test_a_bad_file_is_named(damage, message, tmp_path, monkeypatch):
    monkeypatch.setattr("logitlab.dataset.opening._LEAST_SAMPLE", 100)
    text = FRAME[:2_000].assign(kind="a").to_csv(index=False)
    (tmp_path / "part-1.csv").write_text(text)
    (tmp_path / "part-2.csv").write_text(damage(text))
    with pytest.raises(ll.InputError, match=message):
        ll.fit(tmp_path, "y", lam=1, memory="200kB")


def test_a_corrupt_or_changing_file_is_named(folder, tmp_path):
    (tmp_path / "d.parquet").write_bytes(
        (folder / "parquet" / "part-1.parquet").read_bytes()[:-200]
    )
    with pytest.raises(ll.InputError, match=r"d\.parquet cannot be read as Parquet"):
        ll.fit(tmp_path / "d.parquet", "y", **SMALL)
    FRAME.to_csv(path := tmp_path / "d.csv", index=False)
    with (
        ll.progress_to(lambda _: os.utime(path, (1, 1))),
        pytest.raises(ll.InputError, match=r"d\.csv changed"),
    ):
        ll.fit(path, "y", **SMALL)


def test_the_spill_has_no_name_and_is_closed_after_ctrl_c(folder, tmp_path, monkeypatch):
    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda: made.append(make(dir=tmp_path)) or made[-1]
    )

    def interrupt(line):
        assert not list(tmp_path.iterdir())
        if line.startswith("step"):
            raise KeyboardInterrupt

    with ll.progress_to(interrupt), pytest.raises(KeyboardInterrupt):
        ll.fit(folder / "csv", "three", lam=0.1, **INPUTS, **SMALL, method="gd")
    assert [file.closed for file in made] == [True]


def test_dask_arrays_and_lazy_prediction(client):
    values, labels = simulate(0, 3_000, 4, 3)
    blocks, held = dask.array.from_array(values, (700, 2)), ll.fit(values, labels, lam=1)
    with dask.config.set(scheduler=client):
        model = ll.fit(blocks, dask.array.from_array(labels, 1_000), lam=1)
        lazy = model.predict_proba(blocks)
        assert (isinstance(lazy, dask.array.Array), lazy.shape) == (True, (3_000, 3))
        assert lazy.compute() == approx(held.predict_proba(values), abs=1e-4)
        assert np.array_equal(model.predict(blocks).compute(), model.predict(values))
        assert model.evaluate(blocks, labels).log_loss == approx(held.scores["train"].log_loss)
        frame = dask.dataframe.from_pandas(pandas.DataFrame(values).add_prefix("c"), npartitions=2)
        named = ll.fit(
            frame, dask.dataframe.from_pandas(pandas.Series(labels), npartitions=2), lam=1
        )
        assert named.decision_function(frame).compute() == approx(
            held.decision_function(values), abs=1e-3
        )


def test_a_worker_may_die(client):
    frame, killed = dask.dataframe.from_pandas(FRAME, npartitions=6), []

    def kill(line):
        if line.startswith("pass 5") and not killed:
            address = next(worker for worker, held in client.has_what().items() if held)
            killed.append(os.kill(client.run(os.getpid)[address], 9))

    # Dask 2025.1 keeps partitions on the workers only for a default client.
    with Client(client.scheduler.address):
        calm = ll.fit(frame, "y", lam=1, **INPUTS)
        with ll.progress_to(kill):
            troubled = ll.fit(frame, "y", lam=1, **INPUTS)
    client.wait_for_workers(2, timeout=60)  # a cluster that is closed during a restart can hang
    assert killed
    assert np.array_equal(troubled.coef, calm.coef)


def test_the_command_line_reaches_a_cluster(client, folder, run):
    command = [
        "fit",
        folder / "csv",
        "--target",
        "y",
        "--lam",
        1,
        "--include",
        "x,z,kind",
        "--json",
    ]
    found = json.loads(run(*command, "--scheduler", client.scheduler.address).stdout)
    assert found["coef"] == approx(ll.fit(FRAME, "y", lam=1, **INPUTS).coef, abs=1e-4)
    assert "Streamed 6,000 rows in 3 parts." in found["notes"]


def test_the_time_left(monkeypatch):
    times, lines = iter([0.0, 30.0]), []
    monkeypatch.setattr(
        "logitlab.progress.time", type("Fake", (), {"monotonic": lambda: next(times)})
    )
    with ll.progress_to(lines.append):
        ll.progress.Clock().report("reading", 0.1)
    assert lines == ["reading (about 4 min left)"]


def test_spilled_columns_are_read_as_a_matrix_without_a_copy():
    from logitlab.io.parts import Spill
    from logitlab.table.table import Table

    spill = Spill([Table(list("abc"), [np.arange(100.0) * at for at in range(3)], True)], "file")
    assert spill.sum(lambda table, _: np.shares_memory(table.matrix(range(3)), table.cells[2]))
    spill.close()


def sparse_rows(classes):
    """The first column is full and far from zero, and only the last row has the last."""
    random = np.random.default_rng(0)
    values = random.lognormal(size=(4_000, 300)) * (random.random((4_000, 300)) < 0.05)
    values[:3_990, 0], values[:, -1], values[-1, -1] = 500 + random.random(3_990), 0.0, 2.0
    scores = values[:, 1:40] @ random.normal(size=(39, classes))
    return scipy.sparse.csr_matrix(values), (scores + random.gumbel(size=scores.shape)).argmax(1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"lam": 2},
        {"lam": 4, "l1_ratio": 1},
        {"lam": [3, 30], "split": (0.6, 0.2, 0.2)},
        {"lam": 0.0},
    ],
)
@pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
def test_a_libsvm_file_is_streamed(classes, options, tmp_path, monkeypatch):
    monkeypatch.setattr("logitlab.dataset.opening._LEAST_SAMPLE", 300)
    values, labels = sparse_rows(classes)
    values = values[:, :40] if options.get("lam") == 0 else values
    dump_svmlight_file(values, labels, str(path := tmp_path / "rows.svm"), zero_based=False)
    streamed, held = ll.fit(path, memory="1MB", **options), ll.fit(path, **options)
    assert any("Streamed" in note for note in streamed.notes)
    assert not any("Streamed" in note for note in held.notes)
    assert (streamed.terms, streamed.lam, streamed.status) == (held.terms, held.lam, "converged")
    monkeypatch.setattr("logitlab.limits.budget", lambda _: 1e6)
    assert streamed.predict_proba(path) == approx(held.predict_proba(values), abs=2e-3)
    assert streamed.scores["train"].log_loss == approx(held.scores["train"].log_loss, rel=1e-4)


@pytest.mark.parametrize("memory", [None, "1MB"])
@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.filterwarnings("ignore:Some values are set apart")
def test_libsvm_files_of_different_widths_make_one_matrix(memory, zero_based, tmp_path):
    values, labels = sparse_rows(2)
    for number, rows in enumerate([slice(3_995, 3_999), slice(0, 3_995), slice(3_999, None)]):
        with gzip.open(tmp_path / f"part-{number}.gz", "wb") as stream:
            note = "no 9999:1 and no 0:1"
            dump_svmlight_file(
                values[rows], labels[rows], stream, zero_based=zero_based, comment=note
            )
    model = ll.fit(tmp_path, lam=2, memory=memory)
    assert model.terms[0] == ("x0" if zero_based else "x1")
    assert model.coef == approx(ll.fit(values, labels, lam=2).coef, abs=2e-3)


def test_a_bad_line_in_a_streamed_libsvm_file_names_the_file(tmp_path):
    (path := tmp_path / "rows.svm").write_text("1 1:2 5:1\n0 2:1\n" * 9_000 + "1 3:oops\n")
    with pytest.raises(ll.InputError, match=r"rows\.svm cannot be read as libsvm"):
        ll.fit(path, lam=1, memory="100kB")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("heavy", [False, True])
@pytest.mark.filterwarnings("ignore:.*outside its training range")
def test_the_last_newton_step_is_proven_without_another_pass(classes, heavy, monkeypatch):
    monkeypatch.setattr("logitlab.dataset.opening._SAMPLE_BYTES", 1)
    values, labels = simulate(3, 400_000, 4, classes)
    values[::1_000] *= 30 if heavy else 1
    seen = []
    with ll.progress_to(seen.append):
        model = ll.fit(
            dask.array.from_array(values, 50_000), labels, lam=1, standardize=False, extremes="keep"
        )
    least = minimum(values, labels, 1.0)
    assert model.status == "converged"
    assert objective(model, values, labels) - least <= model.gap + 1e-12 * least <= 1.001e-3
    assert heavy or sum(line.startswith("pass") for line in seen) <= 6


def test_a_streamed_fit_that_starts_at_its_minimum_is_proven():
    values, labels = np.tile([1.0, 1.0, -1.0, -1.0], 30_000)[:, None], np.arange(120_000) % 2
    model = ll.fit(dask.array.from_array(values, 40_000), labels, lam=1)
    assert (model.status, model.coef[0]) == ("converged", approx(0, abs=1e-12))
