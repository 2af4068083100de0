from pathlib import Path

import numpy as np
import pandas
import pytest
from pytest import approx

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore:Blank cells")


@pytest.fixture(scope="module")
def model(loans):
    return ll.fit(loans(), "bad", exclude="grade", lam=1)


def by_name(found):
    return found.to_frame().set_index("name")


def test_the_index_is_the_textbooks(model, loans):
    then, now = loans(), loans(3_000, 1)
    now.loc[:900, "job"] = "cook"
    now["age"] += 8

    def index(before, after):
        before, after = (pandas.Series(one).value_counts(normalize=True) for one in (before, after))
        after = after.reindex(before.index, fill_value=0.5 / 2_000)
        return ((after - before) * np.log(after / before)).sum()

    def by_decile(before, after):
        edges = np.quantile(before, np.arange(1, 10) / 10, method="inverted_cdf")
        return index(edges.searchsorted(before), edges.searchsorted(after))

    found = by_name(model.drift(now))
    assert found.psi["job"] == approx(index(then.job, now.job))
    assert found.psi["age"] == approx(by_decile(then.age, now.age))
    assert found.psi["score"] == approx(
        by_decile(*map(model.decision_function, (then, now))), abs=2e-3
    )
    assert found.outside["age"] == approx((now.age > 69).mean())
    assert "'cook': 3" in found.moved["job"]


@pytest.mark.parametrize("rows", [1, 30, 5_000])
def test_fresh_rows_of_the_same_kind_raise_no_alarm(loans, rows):
    def with_streets(frame, seed):
        streets = np.random.default_rng(seed).integers(0, 2_000, len(frame))
        return frame.assign(street=[f"street {at}" for at in streets])

    model = ll.fit(with_streets(loans(), 0), "bad", exclude="grade", missing="drop", lam=100)
    for seed in range(1, 21):
        later = with_streets(loans(rows, seed), seed)
        later["applied"] += pandas.Timedelta(days=200)
        assert not model.drift(later).drifted


def test_what_prediction_would_refuse_is_reported(model, loans):
    rows = loans(500, 1).assign(age=np.nan, job="Courier")
    rows["income"] *= 1_000
    found = model.drift(rows.drop(columns="bad"))
    assert set(found.drifted) == {"score", "income", "age", "job"}
    found = by_name(found)
    assert (found.blank["age"], found.new["job"]) == (1, 1)
    assert found.moved["age"] == "blank: 0% to 100%"
    assert found.moved["job"] == "100% new levels ('Courier')"


def test_blanks_are_watched_where_the_fit_dropped_them(loans):
    model, rows = ll.fit(loans(), "bad", exclude="grade", lam=0), loans(500, 1)
    assert by_name(model.drift(rows)).status["income"] == "stable"
    rows.loc[50:, "income"] = np.nan
    assert "income" in model.drift(rows).drifted


def test_it_is_the_same_saved_streamed_and_with_a_reference(loans, tmp_path):
    model, rows = ll.fit(loans(), "grade", exclude="bad", lam=1), loans(20_000, 1).query("age > 30")
    model.save(tmp_path / "m.logit")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    saved, wanted = ll.load(tmp_path / "m.logit"), model.drift(rows).to_frame()
    streamed = saved.drift(tmp_path / "rows.csv", memory="1MB")
    for found in (saved.drift(rows), streamed, saved.drift(rows, reference=loans())):
        pandas.testing.assert_frame_equal(found.to_frame(), wanted)
    assert not saved.drift(rows, reference=rows)["psi"].round(9).any()


def test_a_weight_counts_as_so_many_rows(loans):
    data = loans().assign(n=lambda frame: 1 + 3 * (frame.age > 40))
    rows, options = loans(1_000, 1), {"exclude": ["grade"], "lam": 1}
    weighted = ll.fit(data, "bad", weights="n", weight_kind="count", **options)
    repeated = ll.fit(data.loc[data.index.repeat(data.n)].drop(columns="n"), "bad", **options)
    assert weighted.drift(rows)["psi"] == approx(repeated.drift(rows)["psi"], abs=1e-3)


