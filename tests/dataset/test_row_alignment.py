"""Each row keeps its own label, weight and values."""

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from pytest import approx

import logitlab as ll
from oracles import line, simulate, tab

VALUES, LABELS = tab(15, 5, 5, 15)
FRAME = pd.DataFrame({"x": VALUES[:, 0], "y": LABELS, "w": 1.0})
ANSWER = approx([-1.098612, 2.197225], rel=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ll.fit(FRAME[["x"]], FRAME.y[::-1], lam=0),
        lambda: ll.fit(FRAME.x, FRAME[["y"]][::-1], lam=0),
        lambda: ll.fit(FRAME[["x"]].sample(frac=1, random_state=0), FRAME.y, lam=0),
        lambda: ll.fit(FRAME[["x", "y"]], "y", weights=FRAME.w[::-1]),
        lambda: ll.fit(FRAME[["x", "y"]], "y", offset=FRAME.w[::-1]),
        lambda: ll.fit(FRAME[["x", "y"]], "y", group_by=FRAME.w[::-1]),
        lambda: ll.fit({"x": FRAME.x, "y": FRAME.y[::-1]}, "y"),
        lambda: ll.fit(FRAME[["x"]], FRAME.y).evaluate(FRAME[["x"]], FRAME.y[::-1]),
        lambda: ll.fit(FRAME[["x"]], FRAME.y, lam=0).summary(cluster=FRAME.w[::-1]),
    ],
)
def test_the_same_index_in_another_order_is_refused(call):
    with pytest.raises(ll.InputError, match=r"another order.*\.loc.*\.to_numpy"):
        call()


def test_other_series_pair_by_position():
    shuffled = FRAME.sample(frac=1, random_state=0)
    assert line(ll.fit(shuffled[["x"]], shuffled.y, lam=0)) == ANSWER
    assert line(ll.fit(FRAME[["x"]], FRAME.y.set_axis(FRAME.index + 100), lam=0)) == ANSWER
    estimator = ll.LogisticRegression(C=np.inf).fit(FRAME[["x"]], FRAME.y[::-1])
    assert estimator.coef_[0] == approx([-2.197225], rel=1e-5)


def test_dask_pairs_by_position_where_its_index_repeats(tmp_path):
    for number in range(4):
        FRAME[number::4].to_csv(tmp_path / f"part{number}.csv", index=False)
    rows = dask.dataframe.read_csv(str(tmp_path / "part*.csv"))
    data = rows[["x"]].persist()
    for target in (
        rows.y.persist(),
        rows.y.repartition(npartitions=2),
        rows.y.compute().to_numpy(),
    ):
        model = ll.fit(data, target, lam=0)
        assert line(model) == ANSWER
        assert model.evaluate(data, target).accuracy == 0.75
    with pytest.raises(ll.InputError, match="rows, but"):
        ll.fit(data, rows.y[rows.x > 0], lam=0)


@pytest.mark.parametrize(
    "labels",
    [
        FRAME.y,
        FRAME.y.map({0: "no", 1: "yes"}),
        np.array(["no", "yes"], object)[LABELS],
        list(LABELS),
    ],
)
def test_a_dask_array_with_labels_in_memory(labels):
    assert line(ll.fit(dask.array.from_array(VALUES, 7), labels, lam=0)) == ANSWER


@pytest.mark.parametrize("kind", ["dok_matrix", "dok_array", "lil_array", "dia_array", "bsr_array"])
def test_every_sparse_format(kind):
    assert line(ll.fit(getattr(scipy.sparse, kind)(VALUES > 0), LABELS, lam=0)) == ANSWER


@pytest.mark.parametrize(
    "make", [np.asarray, np.asfortranarray, pd.DataFrame, scipy.sparse.csr_array]
)
def test_booleans_on_the_kernels(make, kernels):
    values, labels = simulate(0, 1_000, 6)
    expected = ll.fit(1.0 * (values > 0), labels, lam=1).coef
    assert ll.fit(make(values > 0), labels, lam=1).coef == approx(expected, abs=1e-3)


@pytest.mark.parametrize("options", [{"lam": 0}, {"lam": 1, "split": (0.8, 0.2), "degree": 2}])
def test_rows_that_were_changed_after_the_fit(options):
    values, labels = simulate(0, 200, 2)
    model = ll.fit(values, labels, **options)
    before = model.marginal_effects().coef
    values *= 10
    for use in (model.marginal_effects, lambda: ll.plot.boundary(model)):
        with pytest.raises(ll.InputError, match="changed since the fit"):
            use()
    assert model.marginal_effects(values / 10, labels).coef == approx(before)


def test_a_path_whose_rows_were_changed():
    values, labels = simulate(0, 200, 2)
    path = ll.path(values, labels, count=3)
    values *= 10
    with pytest.raises(ll.InputError, match="changed since"):
        path.model(1)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_dask_frame_whose_labels_are_in_another_order(lazy):
    data, labels = dask.dataframe.from_pandas(FRAME[["x"]], 2), FRAME.y[::-1]
    with pytest.raises(ll.InputError, match="another order"):
        ll.fit(data, dask.dataframe.from_pandas(labels, 2, sort=False) if lazy else labels, lam=0)
    assert line(ll.fit(data, FRAME.y, lam=0)) == ANSWER
