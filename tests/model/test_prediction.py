"""New rows that are written otherwise than the training rows were."""

import datetime

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import logitlab as ll
from oracles import tab

VALUES, LABELS = tab(15, 5, 5, 15)
FLAG = VALUES[:, 0] > 0


def incomes(rows=400):
    random = np.random.default_rng(0)
    income = random.normal(50_000, 12_000, rows).round()
    return pd.DataFrame({"income": income, "y": random.logistic(size=rows) > income / 1e4 - 5})


@pytest.mark.parametrize("options", [{}, {"lam": 0}, {"degree": 2}])
@pytest.mark.parametrize("factor", [100, 0.001])
def test_another_unit_warns_and_a_large_batch_is_refused(factor, options, tmp_path):
    frame = incomes()
    ll.fit(frame, "y", **options).save(tmp_path / "m.logit")
    model, other = ll.load(tmp_path / "m.logit"), frame.assign(income=frame.income * factor)
    for rows in (other[:1], pd.concat([frame, other[:3]])):
        with pytest.warns(ll.FitWarning, match="'income' is far outside its training range"):
            model.predict(rows)
    with pytest.raises(ll.InputError, match=r"'income' has values such as .* same unit"):
        model.predict(other)
    with pytest.warns(ll.FitWarning, match="far outside"):
        ll.fit(frame, "y", extremes="keep", **options).predict(other)
    assert len(model.predict(frame.assign(income=frame.income * 2))) == 400  # and no warning


def test_percentages_without_their_sign():
    model = ll.fit({"rate": np.where(FLAG, "20%", "10%"), "y": LABELS}, "y", lam=0)
    with pytest.warns(
        ll.FitWarning, match="'rate' is far outside its training range of 0.1 to 0.2"
    ):
        model.predict_proba({"rate": [10, 20]})


def test_a_later_year_is_not_refused():
    model = ll.fit({"year": 2020 + FLAG, "y": LABELS}, "y", lam=1)
    with pytest.warns(ll.FitWarning, match="'year' is far outside"):
        assert len(model.predict({"year": [2030] * 100})) == 100


def test_a_matrix_in_another_unit():
    frame = incomes()
    model = ll.fit(frame[["income"]].to_numpy(), frame.y.to_numpy())
    with pytest.warns(ll.FitWarning, match="'x1' is far outside"):
        model.predict(frame[["income"]].to_numpy() * 100)


SPELLINGS = [("No", "Yes"), ("n", "y"), (False, True), ("FALSE", "TRUE"), (0, 1), (0.0, 1.0)]


@pytest.mark.parametrize("trained", SPELLINGS[:4])
@pytest.mark.parametrize("scored", SPELLINGS)
def test_yes_and_no_in_any_spelling(trained, scored):
    model = ll.fit({"x": [trained[int(one)] for one in FLAG], "y": LABELS}, "y", lam=0)
    assert model.predict_proba({"x": list(scored)})[:, 1] == approx([0.25, 0.75])


def test_but_f_for_female_is_not_false():
    model = ll.fit({"x": np.where(FLAG, "F", "M"), "y": LABELS}, "y", lam=0)
    with pytest.warns(ll.FitWarning, match="not seen"):
        model.predict({"x": [False]})


@pytest.mark.parametrize(
    "hours",
    [
        np.array([1, 2], "m8[h]").astype("m8[ns]"),
        pd.Series(pd.to_timedelta([1, 2], "h")),
        [datetime.timedelta(hours=1), datetime.timedelta(hours=2)],
        [np.timedelta64(60, "m"), pd.Timedelta(hours=2)],
    ],
)
def test_a_duration_is_seconds_in_any_container(hours):
    model = ll.fit(pd.DataFrame({"wait": pd.to_timedelta(1 + FLAG, "h"), "y": LABELS}), "y", lam=0)
    assert model.coef == approx([2.197225 / 3_600], rel=1e-5)
    assert model.predict_proba({"wait": hours})[:, 1] == approx([0.25, 0.75])


def test_an_undefined_term_names_its_row(tmp_path):
    frame = incomes(30_000).assign(b=2.0 + np.arange(30_000) % 3)
    model = ll.fit(frame, "y ~ I(income / b)", lam=0)
    frame.loc[29_007, "b"] = 0
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for call, place in [
        (lambda: model.predict(frame), "row index 29007"),
        (lambda: ll.fit(frame, "y ~ I(income / b)"), "row index 29007"),
        (lambda: ll.fit(tmp_path / "rows.csv", "y ~ I(income / b)", memory="1MB"), "row 29008"),
        (
            lambda: ll.fit(dask.dataframe.from_pandas(frame, 3), "y ~ I(income / b)"),
            "row (29008|9008)",
        ),
    ]:
        with pytest.raises(ll.InputError, match=f"{place}.*undefined"):
            call()


def test_what_refuses_a_batch_is_judged_on_the_whole_file(tmp_path):
    frame, path = incomes(20_000), tmp_path / "rows.csv"
    model = ll.fit(frame, "y", lam=1)
    for spoiled in (np.nan, frame.income * 100):
        frame.assign(income=frame.income.mask(frame.index < 3_000, spoiled)).to_csv(
            path, index=False
        )
        with pytest.warns(ll.FitWarning):
            assert model.evaluate(path, memory="1MB").rows == 20_000
        frame.assign(income=spoiled).to_csv(path, index=False)
        with pytest.raises(ll.InputError, match=r"blank in all|same unit"):
            model.evaluate(path, memory="1MB")


def test_a_smaller_unit_and_a_new_percent_sign():
    frame = incomes().assign(income=np.linspace(1, 100, 400))
    model = ll.fit(frame, "y", lam=1)
    with pytest.raises(ll.InputError, match="same unit"):
        model.predict(frame.assign(income=frame.income / 1_000))
    with pytest.warns(ll.FitWarning, match="'80%' is read as a share of 1"):
        model.predict({"income": ["80%", "20%"]})


def test_a_wild_training_cell_does_not_widen_the_range():
    frame = incomes()
    frame.loc[0, "income"] = 1e9
    model = ll.fit(frame, "y")
    assert len(model.predict(frame)) == 400  # and no warning
    with pytest.warns(ll.FitWarning, match="far outside"):
        model.predict({"income": [50_000, 60_000, 5_000_000]})


def test_booleans_among_three_answers():
    model = ll.fit({"x": ["No", "Yes", "No internet"] * 20, "y": np.arange(60) % 4 > 1}, "y", lam=1)
    assert model.predict_proba({"x": [False, True]}) == approx(
        model.predict_proba({"x": ["No", "Yes"]})
    )
