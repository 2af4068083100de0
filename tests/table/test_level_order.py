"""Which level is the reference, and which class is positive."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest

import logitlab as ll

GRADES = ["none", "low", "high"]
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"dose": RANDOM.choice(GRADES, 300), "y": RANDOM.integers(2, size=300)})


def saved(frame, folder):
    frame.to_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda frame, _: frame,
        saved,
        lambda frame, _: dask.dataframe.from_pandas(frame, 3),
        lambda frame, _: pl.DataFrame(FRAME.to_dict("list")).cast({"dose": pl.Enum(GRADES)}),
    ],
)
def test_a_declared_order_holds(make, ordered, tmp_path):
    data = make(FRAME.astype({"dose": pd.CategoricalDtype(GRADES, ordered)}), tmp_path)
    for target in ("y", "y ~ dose"):
        assert ll.fit(data, target, lam=0).terms == ["dose=low", "dose=high"]
    ll.fit(data, "dose", lam=0).save(tmp_path / "m.logit")
    assert ll.load(tmp_path / "m.logit").classes.tolist() == GRADES


@pytest.mark.parametrize("as_text", [False, True])
def test_bins_are_in_their_order(as_text):
    bins = pd.Series(pd.cut(RANDOM.uniform(0, 200, 300), [-np.inf, 5, 10, 100, 200]))
    model = ll.fit(FRAME.assign(dose=bins.astype(str) if as_text else bins), "y", lam=1)
    assert [term.split(",")[0] for term in model.terms] == [
        f"dose=({low}" for low in (-np.inf, 5.0, 10.0, 100.0)
    ]


def test_ranges_as_people_type_them():
    ranges = ["<5", "5-9", "10-19", "20-1,000", "1,000+"]
    model = ll.fit(FRAME.assign(dose=np.resize(ranges[::-1], 300)), "y", lam=1)
    assert model.terms == [f"dose={one}" for one in ranges]


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("fire", "not fire"),
        ("smoker", "non-smoker"),
        ("Churn", "No churn"),
        ("positive", "negative"),
    ],
)
def test_a_class_is_positive_beside_its_negation(common, rare):
    assert ll.fit(np.arange(30.0) % 7, [common, common, rare] * 10, lam=1).positive == common


@pytest.mark.parametrize(
    ("levels", "positive"), [(["well", "ill"], "ill"), (["yes", "no"], "yes"), ([1, 0], 1)]
)
def test_two_declared_classes(levels, positive):
    labels = pd.Series(pd.Categorical(np.take(levels, [1, 1, 0] * 10), levels, ordered=True))
    model = ll.fit(np.arange(30.0) % 7, labels, lam=1)
    assert (model.classes.tolist(), model.positive) == (levels, positive)
