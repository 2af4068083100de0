import sqlite3

import numpy as np
import pandas
import pytest
from pytest import approx

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore:Blank cells")


@pytest.fixture(scope="module")
def model(loans):
    options = {"bins": True, "monotone": {"income": -1}, "class_weight": "balanced"}
    return ll.fit(loans(), "bad", exclude="grade", base_rate="sample", **options)


def test_its_bins_are_counted_by_hand(model, loans):
    card, data = model.scorecard().to_frame(), loans()
    assert card.groupby("name").rows.sum().tolist() == [2_000] * 5
    ages = card[card.name == "age"]
    edges = [float(label.strip("[>=").split(",")[0]) for label in ages.bin[1:]]
    counts = pandas.crosstab(np.digitize(data.age, edges), data.bad)
    shares = counts / counts.sum()
    assert len(edges) > 1
    assert ages.rows.tolist() == counts.sum(axis=1).tolist()
    assert ages.event_rate.to_numpy() == approx(counts.yes / counts.sum(axis=1))
    assert ages.woe.to_numpy() == approx(woe := np.log(shares.no / shares.yes))
    assert ages.iv.to_numpy() == approx((shares.no - shares.yes) @ woe)
    incomes = card[(card.name == "income") & (card.bin != "(missing)")]
    assert incomes.points.is_monotonic_increasing


@pytest.mark.parametrize(("points", "odds", "double"), [(600, 50, 20), (0, 1, 1_000)])
def test_the_score_is_the_scaled_log_odds_but_for_rounding(model, loans, points, odds, double):
    rows, card = loans(500, 1), model.scorecard(points, odds, double)
    exact = points + double * np.log2(np.exp(-model.decision_function(rows)) / odds)
    assert card.score(rows).dtype.kind == "i"
    assert np.abs(card.score(rows) - exact).max() <= 0.5 * 5


@pytest.mark.filterwarnings("ignore:.*not seen in training")
def test_a_clerk_with_the_card_gets_the_same_score(loans):
    model = ll.fit(loans(), "bad", include=["age", "job"], bins=True)
    card = model.scorecard()
    ages, jobs = (own for _, own in card.to_frame().groupby("name"))
    of_cooks = jobs.points[jobs.bin.str.contains("cook")].item()
    assert card.score({"age": 18, "job": "cook"}) == ages.points.iloc[0] + of_cooks
    assert card.score({"age": None, "job": "new"}) == ages.otherwise.max() + jobs.otherwise.max()


def test_a_direction_that_the_rows_deny_leaves_one_bin(loans):
    model = ll.fit(loans(), "bad", include=["age", "job"], bins=True, monotone={"age": 1})
    assert model.scorecard().to_frame().query("name == 'age'").bin.tolist() == ["(any)"]


def test_its_query_gives_the_same_scores(loans):
    card = ll.fit(loans(), "bad", exclude="grade", bins=True, pairs=[("age", "job")]).scorecard()
    assert "age:job" in card["name"]
    database, rows = sqlite3.connect(":memory:"), loans(300, 1)
    rows.to_sql("data", database)
    found = database.execute(card.to_sql(dialect="sqlite")).fetchall()
    database.close()
    assert np.ravel(found).tolist() == card.score(rows).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "bad", "lam": 1}, "Fit it with bins=True"),
        ({"target": "bad", "bins": ["age", "income", "applied"]}, "needs bins for 'owns'"),
        ({"target": "grade", "bins": True}, "for two classes"),
    ],
)
def test_other_models_are_refused(loans, options, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(loans(), exclude={"bad", "grade"} - {options["target"]}, **options).scorecard()


def test_from_the_command_line(model, command):
    model.save("m.logit")
    command("scorecard m.logit --points 500 -o card.csv")
    assert pandas.read_csv("card.csv").points.tolist() == model.scorecard(500)["points"].tolist()
    command("scorecard m.logit -o card.sql --dialect postgres --keep id")
    command("export m.logit -o model.sql --dialect postgres --table s.t")
    with open("card.sql") as card, open("model.sql") as whole:
        assert card.read() == model.scorecard().to_sql(dialect="postgres", keep="id")
        assert 'FROM "s"."t"' in whole.read()
    assert "are for a .sql file" in command("scorecard m.logit --table t", 2)
