"""At a fixed lam, the way in which the same rows are presented changes no prediction."""

import pickle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from pytest import approx

import logitlab as ll


class Case(NamedTuple):
    values: Any
    labels: Any
    options: dict
    generator: Any
    expected: Any

    def fit(self, data, labels=None, **more):
        return ll.fit(data, self.labels if labels is None else labels, **self.options | more)

    def check(self, found):
        assert found == approx(self.expected, abs=2e-6)


@pytest.fixture(params=range(24))
def case(request):
    """Tall or wide, with zeros and whole numbers so that every storage can hold it exactly."""
    seed, generator = request.param, np.random.default_rng(request.param)
    if seed % 4 == 3:
        request.getfixturevalue("kernels")
    rows, columns = (30, 120) if seed % 6 == 5 else generator.integers([80, 2], [300, 7])
    values = generator.integers(1, 100, (rows, columns)) * (generator.random((rows, columns)) < 0.7)
    scores = (values - 35) @ generator.normal(size=(columns, generator.choice([2, 2, 3, 4])))
    labels = (scores / scores.std() + generator.gumbel(size=scores.shape)).argmax(axis=1)
    tall = bool(rows > columns)
    options = {
        "lam": generator.choice([0.01, 1, 10, *[0] * tall]),
        "l1_ratio": generator.choice([0, 0, 0.5, 1]),
        "degree": generator.choice([1, 1, 2]) if columns < 4 else 1,
        "multiclass": str(generator.choice(["multinomial", "multinomial", "ovr"])),
        "standardize": [True, False, "shared"][generator.integers(3)],
        "intercept": bool(generator.random() < 0.8),
    }
    values = values.astype(float)
    expected = ll.fit(values, labels, **options).predict_proba(values)
    return Case(values, labels, options, generator, expected)


def test_row_order(case):
    for order in (case.generator.permutation(len(case.labels)), np.argsort(case.labels)):
        case.check(case.fit(case.values[order], case.labels[order]).predict_proba(case.values))


def test_column_order(case):
    shuffled = case.values[:, case.generator.permutation(case.values.shape[1])]
    case.check(case.fit(shuffled).predict_proba(shuffled))


def test_rescaling_a_standardised_column(case):
    changed = case.values * 10.0 ** case.generator.integers(-9, 10, case.values.shape[1])
    if case.options["intercept"] and case.options["degree"] == 1:
        changed += changed.max(axis=0) * 1e4
    expected = case.fit(case.values, standardize=True).predict_proba(case.values)
    case._replace(expected=expected).check(
        case.fit(changed, standardize=True).predict_proba(changed)
    )


def test_weights_against_repeated_rows(case):
    counts = case.generator.integers(1, 4, len(case.labels))
    counts[case.generator.integers(len(counts))] = 0
    repeated = case.fit(case.values.repeat(counts, axis=0), case.labels.repeat(counts))
    weighted = case.fit(case.values, weights=counts).predict_proba(case.values)
    case._replace(expected=repeated.predict_proba(case.values)).check(weighted)


def test_storage(case, tmp_path):
    values, frame = case.values, pd.DataFrame(case.values).add_prefix("c")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.to_parquet(tmp_path / "rows.parquet")
    for stored in (
        np.asfortranarray(values),
        values.astype(np.uint8),
        values.astype(np.float32),
        values.tolist(),
        scipy.sparse.csr_array(values),
        scipy.sparse.csc_matrix(values.astype(np.int16)),
        frame,
        pl.from_numpy(values, orient="row"),
        tmp_path / "rows.csv",
        tmp_path / "rows.parquet",
    ):
        case.check(case.fit(stored).predict_proba(stored))


def test_saving_and_loading(case, tmp_path):
    model = case.fit(case.values)
    model.save(tmp_path / "model")
    for again in (ll.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (again.predict_proba(case.values) == case.expected).all()


@pytest.mark.filterwarnings("ignore:Blank cells")
@pytest.mark.parametrize("seed", range(8))
def test_a_table_with_levels_and_blanks(seed, tmp_path):
    generator, rows = np.random.default_rng(seed), 400 * (1 + 5 * (seed % 2))
    frame = pd.DataFrame(
        {
            "size": np.where(generator.random(rows) < 0.1, np.nan, generator.normal(size=rows)),
            "town": generator.choice([f"town {at}" for at in range(rows // 12)], rows),
            "plan": generator.choice(["a", "b", "c", None], rows),
            "y": generator.choice(["low", "mid", "high"][: 2 + seed % 2], rows),
        }
    )
    options, counts = {"lam": 2, "l1_ratio": 0.5 * (seed > 3)}, generator.integers(1, 3, rows)
    expected = ll.fit(frame, "y", weights=counts, **options).predict_proba(frame)
    repeated = frame.iloc[generator.permutation(np.arange(rows).repeat(counts)), ::-1]
    repeated.to_csv(tmp_path / "rows.csv", index=False)
    for data in (repeated, tmp_path / "rows.csv"):
        ll.fit(data, "y", **options).save(tmp_path / "model")
        # A fit that is too large to polish has only the promise: 1e-7 of f, in a rare level.
        bound = 2e-6 if rows == 400 else 2e-3
        assert ll.load(tmp_path / "model").predict_proba(frame) == approx(expected, abs=bound)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"l1_ratio": 1, "groups": np.arange(30)}])
def test_empty_columns(options, compiled, request, tmp_path):
    if compiled:
        request.getfixturevalue("kernels")
    generator = np.random.default_rng(0)
    values = generator.normal(size=(200, 30)) * (generator.random((200, 30)) < 0.3)
    labels, used = generator.integers(0, 3, 200), np.sort(generator.permutation(25_000)[:30])
    cells = scipy.sparse.coo_array(values)
    wide = scipy.sparse.csr_array((cells.data, (cells.row, used[cells.col])), (200, 25_000))
    plain = ll.fit(values, labels, lam=1, **options)
    options = options | ({"groups": np.arange(25_000)} if "groups" in options else {})
    ll.fit(wide, labels, lam=1, **options).save(tmp_path / "model")
    model = ll.load(tmp_path / "model")
    assert model.coef[:, used] == approx(plain.coef, abs=1e-5)
    assert not np.delete(model.coef, used, axis=1).any()
    assert model.predict_proba(wide) == approx(plain.predict_proba(values), abs=1e-5)
    assert ll.fit(wide, labels, lam=1, start=model, **options).coef == approx(model.coef, abs=1e-5)
