"""The same data gives the same model, whatever holds it."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from pytest import approx
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

import logitlab as ll
from oracles import T, line, minimum, objective, simulate

VALUES, LABELS = simulate(0, 200, 6)
VALUES = np.where(np.abs(VALUES) > 0.7, VALUES, 0) + np.eye(6)[0] * 2020
NUMBERS = pd.DataFrame(VALUES, columns=list("abcdef")).assign(y=LABELS)
MIXED = NUMBERS.assign(
    a=NUMBERS.a.mask(NUMBERS.index % 9 == 0),
    b=pd.Series(np.where(NUMBERS.b > 0, "süß", "sour, sharp")).mask(NUMBERS.index % 13 == 0),
    c=NUMBERS.c > 0,
    d=pd.to_datetime((NUMBERS.d * 100).round() + 19_000, unit="D"),
    e=NUMBERS.e.round().astype("Int64").mask(NUMBERS.index % 17 == 0),
    y=np.where(LABELS, "yes", "no"),
)


def with_titled_sheet(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["A cover sheet"]}).to_excel(book, sheet_name="Cover")
        frame.to_excel(book, index=False, startrow=2)
        book.sheets["Sheet1"]["A1"] = "Results"


TABLE_FILES = {
    "d.csv": lambda frame, path: frame.to_csv(path, index=False),
    "index.csv": lambda frame, path: frame.to_csv(path),
    "d.tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t", na_rep="?"),
    "german.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", encoding="cp1252", date_format="%d.%m.%Y"
    ),
    "d.parquet": lambda frame, path: frame.set_axis(frame.index.to_numpy() ** 2).to_parquet(path),
    "d.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=15
    ),
    "d.json": lambda frame, path: frame.to_json(
        path, orient="records", date_format="iso", double_precision=15
    ),
    "d.xlsx": with_titled_sheet,
}


@pytest.mark.filterwarnings("ignore:Blank cells")
@pytest.mark.parametrize("frame", [NUMBERS, MIXED], ids=["numbers", "mixed"])
@pytest.mark.parametrize("holder", [*TABLE_FILES, "polars", "lazy", "arrow", "objects"])
def test_tables(frame, holder, tmp_path):
    if holder in TABLE_FILES:
        TABLE_FILES[holder](frame, data := tmp_path / holder)
    else:
        arrow = pa.Table.from_pandas(frame)
        polars = pl.from_arrow(arrow)
        data = {
            "polars": polars,
            "lazy": polars.lazy(),
            "arrow": arrow,
            "objects": frame.astype(object),
        }[holder]
    expected, model = ll.fit(frame, "y"), ll.fit(data, "y")
    assert (model.lam, model.terms) == (expected.lam, expected.terms)
    assert list(map(repr, model.classes)) == list(map(repr, expected.classes))
    assert line(model) == approx(line(expected), rel=1e-6)
    assert expected.predict_proba(data) == approx(expected.predict_proba(frame))


def wide_indices(values):
    matrix = scipy.sparse.csr_array(values)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def halves_stored_twice(values):
    matrix = scipy.sparse.csr_array(values)
    parts = (matrix.data.repeat(2) / 2, matrix.indices.repeat(2), matrix.indptr * 2)
    return scipy.sparse.csr_array(parts, matrix.shape)


@pytest.mark.parametrize(
    "store",
    [
        scipy.sparse.csr_matrix,
        scipy.sparse.csc_array,
        scipy.sparse.coo_array,
        wide_indices,
        halves_stored_twice,
    ],
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lam": 0},
        {"lam": 1, "standardize": "shared"},
        {"lam": 1, "intercept": False},
        {"lam": 1, "degree": 2},
    ],
)
@pytest.mark.parametrize("compiled", [False, True])
def test_sparse_matrices(store, options, compiled, request):
    expected, matrix = ll.fit(VALUES, LABELS, **options), store(VALUES)
    if compiled:
        request.getfixturevalue("kernels")
    before = matrix.data.copy()
    model = ll.fit(matrix, LABELS, **options)
    assert line(model) == approx(line(expected), rel=1e-6, abs=1e-9)
    assert model.predict_proba(matrix) == approx(expected.predict_proba(VALUES))
    assert np.array_equal(matrix.data, before)


def test_matrix_files(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    np.save(tmp_path / "y.npy", LABELS)
    np.savez_compressed(tmp_path / "both.npz", X=VALUES, y=LABELS)
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_array(VALUES))
    dump_svmlight_file(VALUES, LABELS, str(tmp_path / "from1.svm"), zero_based=False)
    dump_svmlight_file(VALUES, LABELS, str(tmp_path / "from0.svm"), comment="made here")
    (tmp_path / "svm.gz").write_bytes(gzip.compress((tmp_path / "from1.svm").read_bytes()))
    expected = ll.fit(VALUES, LABELS)
    assert line(ll.fit(NUMBERS, "y")) == approx(line(expected))
    labels = tmp_path / "y.npy"
    targets = {"x.npy": labels, "sparse.npz": labels, "both.npz": "y"}
    for name, target in (targets | dict.fromkeys(["from1.svm", "from0.svm", "svm.gz"])).items():
        model = ll.fit(tmp_path / name, target)
        assert line(model) == approx(line(expected)), name
        assert model.predict_proba(VALUES) == approx(expected.predict_proba(tmp_path / name))


def test_a_libsvm_file_need_not_use_every_feature(tmp_path):
    model = ll.fit(VALUES, LABELS, lam=1)
    (tmp_path / "few.svm").write_text("1 1:2020 3:1\n0 1:2021 9:5\n")
    rows = [[2020, 0, 1, 0, 0, 0], [2021, 0, 0, 0, 0, 0]]
    assert model.predict_proba(tmp_path / "few.svm") == approx(model.predict_proba(rows))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PAR1\x15 broken", "Parquet"),
        (b'{"a": 1, "y": 0}\n{"a": ', "JSON Lines"),
        (b"PK\x03\x04 broken", "workbook"),
        (b"\x93NUMPY broken", "NumPy"),
        (b"1 1:2 2:3\n0 1:x\n", "libsvm"),
    ],
)
def test_damaged_files_are_named(tmp_path, content, message):
    (tmp_path / "d").write_bytes(content)
    with pytest.raises(ll.InputError, match=f"d cannot be read as .*{message}"):
        ll.fit(tmp_path / "d", "y")


def test_a_stray_word_in_json_lines_is_named_with_its_row(tmp_path):
    rows = [f'{{"a": {a}, "y": {y}}}' for a, y in zip(VALUES[:, 1], LABELS, strict=True)]
    (tmp_path / "d.jsonl").write_text("\n".join([*rows, '{"a": "oops", "y": 1}']))
    with pytest.raises(ll.InputError, match=r"'a', row 201.*'oops'"):
        ll.fit(tmp_path / "d.jsonl", "y")


def test_pickles_in_arrays_are_never_run(tmp_path):
    np.save(tmp_path / "x.npy", VALUES.astype(object))
    with pytest.raises(ll.InputError, match="allow_pickle"):
        ll.fit(tmp_path / "x.npy", LABELS)


def test_wide_sparse_in_megabytes():
    padded = scipy.sparse.hstack(
        [scipy.sparse.csr_array(T[0]), scipy.sparse.csr_array((8, 199_999))]
    )
    tracemalloc.start()
    model = ll.fit(padded, T[1], lam=1, standardize=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert line(model)[:3] == approx([-0.334360, 0.668720, 0], abs=1e-6)
    assert peak < 100e6


@pytest.mark.parametrize("classes", [2, 5])
def test_text_like_data(classes):
    generator = np.random.default_rng(1)
    words = (generator.random((12_000, 60)) ** 4 * 50_000).astype(int)
    rows = np.arange(words.size) // 60
    matrix = scipy.sparse.csr_array((generator.random(words.size) / 4, (rows, words.ravel())))
    scores = matrix @ generator.normal(size=(matrix.shape[1], classes))
    labels = (scores + generator.gumbel(size=scores.shape)).argmax(axis=1)
    model = ll.fit(matrix, labels, lam=0.5, standardize=False)
    peer = LogisticRegression(C=2, solver="newton-cg", tol=1e-10).fit(matrix, labels)
    peer.lam, peer.coef = 0.5, peer.coef_
    assert objective(model, matrix, labels) == approx(objective(peer, matrix, labels), abs=1e-3)


@pytest.mark.parametrize("lam", [0, 1])
def test_tall_sparse_data(lam):
    values, labels = simulate(2, 60_000, 60)
    values[np.abs(values) < 1.5] = 0
    model = ll.fit(scipy.sparse.csr_array(values), labels, lam=lam, standardize=False)
    assert objective(model, values, labels) == approx(minimum(values, labels, lam), abs=1e-3)