def test_a_matrix_too_wide_for_a_profile_still_has_its_score():
    values = np.random.default_rng(0).normal(size=(800, 1_500))
    model = ll.fit(values, values[:, 0] > 0, lam=1e4)
    found = model.drift(values + 5 * np.sign(model.coef))
    assert found.drifted == found["name"].tolist() == ["score"]


def test_an_old_file_says_what_it_lacks_and_how_to_get_it():
    model = ll.load(Path(__file__).parents[1] / "fixtures" / "format-1-matrix.logit")
    rows = np.random.default_rng(0).normal(size=(60, len(model._record.schema.inputs.names)))
    for method in (model.drift, model.explain):
        with pytest.raises(ll.InputError, match="as reference"):
            method(rows)
        assert len(method(rows, reference=rows))
    with pytest.raises(ll.InputError, match="too old to hold its options"):
        model.refit(rows, rows[:, 0] > 0)
    with pytest.raises(ll.InputError, match="Evaluate it"):
        _ = model.scores["train"].lift


@pytest.mark.parametrize(
    "options",
    [
        {"target": "bad", "exclude": "grade", "bins": True, "monotone": {"age": -1}, "seed": 3},
        {"target": "grade", "include": ["age", "job"], "lam": np.array([1, 9]), "l1_ratio": 0.5},
        {"target": "bad ~ ns(age, df=3) + job", "lam": 0, "threshold": 0.2},
        {"target": "bad", "exclude": "grade", "categorical": "age", "class_weight": {"yes": 2}},
    ],
)
def test_a_refit_is_the_same_call_on_new_rows(loans, options, tmp_path):
    ll.fit(loans(600), **options).save(tmp_path / "m.logit")
    later = loans(600, 1)
    again = ll.load(tmp_path / "m.logit").refit(later.assign(outcome=later.bad))
    wanted = ll.fit(later, **options)
    assert (again.terms, again.threshold) == (wanted.terms, wanted.threshold)
    assert again.coef == approx(wanted.coef)
    assert again.refit(later).coef == approx(wanted.coef)


def test_a_refit_keeps_the_kinds_and_the_positive_class(loans):
    def written(frame, codes):
        frame = frame.assign(applied=frame.applied.dt.strftime("%d/%m/%Y"))
        return frame.assign(
            job=np.resize(codes, len(frame)), y=np.where(frame.bad == "no", "A", "B")
        )

    model = ll.fit(written(loans(), ["1", "2", "x"]), "y", exclude=["bad", "grade"], lam=1)
    later = loans(seed=1)
    later = written(later[later.applied.dt.day < 13], ["1", "2"])
    later["y"] = later.y.map({"A": "B", "B": "A"})
    again = model.refit(later, lam=5)
    assert again.terms == [term for term in model.terms if term != "job=x"]
    assert (again.positive, again.lam) == ("B", 5)
    assert "age" not in model.refit(later, exclude="age").terms
    with pytest.raises(ll.InputError, match="lacks the model's column 'age'"):
        model.refit(later.drop(columns="age"))
    with pytest.raises(ll.InputError, match="'old' is not a number"):
        model.refit(later.assign(age="old"))


def test_an_array_of_weights_must_be_given_again():
    values = np.random.default_rng(0).normal(size=(50, 2))
    model = ll.fit(values, values[:, 0] > 0, lam=2, weights=np.ones(50))
    with pytest.raises(ll.InputError, match="does not hold the fit's 'weights'"):
        model.refit(values, values[:, 1] > 0)
    assert model.refit(values, values[:, 0] > 0, weights=None).coef == approx(model.coef)


def test_the_exit_status_tells_a_scheduler(model, loans, command):
    model.save("m.logit")
    loans(500, 1).to_csv("same.csv", index=False)
    loans(1_000, 1).query("age > 40").to_csv("older.csv", index=False)
    assert "Nothing is past the limit" in command("drift m.logit same.csv")
    assert "'age'" in command("drift m.logit older.csv", status=3).splitlines()[-1]
    command("drift m.logit older.csv --limit 50")
    command("refit m.logit older.csv -o next.logit")
    assert ll.load("next.logit").lam == 1
    command("drift next.logit older.csv")
