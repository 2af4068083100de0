"""Wild values and codes: capped where lam is automatic on a table, and warned of elsewhere."""

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from pytest import approx

import logitlab as ll


def table(values, slope, seed=0):
    noise = np.random.default_rng(seed).logistic(size=len(values))
    return pd.DataFrame(
        {"x": values * 1.0, "y": 1 * (slope * (values - values.mean()) + noise > 0)}
    )


def shares():
    frame = table(np.random.default_rng(1).random(2_000), 6)
    spoiled = frame.copy()
    spoiled.loc[np.flatnonzero(frame.y == 0)[:3], "x"] = [5_000, 20_000, 50_000]
    return frame, spoiled


def ages(code=-999, count=30):
    frame = table(np.random.default_rng(1).integers(20, 80, 1_000), 0.1)
    frame.loc[: count - 1, "x"] = code
    return frame


def test_wild_values_are_capped_at_the_edge_of_the_rest(tmp_path):
    clean, spoiled = shares()
    model, edge = ll.fit(spoiled, "y"), spoiled.x[spoiled.x < 2].max()
    assert model.coef == approx([6], abs=0.6)
    assert model.coef == approx(
        ll.fit(spoiled.assign(x=spoiled.x.clip(upper=edge)), "y", lam=model.lam).coef
    )
    assert "Capped values far beyond the rest: 3 in 'x' (at most 0.99" in str(model)
    model.save(tmp_path / "m.logit")
    low, high = ll.load(tmp_path / "m.logit").decision_function({"x": [edge, 3]})
    assert low == high
    assert abs(ll.fit(spoiled, "y", extremes="keep").coef[0]) < 0.01
    assert "Capped" not in str(ll.fit(clean, "y"))


@pytest.mark.parametrize(
    ("code", "count"), [(-999, 30), (999, 300), (99, 30), (-1, 10), (1234, 40), (999.9, 5)]
)
def test_a_code_gets_a_term_of_its_own(code, count):
    frame = ages(code, count)
    model = ll.fit(frame, "y")
    assert model.terms == ["x", f"x={code}"]
    assert model.coef[0] == approx(0.1, abs=0.015)
    as_blank = ll.fit(frame.replace(code, np.nan), "y", lam=model.lam)
    assert model.predict_proba(frame.astype("float32")) == approx(model.predict_proba(frame))
    assert model.coef == approx(as_blank.coef, rel=1e-5)
    assert f"{code} in 'x' ({count} rows)" in str(model)


@pytest.mark.parametrize("codes", [[-9, -8, -7], [-99], [97, 98, 99]])
def test_codes_among_counts(codes):
    frame = table(np.random.default_rng(2).poisson(3, 3_000), 0.5)
    frame.loc[:239, "x"] = np.resize(codes, 240)
    model = ll.fit(frame, "y")
    assert model.terms == ["x", *(f"x={code}" for code in codes)]
    assert model.coef[0] == approx(0.5, abs=0.07)


def test_a_date_that_stands_for_never():
    frame = ages(count=0)
    frame["x"] = (np.datetime64("2020-01-01") + frame.x.to_numpy().astype(int)).astype(str)
    frame.loc[:19, "x"] = "9999-12-31"
    model = ll.fit(frame, "y")
    assert (model.terms, model.coef[0]) == (["x", "x=9999-12-31"], approx(0.1, abs=0.015))


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_columns_are_untouched(seed):
    random, rows = np.random.default_rng(seed), 1_500
    frame = pd.DataFrame(
        {
            "normal": random.normal(size=rows),
            "income": random.lognormal(10, 1, rows).round(),
            "wait": random.exponential(size=rows),
            "heavy": random.standard_t(4, rows),
            "count": random.poisson(4, rows),
            "scale": random.integers(-3, 4, rows),
            "degrees": random.normal(8, 6, rows).round(),
            "flag": random.random(rows) < 0.01,
            "gain": (random.random(rows) < 0.05) * random.gamma(2, 2_000, rows).round(),
            "dose": random.choice([0, 1, 10, 100], rows),
            "product": random.integers(2, size=rows) * random.normal(10, 0.3, rows),
            "percent": random.integers(0, 100, rows),
            "y": random.integers(2, size=rows),
        }
    )
    model = ll.fit(frame, "y")
    assert model.coef.tolist() == ll.fit(frame, "y", extremes="keep").coef.tolist()
    assert ll.fit(frame, "y", lam=1).status == "converged"  # and there is no warning


@pytest.mark.parametrize("wild", [1e3, -1e9, 1e300])
def test_a_wild_cell_in_a_flag(wild):
    frame = table(1 * (np.arange(500) % 10 == 0), 3)
    clean = ll.fit(frame, "y").coef
    frame.loc[7, "x"] = wild
    assert ll.fit(frame, "y").coef == approx(clean, rel=0.15)


def test_some_rows_in_other_units():
    frame, _ = shares()
    frame.loc[::50, "x"] *= 100
    assert ll.fit(frame, "y").coef[0] > 4


@pytest.mark.parametrize(
    "options",
    [{"degree": 2}, {"l1_ratio": 1}, {"weights": np.arange(1_000) % 3}, {"split": (0.6, 0.2, 0.2)}],
)
def test_with_other_options(options):
    frame = ages()
    frame.loc[40, "x"] = 1e6
    new = ages(count=0)
    plain = ll.fit(new, "y", lam=1).evaluate(new).log_loss
    assert ll.fit(frame, "y", **options).evaluate(new).log_loss < 1.02 * plain


def test_a_formula_keeps_the_columns_that_it_transforms():
    frame = ages().assign(z=10.0 ** np.random.default_rng(3).normal(0, 3, 1_000))
    model = ll.fit(frame, "y ~ x + np.log(z)")
    assert model.terms == ["x", "np.log(z)", "x=-999"]
    assert "Capped" not in str(model)


def test_limits_come_from_the_training_rows():
    frame = ages(count=0)
    frame.loc[950:, "x"] = -999
    assert ll.fit(frame, "y", split=(0.8, 0.2), ordered=True).terms == ["x"]


def test_streamed_rows_that_the_sample_lacks(tmp_path):
    frame = table(np.random.default_rng(4).integers(20, 80, 90_000), 0.1)
    frame.loc[::100, "x"] = -999
    frame.loc[np.flatnonzero(frame.y == 0)[[7_001, 30_001]], "x"] = 1e7, 3e7
    frame.to_parquet(tmp_path / "rows.parquet")
    streamed = ll.fit(tmp_path / "rows.parquet", "y", memory="1MB")
    assert "2 in 'x' (at most 79)" in str(streamed)
    tamed = frame.replace({"x": {-999: np.nan, 1e7: 79, 3e7: 79}})
    assert streamed.coef == approx(ll.fit(tamed, "y", lam=streamed.lam).coef, abs=2e-3)


@pytest.mark.parametrize(
    "make",
    [
        lambda frame: frame,
        lambda frame: dask.dataframe.from_pandas(frame, 1),
        lambda frame: frame.to_numpy(),
        lambda frame: scipy.sparse.csr_array(frame.to_numpy()),
        lambda frame: dask.array.from_array(frame.to_numpy(), -1),
    ],
)
def test_other_fits_keep_the_value_and_warn(make):
    frame = ages(count=0)
    frame.loc[17, "x"] = 1e5
    with pytest.warns(ll.FitWarning, match=r"100000 in 'x1?' \(.*row (index 17|18)\)"):
        model = ll.fit(make(frame), "last", lam=1)
    assert model.coef == approx(ll.fit(frame, "y", lam=1, extremes="keep").coef, rel=1e-3)


def test_a_matrix_with_a_code_warns_even_where_lam_is_automatic():
    with pytest.warns(ll.FitWarning, match="-999 in 'x1'"):
        assert ll.fit(ages().to_numpy(), "last").terms == ["x1"]


def test_from_the_command_line(run, tmp_path):
    ages().to_csv(tmp_path / "ages.csv", index=False)
    assert "x=-999" in run("fit", "ages.csv", "--target", "y", "--details").stdout
    assert "x=-999" not in run("fit", "ages.csv", "--target", "y", "--extremes", "keep").stdout
    assert "(line 2)" in run("fit", "ages.csv", "--target", "y", "--lam", "0").stderr


@pytest.mark.parametrize("seed", range(4))
def test_a_natural_tail_keeps_its_effect(seed):
    frame = table(np.random.default_rng(seed).lognormal(3, 2, 5_000), 1 / 600)
    new = {"x": [500, 2_000, 5_000]}
    kept = ll.fit(frame, "y", extremes="keep").predict_proba(new)
    assert ll.fit(frame, "y").predict_proba(new) == approx(kept, abs=0.01)


@pytest.mark.parametrize("prices", [[9, 19, 29, 49, 99], [199, 299, 399, 999]])
def test_prices_are_no_codes(prices):
    assert ll.fit(table(np.resize(prices, 1_000), 2 / max(prices)), "y").terms == ["x"]


def test_a_capped_row_that_contradicts_the_rest_has_no_say():
    frame = table(np.random.default_rng(5).uniform(0, 10, 300), 6)
    clean, (low, high) = ll.fit(frame, "y"), (frame.y.argmin(), frame.y.argmax())
    frame.loc[[low, high], "x"] = 1e5
    model = ll.fit(frame, "y")
    assert model.coef == approx(clean.coef, rel=0.2)
    assert (
        f"no weight to 1 row that even the capped value cannot explain, such as row index {low}"
        in str(model)
    )
    assert model.scores["train"].rows == 300


def test_a_real_group_of_rows_is_not_capped():
    random = np.random.default_rng(0)
    outs = np.append(random.normal(4_350, 30, 930), random.normal(3_000, 100, 70)).round()
    assert "Capped" not in str(ll.fit(table(outs, 0.01), "y"))
    heights = random.normal(170, 6, 1_000) / np.where(np.arange(1_000) < 30, 100, 1)
    assert "30 in 'x'" in str(ll.fit(table(heights, 0), "y"))
